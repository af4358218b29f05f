import { createRequire } from 'node:module';
import type * as Prometheus from 'prom-client';
import type { Figure, Figures } from './figures.js';

// The registry alone is tiny. The rest of the library waits until a port serves metrics.
const Registry = createRequire(import.meta.url)('prom-client/lib/registry.js') as typeof Prometheus.Registry;

export const METRICS_CONTENT_TYPE: string = Registry.PROMETHEUS_CONTENT_TYPE;

/** Gauges that the library names as if they were counters. Each has a twin without the suffix. */
const MISNAMED_GAUGES = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`);

export class Metrics {
  readonly registry: Prometheus.Registry = new Registry();
  private readonly figures: Figures;
  private readonly series = new Map<string, Prometheus.Counter | Prometheus.Gauge>();
  private library: Promise<typeof Prometheus> | undefined;

  constructor(figures: Figures) {
    this.figures = figures;
  }

  /** Starts measuring the process and its event loop. */
  load(): Promise<typeof Prometheus> {
    this.library ??= import('prom-client').then((library) => {
      library.collectDefaultMetrics({ register: this.registry });
      for (const name of MISNAMED_GAUGES) this.registry.removeSingleMetric(name);
      return library;
    });
    return this.library;
  }

  readonly render = async (): Promise<string> => {
    const library = await this.load();
    for (const metric of this.series.values()) metric.reset();
    const current = new Set<string>();
    for (const figure of this.figures.all()) {
      if (figure.metric === undefined) continue;
      const name = `mercurio_${figure.metric}`;
      current.add(name);
      (this.series.get(name) ?? this.declare(library, name, figure)).inc(figure.labels ?? {}, figure.read());
    }
    for (const name of this.series.keys()) {
      if (current.has(name)) continue;
      this.series.delete(name);
      this.registry.removeSingleMetric(name);
    }
    return this.registry.metrics();
  };

  private declare(
    { Counter, Gauge }: typeof Prometheus,
    name: string,
    { help, labels = {} }: Figure,
  ): Prometheus.Counter | Prometheus.Gauge {
    const options = { name, help, labelNames: Object.keys(labels), registers: [this.registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    this.series.set(name, metric);
    return metric;
  }
}
