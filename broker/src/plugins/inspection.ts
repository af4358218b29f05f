import type { Bytes } from '../mqtt/bytes.js';
import { Reason } from '../mqtt/reason.js';
import { PLUGIN_REALM, type Principal } from '../session/access.js';
import type { Message } from '../session/message.js';
import type { Runtime } from '../session/runtime.js';
import { Result } from './exchange.js';
import { HEAD_BYTES, readMessage, writeMessage } from './packed-message.js';
import type { Plugin } from './plugin.js';
import { type Call, type Caller, FAILED } from './pool/call.js';
import { HOOKS } from './world.js';

const ON_MESSAGE = HOOKS.indexOf('onMessage');

/** Whose messages are inspected, and by which plugins. */
export interface Source {
  readonly principal: Principal;
  readonly caller: Caller;
  readonly plugins: readonly Plugin[];
  readonly runtime: Runtime;
  readonly isClosed: boolean;
  inspected(inspection: Inspection): void;
}

export function inspectsMessages(plugin: Plugin): boolean {
  return plugin.registration.hooks.onMessage;
}

/** One message on its way through the `on-message` of each plugin in turn. */
export class Inspection implements Call {
  readonly hook = ON_MESSAGE;
  /** As the plugins so far have left it. It counts against `max_memory_bytes` until `release`. */
  message: Message;
  size: number;
  isDone = false;
  /** Set when the message is not to be routed: what its publisher is told. */
  refusal: number | undefined;
  private readonly source: Source;
  private nextPlugin = 0;

  constructor(message: Message, source: Source) {
    this.message = message;
    this.size = HEAD_BYTES + message.size;
    this.source = source;
    source.runtime.memory.hold(message);
  }

  get caller(): Caller {
    return this.source.caller;
  }

  get isAbandoned(): boolean {
    return this.source.isClosed;
  }

  /** Goes to the next plugin, or ends if there is none. */
  advance(): void {
    const { plugins } = this.source;
    while (this.nextPlugin < plugins.length) {
      const plugin = plugins[this.nextPlugin++] as Plugin;
      if (!inspectsMessages(plugin)) continue;
      plugin.pool.submit(this);
      return;
    }
    this.end(undefined);
  }

  end(refusal: number | undefined): void {
    this.isDone = true;
    this.refusal = refusal;
    this.source.inspected(this);
  }

  release(): void {
    this.source.runtime.memory.release(this.message);
  }

  write(bytes: Bytes, at: number): void {
    writeMessage(this.message, bytes, at);
  }

  settle(result: number, output: Buffer | undefined): void {
    const { runtime, principal, isClosed } = this.source;
    if (isClosed) return;
    if (result === FAILED) {
      runtime.losses.dropped('plugin_failed', principal);
      this.end(Reason.implementationSpecificError);
    } else if (result === Result.deny) {
      runtime.stats.dropped.plugin++;
      this.end(Reason.noMatchingSubscribers);
    } else {
      if (output !== undefined) this.replace(output, result === Result.moved);
      this.advance();
    }
  }

  private replace(packed: Buffer, isMoved: boolean): void {
    const { publisher } = this.message;
    this.release();
    // The plugin vouches for the new topic, so `check_retain_source` must not ask about the client.
    this.message = readMessage(
      packed,
      isMoved && publisher ? { ...publisher, realm: PLUGIN_REALM } : publisher,
    );
    this.size = HEAD_BYTES + this.message.size;
    this.source.runtime.memory.hold(this.message);
  }
}
