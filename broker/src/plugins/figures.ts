import type { Metric, Registry } from 'prom-client';
import type { Figure } from '../telemetry/figures.js';
import type { Plugin } from './plugin.js';
import { BUCKETS_MS, FAILURE_CAUSES } from './pool/tally.js';
import { HOOK_NAMES, HOOKS } from './world.js';

const LATENCY = 'mercurio_plugin_call_duration_seconds';

interface Sample {
  readonly metricName: string;
  readonly labels: Readonly<Record<string, string | number>>;
  readonly value: number;
}

export function pluginFigures({ name, pool, store }: Plugin): Figure[] {
  const figure = (metric: string, help: string, read: () => number, labels = {}): Figure => ({
    metric: `plugin_${metric}`,
    labels: { plugin: name, ...labels },
    help,
    read,
  });
  return [
    ...HOOKS.map((hook, index) =>
      figure('calls_total', 'Calls that returned', () => pool.tally.calls(index), { hook: HOOK_NAMES[hook] }),
    ),
    ...FAILURE_CAUSES.map((cause) =>
      figure('failures_total', 'Failed calls and starts, by cause', () => pool.tally.failures[cause], {
        cause,
      }),
    ),
    figure('instances', 'Instances that are ready or running a call', () => pool.instances),
    figure('calls_waiting', 'Calls that wait for an instance', () => pool.lanes.waitingCalls),
    figure('store_bytes', 'Bytes in the key-value store', () => store.usedBytes),
  ];
}

function latencySamples({ name, pool: { tally } }: Plugin): Sample[] {
  return HOOKS.flatMap((hook, index) => {
    if (tally.calls(index) === 0) return [];
    const labels = { plugin: name, hook: HOOK_NAMES[hook] };
    let calls = 0;
    const buckets = Array.from(tally.buckets[index] as Float64Array, (count, bucket): Sample => {
      const boundMs = BUCKETS_MS[bucket];
      calls += count;
      const le = boundMs === undefined ? '+Inf' : boundMs / 1000;
      return { metricName: `${LATENCY}_bucket`, labels: { ...labels, le }, value: calls };
    });
    return [
      ...buckets,
      { metricName: `${LATENCY}_sum`, labels, value: (tally.totalsMs[index] as number) / 1000 },
      { metricName: `${LATENCY}_count`, labels, value: calls },
    ];
  });
}

/** prom-client's own histogram hashes the labels of each observation, which is too slow for every message. */
export function registerLatency(registry: Registry, plugins: readonly Plugin[]): void {
  const description = { name: LATENCY, help: 'Time that a call ran in its instance', type: 'histogram' };
  const histogram = {
    ...description,
    get: async () => ({ ...description, values: plugins.flatMap(latencySamples) }),
  };
  registry.registerMetric(histogram as unknown as Metric);
}
