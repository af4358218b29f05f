import { baselineName, labelOf, ourName } from './brokers.js';
import type { Figure, Protocol, Sample, Transport } from './generator/target.js';
import type { Floor, Load } from './loads/load.js';
import type { Run } from './rounds.js';

/** The least share of its MQTT 3.1.1 rate that Mercurio must keep with MQTT 5 clients. */
const mqtt5Share = 0.85;

/** A broker's best variant on one load. */
export interface Row {
  name: string;
  variant?: string;
  protocol: Protocol;
  countedRuns: number;
  median: Sample;
}

export interface Verdict {
  figure: Figure;
  /** What the figure is divided by, if anything. */
  relativeTo?: string;
  bound: number;
  /** Absent, like `met`, when a side of the comparison has no run that counts. */
  measured?: number;
  met?: boolean;
}

export interface Summary {
  load: string;
  description: string;
  headline: Figure;
  rows: Row[];
  verdicts: Verdict[];
  runs: Run[];
}

export function moreIsBetter(figure: Figure): boolean {
  return figure === 'perSecond';
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] as number) + (sorted[Math.ceil(middle)] as number)) / 2;
}

function medianSample(samples: [Sample, ...Sample[]]): Sample {
  const medians = { ...samples[0] };
  for (const figure of Object.keys(medians) as Figure[]) {
    medians[figure] = median(samples.flatMap((sample) => sample[figure] ?? []));
  }
  return medians;
}

function variantRows(runs: Run[]): Row[] {
  const keyOf = (run: Run): string => `${labelOf(run)} ${run.protocol}`;
  return [...new Map(runs.map((run) => [keyOf(run), run]))].flatMap(([key, { name, variant, protocol }]) => {
    const [first, ...rest] = runs.flatMap((run) =>
      keyOf(run) === key && 'sample' in run.outcome ? [run.outcome.sample] : [],
    );
    if (first === undefined) return [];
    return [
      { name, variant, protocol, countedRuns: rest.length + 1, median: medianSample([first, ...rest]) },
    ];
  });
}

export function figureOf(rows: Row[], name: string, protocol: Protocol, figure: Figure): number | undefined {
  return rows.find((row) => row.name === name && row.protocol === protocol)?.median[figure];
}

export function ratio(value?: number, base?: number): number | undefined {
  return value === undefined || base === undefined ? undefined : value / base;
}

function bestVariants(rows: Row[], headline: Figure): Row[] {
  const score = (row: Row): number => (row.median[headline] ?? 0) * (moreIsBetter(headline) ? 1 : -1);
  const ranked = rows.toSorted((a, b) => score(b) - score(a));
  return rows.filter(
    (row) => row === ranked.find(({ name, protocol }) => name === row.name && protocol === row.protocol),
  );
}

function judge(figure: Figure, bound: number, measured?: number, relativeTo?: string): Verdict {
  if (measured === undefined) return { figure, bound, relativeTo };
  const met = moreIsBetter(figure) ? measured >= bound : measured <= bound;
  return { figure, bound, relativeTo, measured, met };
}

function judgeFloor({ figure, bound, timesMosquitto }: Floor, rows: Row[]): Verdict {
  const ours = figureOf(rows, ourName, '3.1.1', figure);
  if (!timesMosquitto) return judge(figure, bound, ours);
  return judge(figure, bound, ratio(ours, figureOf(rows, baselineName, '3.1.1', figure)), baselineName);
}

export function summarize(load: Load, transport: Transport, runs: Run[]): Summary {
  const { name, description, headline } = load;
  const rows = bestVariants(variantRows(runs), headline);
  const weRan = (protocol: Protocol): boolean =>
    runs.some((run) => run.name === ourName && run.protocol === protocol);
  const floors = weRan('3.1.1') ? load.floors.filter((floor) => floor.transport === transport) : [];
  const verdicts = floors.map((floor) => judgeFloor(floor, rows));
  if (headline === 'perSecond' && weRan('3.1.1') && weRan('5')) {
    const share = ratio(figureOf(rows, ourName, '5', headline), figureOf(rows, ourName, '3.1.1', headline));
    verdicts.push(judge(headline, mqtt5Share, share, 'its MQTT 3.1.1 rate, with MQTT 5'));
  }
  return { load: name, description, headline, rows, verdicts, runs };
}
