import { Bytes } from '../mqtt/bytes.js';
import type { Component } from './component/compile.js';
import type { MessageLimits } from './packed-message.js';
import type { ClientInfo, Level, Pairs, Registration } from './world.js';

// What the broker's thread and one worker share. A batch's calls and results lie in shared memory, so
// that when one call hangs, the results before it can be read and the calls after it taken back.

export const MAX_BATCH_CALLS = 512;
export const INPUT_BYTES = 512 * 1024;
const OUTPUT_BYTES = 512 * 1024;

/** A call is its hook's index, the lengths of its header and body, and those two. */
export const CALL_HEAD_BYTES = 9;
/** As JSON. A call that leaves it out has the one of the call before. */
export type CallHeader = readonly [vhost: string, client: ClientInfo];

/** The slots of `Exchange.control`. */
export const Slot = {
  /** Calls that the worker has begun, or is about to. It cannot claim another once `REVOKED` is set. */
  claimed: 0,
  finished: 1,
  /** Set when the answer to a host call has been posted. */
  answered: 2,
  /** The index of the lowest log level that is worth a host call. */
  logLevel: 3,
  /** Hands the worker the size of its next batch. */
  next: 4,
  /** Tells the broker's thread that the batch has ended. */
  ended: 5,
} as const;

export const REVOKED = 1 << 30;

const EXPECTED = -1;

/**
 * Passes a number to a thread that blocks for it, which costs a fraction of a message. Whenever
 * the receiver is not there to take it, the sender must post a message instead.
 */
export class Handover {
  private readonly control: Int32Array;
  private readonly slot: number;

  constructor(control: Int32Array, slot: number) {
    this.control = control;
    this.slot = slot;
  }

  /** Promises to call `take`. It must come before whatever leads the other thread to `give`. */
  expect(): void {
    Atomics.store(this.control, this.slot, EXPECTED);
  }

  /** 0 when nothing came in time, or a message comes instead. */
  take(timeoutMs: number): number {
    Atomics.wait(this.control, this.slot, EXPECTED, timeoutMs);
    return Math.max(Atomics.exchange(this.control, this.slot, 0), 0);
  }

  /** False when it was not expected. */
  give(value: number): boolean {
    if (Atomics.compareExchange(this.control, this.slot, EXPECTED, value) !== EXPECTED) return false;
    Atomics.notify(this.control, this.slot);
    return true;
  }
}

export const Result = {
  /** `keep`, `defer` or nothing; also what a hook gives that a reload has taken away. */
  none: 0,
  allow: 1,
  /** Or `drop`. */
  deny: 2,
  /** The output is a reply, a serialized value, or a packed message for the same topic. */
  value: 3,
  /** The output is a packed message for another topic. */
  moved: 4,
  /** The output says why the message that the plugin gave cannot be published. */
  invalid: 5,
} as const;

export class Exchange {
  readonly memory: SharedArrayBuffer;
  readonly control: Int32Array;
  readonly results: Int32Array;
  /** Where each call's output ends, which is where the next one's starts. */
  readonly outputEnds: Int32Array;
  readonly durationsMs: Float32Array;
  readonly input: Bytes;
  readonly output: Buffer;
  readonly next: Handover;
  readonly ended: Handover;

  constructor(memory = new SharedArrayBuffer(16 * MAX_BATCH_CALLS + INPUT_BYTES + OUTPUT_BYTES)) {
    const column = 4 * MAX_BATCH_CALLS;
    this.memory = memory;
    this.control = new Int32Array(memory, 0, MAX_BATCH_CALLS);
    this.results = new Int32Array(memory, column, MAX_BATCH_CALLS);
    this.outputEnds = new Int32Array(memory, 2 * column, MAX_BATCH_CALLS);
    this.durationsMs = new Float32Array(memory, 3 * column, MAX_BATCH_CALLS);
    this.input = new Bytes(Buffer.from(memory, 4 * column, INPUT_BYTES));
    this.output = Buffer.from(memory, 4 * column + INPUT_BYTES, OUTPUT_BYTES);
    this.next = new Handover(this.control, Slot.next);
    this.ended = new Handover(this.control, Slot.ended);
  }
}

/** What every instance of one plugin is made from. */
export interface Blueprint {
  readonly component: Component;
  readonly config: Pairs;
  readonly allowHttp: readonly string[];
  readonly allowSockets: readonly string[];
  readonly limits: MessageLimits;
}

export interface WorkerData extends Blueprint {
  readonly memory: SharedArrayBuffer;
}

/** The number of calls in the shared input, or one call that is too large for it. */
export type ToWorker = number | ArrayBuffer;

/** The host calls, as the broker's thread answers them. A string is a refusal. */
export interface HostServices {
  log(level: Level, text: string): void;
  kvGet(key: string): Uint8Array | undefined;
  kvSet(key: string, value: Uint8Array): string | undefined;
  kvDelete(key: string): void;
  kvList(prefix: string): string[];
  publish(vhost: string, packed: Uint8Array): string | undefined;
}

/** Null ends a batch. So does `overflow`, which finishes one more call, whose output did not fit. */
export type FromWorker =
  | null
  | { readonly kind: 'overflow'; readonly output: Uint8Array }
  | { readonly kind: 'initialising' }
  | { readonly kind: 'ready'; readonly registration: Registration }
  | { readonly kind: 'failed'; readonly error: string }
  | { readonly kind: 'host'; readonly service: keyof HostServices; readonly args: readonly unknown[] };
