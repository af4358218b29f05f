import type { Log } from '../../../broker/src/session/log.js';
import type { PodDefaults } from '../build/pod.js';
import type { Cache } from '../kube/cache.js';
import type { Secrets } from '../kube/secrets.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Writer } from '../kube/writer.js';

export interface Pace {
  readonly concurrency: number;
  readonly restMs?: number;
}

/** What the reconcilers work with. */
export interface Context {
  readonly cache: Cache;
  readonly secrets: Secrets;
  readonly writer: Writer;
  readonly defaults: PodDefaults;
  readonly log: Log;
  /** A queue whose runs are logged, counted and traced under this name. */
  queue(name: string, pace: Pace, run: (key: string) => Promise<number | undefined>): WorkQueue;
}
