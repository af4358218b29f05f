import { totalmem } from 'node:os';
import { getHeapStatistics } from 'node:v8';
import type { Message } from './message.js';
import type { Stats } from './stats.js';

/** What each thing takes on the heap besides its text and payload, in bytes. */
export const COST = {
  message: 160,
  delivery: 160,
  receipt: 32,
  session: 1200,
  subscription: 500,
  treeNode: 300,
} as const;

/** A message keeps its publisher's names alive, and they may be far longer than itself. */
function costOf({ size, publisher }: Message): number {
  const namesBytes =
    publisher === undefined ? 0 : publisher.clientId.length + (publisher.username?.length ?? 0);
  return COST.message + size + namesBytes;
}

/** The rest is for the runtime, sockets, and garbage that has yet to be collected. */
function defaultLimitBytes(): number {
  const processBytes = Math.min(process.constrainedMemory() || Infinity, totalmem());
  return Math.floor(Math.min(processBytes / 4, getHeapStatistics().heap_size_limit / 2));
}

/** `max_memory_bytes`. The least valuable work is refused first, which leaves room for healthy clients. */
export class MemoryBudget {
  readonly limitBytes: number;
  private readonly stats: Stats;
  private readonly tightBytes: number;
  private readonly scarceBytes: number;

  constructor(limitBytes: number | undefined, stats: Stats) {
    this.limitBytes = limitBytes ?? defaultLimitBytes();
    this.tightBytes = Math.floor(this.limitBytes * 0.7);
    this.scarceBytes = Math.floor(this.limitBytes * 0.9);
    this.stats = stats;
    stats.memoryLimitBytes = this.limitBytes;
  }

  /** QoS 0 messages no longer wait, and sockets are lent little. */
  get isTight(): boolean {
    return this.stats.memoryUsedBytes >= this.tightBytes;
  }

  /** Backlogs and retained messages no longer grow. */
  get isScarce(): boolean {
    return this.stats.memoryUsedBytes >= this.scarceBytes;
  }

  /** Nothing new is kept. */
  get isFull(): boolean {
    return this.stats.memoryUsedBytes >= this.limitBytes;
  }

  /** A negative amount gives memory back. */
  charge(bytes: number): void {
    this.stats.memoryUsedBytes += bytes;
  }

  /** A message counts once, however many hold it. */
  hold(message: Message): void {
    if (message.holders++ === 0) this.charge(costOf(message));
  }

  release(message: Message): void {
    if (--message.holders === 0) this.charge(-costOf(message));
  }
}
