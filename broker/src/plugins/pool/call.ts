import { serialize } from 'node:v8';
import type { Bytes } from '../../mqtt/bytes.js';
import { type CallHeader, Result } from '../exchange.js';
import { ACCESS_NAMES, type ClientInfo, type Guest, HOOKS, type Hook, type TopicAccess } from '../world.js';

/** What a call gives when it trapped, timed out or could not be made. */
export const FAILED = -1;

/** On whose behalf calls are made. Calls of one lane run in order, and never two at once. */
export class Caller {
  readonly lane: string;
  readonly vhost: string;
  readonly client: ClientInfo;
  /** As its UTF-8 bytes, one to a character. */
  private encoded: string | undefined;

  constructor(lane: string, vhost: string, client: ClientInfo) {
    this.lane = lane;
    this.vhost = vhost;
    this.client = client;
  }

  get header(): string {
    this.encoded ??= Buffer.from(JSON.stringify([this.vhost, this.client] satisfies CallHeader)).toString(
      'latin1',
    );
    return this.encoded;
  }
}

export interface Call {
  /** An index into `HOOKS`. */
  readonly hook: number;
  readonly caller: Caller;
  readonly size: number;
  /** Nobody waits for it any more, so it need not be made. */
  readonly isAbandoned: boolean;
  write(bytes: Bytes, at: number): void;
  /** Takes a `Result` or `FAILED`. The output is overwritten once this returns. */
  settle(result: number, output: Buffer | undefined): void;
}

export interface Answer {
  readonly result: number;
  readonly output: Buffer | undefined;
}

type SerializedHook = Exclude<Hook, 'onMessage' | 'authorize'>;

/** A call of any of the rarer hooks. */
export class SerializedCall<Name extends SerializedHook> implements Call {
  readonly hook: number;
  readonly caller: Caller;
  readonly answer: Promise<Answer>;
  private readonly body: Buffer;
  private readonly waiter: { isAbandoned(): boolean } | undefined;
  private resolve!: (answer: Answer) => void;

  constructor(
    caller: Caller,
    hook: Name,
    args: Parameters<Guest[Name]>,
    waiter?: { isAbandoned(): boolean },
  ) {
    this.hook = HOOKS.indexOf(hook);
    this.caller = caller;
    this.body = serialize(args);
    this.waiter = waiter;
    this.answer = new Promise((resolve) => {
      this.resolve = resolve;
    });
  }

  get size(): number {
    return this.body.length;
  }

  get isAbandoned(): boolean {
    return this.waiter?.isAbandoned() === true;
  }

  write({ buffer }: Bytes, at: number): void {
    buffer.set(this.body, at);
  }

  settle(result: number, output: Buffer | undefined): void {
    this.resolve({ result, output: result === Result.value ? Buffer.from(output as Buffer) : undefined });
  }
}

export class AuthorizeCall implements Call {
  readonly hook = HOOKS.indexOf('authorize');
  readonly isAbandoned = false;
  readonly caller: Caller;
  readonly size: number;
  readonly settle: (result: number) => void;
  private readonly topic: string;
  private readonly access: TopicAccess;

  constructor(caller: Caller, topic: string, access: TopicAccess, settle: (result: number) => void) {
    this.caller = caller;
    this.size = 1 + Buffer.byteLength(topic);
    this.settle = settle;
    this.topic = topic;
    this.access = access;
  }

  write({ buffer }: Bytes, at: number): void {
    buffer[at] = ACCESS_NAMES.indexOf(this.access);
    buffer.write(this.topic, at + 1);
  }
}
