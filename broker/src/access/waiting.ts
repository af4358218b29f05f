import pLimit, { type LimitFunction } from 'p-limit';
import type { Awaitable } from '../session/access.js';

/** A check could not be made in time. It says nothing about the client, so it never counts toward a ban. */
export class Overloaded extends Error {
  override readonly name = 'Overloaded';
}

/** Runs a few jobs at once and lets a bounded number wait. */
export class WorkQueue {
  private readonly limit: LimitFunction;
  private readonly maxWaiting: number;

  constructor(concurrency: number, maxWaiting: number) {
    this.limit = pLimit(concurrency);
    this.maxWaiting = maxWaiting;
  }

  get waiting(): number {
    return this.limit.pendingCount;
  }

  /** Rejects with `Overloaded` when the queue is full, or when `isStale` holds as the job's turn comes. */
  run<T>(job: () => Awaitable<T>, isStale?: () => boolean): Promise<T> {
    if (this.waiting >= this.maxWaiting) {
      return Promise.reject(new Overloaded(`${this.maxWaiting} others are already waiting`));
    }
    return this.limit(() => {
      if (isStale?.()) throw new Overloaded('its turn came too late');
      return job();
    });
  }
}

export function withDeadline<T>(answer: Promise<T>, timeoutMs: number): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Overloaded('no answer within plugin_timeout')), timeoutMs);
    timer.unref();
    answer.finally(() => clearTimeout(timer)).then(resolve, reject);
  });
}

/** Like `then`, but makes no promise for a value that is already there. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}
