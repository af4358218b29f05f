const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 30_000;

export interface QueueOptions {
  readonly concurrency: number;
  /** A key rests for this long after a run, so that a burst of changes is taken together. */
  readonly restMs?: number;
  /** The result is the time after which to run the key again, if at all. */
  run(key: string): Promise<number | undefined>;
  failed(key: string, error: unknown): void;
}

/** Runs each key that is added, never twice at once, and after a failure again with back-off. It holds a key once. */
export class WorkQueue {
  private readonly options: QueueOptions;
  private readonly waiting = new Set<string>();
  /** Running or resting. */
  private readonly busy = new Set<string>();
  private readonly addedWhileBusy = new Set<string>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly failures = new Map<string, number>();
  private running = 0;
  private isStopped = false;

  constructor(options: QueueOptions) {
    this.options = options;
  }

  get depth(): number {
    return this.waiting.size + this.addedWhileBusy.size;
  }

  add(key: string): void {
    clearTimeout(this.timers.get(key));
    this.timers.delete(key);
    (this.busy.has(key) ? this.addedWhileBusy : this.waiting).add(key);
    // An informer calls in the middle of its own update, which must end before anything reads it.
    queueMicrotask(() => this.startMore());
  }

  /** An earlier time for the key stands. */
  addAfter(key: string, delayMs: number): void {
    if (this.timers.has(key) || this.waiting.has(key) || this.addedWhileBusy.has(key)) return;
    this.timers.set(key, setTimeout(() => this.add(key), delayMs).unref());
  }

  stop(): void {
    this.isStopped = true;
  }

  private startMore(): void {
    for (const key of this.waiting) {
      if (this.isStopped || this.running >= this.options.concurrency) return;
      this.waiting.delete(key);
      void this.run(key);
    }
  }

  private async run(key: string): Promise<void> {
    const { run, failed, restMs = 0 } = this.options;
    this.busy.add(key);
    this.running++;
    try {
      const againMs = await run(key);
      this.failures.delete(key);
      if (againMs !== undefined) this.addAfter(key, againMs);
    } catch (error) {
      const failures = this.failures.get(key) ?? 0;
      this.failures.set(key, failures + 1);
      failed(key, error);
      this.addAfter(key, Math.min(FIRST_BACKOFF_MS * 2 ** failures, MAX_BACKOFF_MS));
    }
    this.running--;
    this.startMore();
    setTimeout(() => {
      this.busy.delete(key);
      if (this.addedWhileBusy.delete(key)) this.add(key);
    }, restMs).unref();
  }
}
