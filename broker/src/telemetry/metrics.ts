import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import type { Figure, Figures } from './figures.js';

/** Gauges that the library names as if they were counters. Each has a twin without the suffix. */
const MISNAMED_GAUGES = ['handles', 'requests', 'resources'].map((kind) => `nodejs_active_${kind}_total`);

/** The `/metrics` page: the figures, Node's own metrics, and whatever else is put in the registry. */
export class Metrics {
  readonly registry: Registry = new Registry();
  private readonly figures: Figures;
  private readonly series = new Map<string, Counter | Gauge>();

  constructor(figures: Figures) {
    this.figures = figures;
    collectDefaultMetrics({ register: this.registry });
    for (const name of MISNAMED_GAUGES) this.registry.removeSingleMetric(name);
  }

  render(): Promise<string> {
    for (const metric of this.series.values()) metric.reset();
    const current = new Set<string>();
    for (const figure of this.figures.all()) {
      if (figure.metric === undefined) continue;
      const name = `mercurio_${figure.metric}`;
      current.add(name);
      (this.series.get(name) ?? this.declare(name, figure)).inc(figure.labels ?? {}, figure.read());
    }
    for (const name of this.series.keys()) {
      if (current.has(name)) continue;
      this.series.delete(name);
      this.registry.removeSingleMetric(name);
    }
    return this.registry.metrics();
  }

  private declare(name: string, { help, labels = {} }: Figure): Counter | Gauge {
    const options = { name, help, labelNames: Object.keys(labels), registers: [this.registry] };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    this.series.set(name, metric);
    return metric;
  }
}
