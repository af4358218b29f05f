import { HOOKS } from '../world.js';

export const FAILURE_CAUSES = ['trap', 'timeout', 'invalid', 'overload', 'unavailable'] as const;
export type FailureCause = (typeof FAILURE_CAUSES)[number];

/** The upper bounds of the latency buckets. One more holds the rest. */
export const BUCKETS_MS = [0.005, 0.025, 0.1, 0.5, 2.5, 10, 50, 250, 1000, 5000];

/** How quickly the expected cost of a hook follows its calls. */
const COST_WEIGHT = 1 / 64;

/** One plugin's calls. The arrays go by the index of the hook. */
export class Tally {
  readonly buckets = HOOKS.map(() => new Float64Array(BUCKETS_MS.length + 1));
  readonly totalsMs = new Float64Array(HOOKS.length);
  readonly costsMs = new Float64Array(HOOKS.length);
  readonly failures = Object.fromEntries(FAILURE_CAUSES.map((cause) => [cause, 0])) as Record<
    FailureCause,
    number
  >;
  lastError: string | undefined;

  record(hook: number, durationMs: number): void {
    const buckets = this.buckets[hook] as Float64Array;
    const costMs = this.costsMs[hook] as number;
    let bucket = 0;
    while (bucket < BUCKETS_MS.length && durationMs > (BUCKETS_MS[bucket] as number)) bucket++;
    buckets[bucket] = (buckets[bucket] as number) + 1;
    this.totalsMs[hook] = (this.totalsMs[hook] as number) + durationMs;
    this.costsMs[hook] = costMs + (durationMs - costMs) * COST_WEIGHT;
  }

  calls(hook: number): number {
    return (this.buckets[hook] as Float64Array).reduce((sum, count) => sum + count, 0);
  }
}
