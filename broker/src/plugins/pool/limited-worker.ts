import { setFlagsFromString } from 'node:v8';
import { Worker, type WorkerOptions } from 'node:worker_threads';

/** A thread whose `resourceLimits` hold even if Node was given a heap size, as it is in the image. */
export function limitedWorker(source: string, options: WorkerOptions): Worker {
  // V8 prefers this flag to a new thread's limits. The main heap was sized at the start, and keeps its size.
  setFlagsFromString('--max-old-space-size=0');
  return new Worker(source, options);
}
