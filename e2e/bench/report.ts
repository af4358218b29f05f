import { baselineName, labelOf, ourName } from './brokers.js';
import type { Figure } from './generator/target.js';
import type { Run } from './rounds.js';
import { figureOf, moreIsBetter, type Row, ratio, type Summary, type Verdict } from './summary.js';

const figures: Record<Figure, { title: string; scale: number }> = {
  perSecond: { title: 'thousands/s', scale: 1 / 1000 },
  kbPerClient: { title: 'KB a client', scale: 1 },
  brokerMicrosEach: { title: 'CPU µs each', scale: 1 },
  brokerCpuShare: { title: 'broker CPU %', scale: 100 },
  generatorCpuShare: { title: 'generator CPU %', scale: 100 },
  p50Micros: { title: 'p50 µs', scale: 1 },
  p99Micros: { title: 'p99 µs', scale: 1 },
  maxMicros: { title: 'max µs', scale: 1 },
  peakRssMb: { title: 'peak RSS MB', scale: 1 },
};

const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

function format(value: number | undefined, scale = 1): string {
  return value === undefined ? '' : threeDigits.format(value * scale);
}

function markdownTable(header: string[], body: string[][]): string {
  const widths = header.map((title, column) =>
    Math.max(title.length, ...body.map((cells) => cells[column]?.length ?? 0)),
  );
  const line = (cells: string[]): string =>
    `| ${widths.map((width, column) => (cells[column] ?? '').padEnd(width)).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...body].map(line).join('\n');
}

function rowsTable({ rows, headline }: Summary): string {
  const shown = (Object.keys(figures) as Figure[]).filter((figure) =>
    rows.some((row) => figure in row.median),
  );
  const cells = (row: Row): string[] => [
    labelOf(row),
    row.protocol,
    ...shown.map((figure) => format(row.median[figure], figures[figure].scale)),
    format(ratio(row.median[headline], figureOf(rows, baselineName, row.protocol, headline))),
    format(ratio(figureOf(rows, ourName, row.protocol, headline), row.median[headline])),
    String(row.countedRuns),
  ];
  const titles = shown.map((figure) => figures[figure].title);
  const header = ['broker', 'MQTT', ...titles, `÷ ${baselineName}`, `${ourName} ÷`, 'runs'];
  return markdownTable(header, rows.map(cells));
}

export function describeRun(run: Run, headline: Figure): string {
  const { title, scale } = figures[headline];
  const result =
    'fault' in run.outcome
      ? `does not count: ${JSON.stringify(run.outcome.fault)}`
      : `${format(run.outcome.sample[headline], scale)} ${title}`;
  return `${labelOf(run)}, MQTT ${run.protocol}: ${result}`;
}

/** A full generator alone proves nothing: when it has time to spare, it spends it on smaller reads and writes. */
function heldBackByGenerator({ median }: Row): boolean {
  return median.generatorCpuShare > 0.9 && median.brokerCpuShare < 0.9;
}

function remarks({ runs, rows, headline }: Summary): string[] {
  const faults = runs.filter((run) => 'fault' in run.outcome).map((run) => describeRun(run, headline));
  const heldBack = rows
    .filter((row) => headline === 'perSecond' && heldBackByGenerator(row))
    .map((row) => `${labelOf(row)}, MQTT ${row.protocol}: the generator set this rate; compare CPU µs each`);
  return [...faults, ...heldBack];
}

export function loadSection(summary: Summary): string {
  const parts = [
    `## ${summary.load}`,
    `${summary.description}. Ratios are of ${figures[summary.headline].title}.`,
    summary.rows.length > 0 && rowsTable(summary),
    remarks(summary)
      .map((remark) => `- ${remark}`)
      .join('\n'),
  ];
  return `${parts.filter(Boolean).join('\n\n')}\n`;
}

function verdictCells({ figure, relativeTo, bound, measured, met }: Verdict): string[] {
  const side = moreIsBetter(figure) ? 'at least' : 'at most';
  const floor = `${side} ${bound}${relativeTo === undefined ? '' : ` × ${relativeTo}`}`;
  const result = met ? 'met' : 'missed';
  return [figures[figure].title, floor, format(measured), met === undefined ? 'not measured' : result];
}

export function floorsSection(summaries: Summary[]): string {
  const body = summaries.flatMap(({ load, verdicts }) =>
    verdicts.map((verdict) => [load, ...verdictCells(verdict)]),
  );
  if (body.length === 0) return '';
  return `## Floors\n\n${markdownTable(['load', 'figure', 'floor', ourName, 'result'], body)}`;
}
