import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { Reader, Sample } from '../history.js';
import { useObserved } from '../hooks.js';
import { Card } from './basics.js';

const HEIGHT = 150;
const LEAST_SECONDS_SHOWN = 30;
const COLOURS = { first: '--accent', second: '--second', danger: '--bad' } as const;

const darkScheme = matchMedia('(prefers-color-scheme: dark)');
const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumFractionDigits: 1 });

export interface Line {
  readonly label: string;
  readonly tone: keyof typeof COLOURS;
  readonly read: Reader;
}

/** A canvas needs the value, in the six-digit form that an opacity can follow. */
function colour(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}

function optionsFor(lines: readonly Line[], width: number): uPlot.Options {
  const axis = { stroke: colour('--muted'), font: '11px system-ui, sans-serif', ticks: { show: false } };
  const clock = (seconds: number): string => new Date(seconds * 1000).toTimeString().slice(0, 8);
  return {
    width,
    height: HEIGHT,
    padding: [8, 26, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { range: (_plot, first, last) => [Math.min(first, last - LEAST_SECONDS_SHOWN), last] },
      y: { range: (_plot, _least, most) => [0, Math.max(most * 1.15, 4)] },
    },
    axes: [
      { ...axis, size: 24, space: 90, grid: { show: false }, values: (_plot, ticks) => ticks.map(clock) },
      {
        ...axis,
        size: 44,
        space: 28,
        grid: { stroke: colour('--line'), width: 1 },
        values: (_plot, ticks) => ticks.map((tick) => compact.format(tick)),
      },
    ],
    series: [
      {},
      ...lines.map(({ tone }) => {
        const stroke = colour(COLOURS[tone]);
        return { stroke, fill: `${stroke}14`, width: 2, points: { show: false } };
      }),
    ],
  };
}

interface ChartProps {
  readonly title: string;
  readonly lines: readonly Line[];
  readonly samples: readonly Sample[];
}

export function Chart({ title, lines, samples }: ChartProps): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | undefined>(undefined);
  const isDark = useObserved(darkScheme, 'change', () => darkScheme.matches);
  const values = lines.map(({ read }) => samples.map((sample, index) => read(sample, samples[index - 1])));
  useEffect(() => {
    const element = holder.current as HTMLDivElement;
    const created = new uPlot(optionsFor(lines, element.clientWidth), [[]], element);
    const sizes = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }));
    sizes.observe(element);
    plot.current = created;
    return (): void => {
      sizes.disconnect();
      created.destroy();
    };
  }, [lines, isDark]);
  useEffect(() => plot.current?.setData([samples.map(({ at }) => at), ...values]), [samples, isDark]);
  const readings = lines.map(({ label, tone }, index) => {
    const latest = values[index]?.at(-1) ?? null;
    return (
      <span key={label} class={`reading ${tone}`}>
        <b>{latest === null ? '–' : Math.round(latest).toLocaleString()}</b> {label}
      </span>
    );
  });
  return (
    <Card title={title} extra={<div>{readings}</div>}>
      <div class="plot" ref={holder} role="img" aria-label={`${title} over the last minutes`} />
    </Card>
  );
}
