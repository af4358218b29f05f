import { useEffect, useState } from 'preact/hooks';
import type { ResultOf } from '../../src/admin/commands/table.js';

export const HISTORY_SECONDS = 300;

export type Info = ResultOf<'getBrokerInfo'>;

export interface Sample {
  /** Unix seconds. */
  readonly at: number;
  readonly stats: Info['stats'];
}

export type Reader = (sample: Sample, previous: Sample | undefined) => number | null;

export function level(name: string): Reader {
  return ({ stats }) => stats[name] ?? null;
}

/** A counter that has fallen belongs to a broker that started again. */
export function rate(name: string): Reader {
  return ({ at, stats }, previous) => {
    const gain = (stats[name] ?? 0) - (previous?.stats[name] ?? Infinity);
    return previous === undefined || gain < 0 ? null : gain / (at - previous.at);
  };
}

/** The statistics of the last few minutes, gathered while the console is open. */
export function useHistory(info: Info | undefined): readonly Sample[] {
  const [samples, setSamples] = useState<readonly Sample[]>([]);
  useEffect(() => {
    if (info === undefined) return;
    const at = Date.now() / 1000;
    // Two samples close together would give a rate that is mostly noise.
    setSamples((earlier) =>
      at - (earlier.at(-1)?.at ?? 0) < 0.5
        ? earlier
        : [...earlier.filter((sample) => sample.at > at - HISTORY_SECONDS), { at, stats: info.stats }],
    );
  }, [info]);
  return samples;
}
