import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { WorkQueue } from './kube/work-queue.js';
import type { Broker } from './resources/kinds.js';

const PREFIX = 'mercurio_operator_';

interface Naming {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}

export class Metrics {
  readonly registry = new Registry();
  readonly queues = new Map<string, WorkQueue>();
  /** None until this operator leads. */
  brokers: () => readonly Broker[] = () => [];

  readonly leader = new Gauge(this.named('leader', '1 while this operator holds the lease', []));
  readonly requests = new Counter(
    this.named('api_requests_total', 'Requests to the API server, but for watches', ['method', 'code']),
  );
  readonly reconciles = new Counter(
    this.named('reconciles_total', 'Passes of a controller', ['controller', 'result']),
  );
  readonly reconcileSeconds = new Histogram({
    ...this.named('reconcile_seconds', 'Time that a pass took', ['controller']),
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
  });
  private readonly depth = new Gauge(this.named('queue_depth', 'Names that wait for a pass', ['controller']));
  private readonly conditions = new Gauge(
    this.named('broker_condition', '1 while a condition of a broker is True', [
      'broker_namespace',
      'broker',
      'condition',
    ]),
  );

  constructor() {
    collectDefaultMetrics({ register: this.registry });
  }

  render(): Promise<string> {
    for (const [controller, { depth }] of this.queues) this.depth.set({ controller }, depth);
    this.conditions.reset();
    for (const { metadata, status } of this.brokers()) {
      for (const { type, status: holds } of status?.conditions ?? []) {
        const labels = { broker_namespace: metadata.namespace, broker: metadata.name, condition: type };
        this.conditions.set(labels, Number(holds === 'True'));
      }
    }
    return this.registry.metrics();
  }

  private named(name: string, help: string, labelNames: string[]): Naming {
    return { name: PREFIX + name, help, labelNames, registers: [this.registry] };
  }
}
