/** How long a batch waits for the first PUBACK, and for all of them once they come. */
const QUIET_MS = 1.5;
const MAX_LINGER_MS = 5;
const MAX_SKIPPED_BATCHES = 256;

/**
 * Decides whether a batch waits for subscribers' acknowledgements, which cancel its rows. Where
 * they come too late for that, it soon stops trying, so that publishers pay nothing for it.
 */
export class Linger {
  private sinceMs: number | undefined;
  private batchesToSkip = 0;
  private penalty = 0;

  waits(hasCancelled: boolean): boolean {
    if (this.batchesToSkip > 0 && !hasCancelled) return false;
    const nowMs = performance.now();
    this.sinceMs ??= nowMs;
    return nowMs - this.sinceMs < (hasCancelled ? MAX_LINGER_MS : QUIET_MS);
  }

  batchEnded(hasCancelled: boolean): void {
    if (hasCancelled) {
      this.penalty = 0;
      this.batchesToSkip = 0;
    } else if (this.sinceMs !== undefined) {
      this.batchesToSkip = this.penalty;
      this.penalty = Math.min(2 * this.penalty + 1, MAX_SKIPPED_BATCHES);
    } else if (this.batchesToSkip > 0) {
      this.batchesToSkip--;
    }
    this.sinceMs = undefined;
  }
}
