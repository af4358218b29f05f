import type { Tracer } from '@opentelemetry/api';
import type { Log } from '../../broker/src/session/log.js';
import { MANAGED_BY_LABEL, MANAGER } from './build/names.js';
import type { PodDefaults } from './build/pod.js';
import type { Api } from './kube/api.js';
import { Cache } from './kube/cache.js';
import type { Watched } from './kube/informer.js';
import * as objects from './kube/objects.js';
import { Secrets } from './kube/secrets.js';
import { WorkQueue } from './kube/work-queue.js';
import { Writer } from './kube/writer.js';
import type { Metrics } from './metrics.js';
import { AccessReconciler } from './reconcile/access.js';
import { BrokerReconciler } from './reconcile/broker.js';
import type { Context } from './reconcile/context.js';
import { Controller } from './reconcile/controller.js';
import { reconcileTopology } from './reconcile/topology.js';
import { BROKERS, CUSTOM_KINDS, GROUPS, TOPOLOGIES, USERS, type User } from './resources/kinds.js';

export interface Surroundings {
  readonly api: Api;
  /** Empty for the whole cluster. */
  readonly namespaces: readonly string[];
  readonly defaults: PodDefaults;
  readonly log: Log;
  readonly metrics: Metrics;
  readonly tracer: Tracer | undefined;
}

const SPAN_ERROR = 2;

const OWNED_KINDS = [
  objects.SERVICES,
  objects.SERVICE_ACCOUNTS,
  objects.CLAIMS,
  objects.PODS,
  objects.STATEFUL_SETS,
  objects.BUDGETS,
  objects.ROLES,
  objects.ROLE_BINDINGS,
];

const WATCHED: readonly Watched[] = [
  ...CUSTOM_KINDS.map((kind) => ({ kind })),
  ...OWNED_KINDS.map((kind) => ({ kind, labelSelector: `${MANAGED_BY_LABEL}=${MANAGER}` })),
  // Users' own, which carry no label of ours, are among these.
  ...[objects.SECRETS, objects.CONFIG_MAPS].map((kind) => ({ kind, isMetadataOnly: true })),
];

function queueMaker({ log, metrics, tracer }: Surroundings): Context['queue'] {
  return (controller, pace, run) => {
    const observed = async (key: string): Promise<number | undefined> => {
      const span = tracer?.startSpan('reconcile', {
        attributes: { 'mercurio.controller': controller, 'mercurio.key': key },
      });
      const stopTimer = metrics.reconcileSeconds.startTimer({ controller });
      try {
        const againMs = await run(key);
        metrics.reconciles.inc({ controller, result: 'ok' });
        return againMs;
      } catch (error) {
        metrics.reconciles.inc({ controller, result: 'error' });
        span?.setStatus({ code: SPAN_ERROR, message: (error as Error).message });
        throw error;
      } finally {
        log.debug({ controller, key, seconds: stopTimer() }, 'reconciled');
        span?.end();
      }
    };
    const failed = (key: string, error: unknown): void =>
      log.error({ controller, key, error: (error as Error).stack }, 'a pass failed; trying again');
    const queue = new WorkQueue({ ...pace, run: observed, failed });
    metrics.queues.set(controller, queue);
    return queue;
  };
}

/** Lists everything, and only then starts to reconcile: a user that was not listed yet would count as deleted. */
export async function startControllers(surroundings: Surroundings): Promise<void> {
  const { api, namespaces, defaults, log, metrics } = surroundings;
  const cache = new Cache();
  await cache.start(api, WATCHED, namespaces, log);
  const secrets = new Secrets(api);
  const writer = new Writer(api, cache, secrets);
  const context: Context = { cache, secrets, writer, defaults, log, queue: queueMaker(surroundings) };
  const access = new AccessReconciler(context, (key) => brokers.controller.queue.add(key));
  const brokers: BrokerReconciler = new BrokerReconciler(context, access);
  const topologies = new Controller(context, 'topology', { concurrency: 2, restMs: 250 }, (named, view) =>
    reconcileTopology(context, named, view),
  );
  const follow = (kind: objects.Kind<unknown>, object: objects.Stored): void => {
    const { namespace } = object.metadata;
    if (kind === BROKERS) access.controller.follow(objects.keyOf(object.metadata));
    if (kind === TOPOLOGIES) topologies.follow(objects.keyOf(object.metadata));
    if (kind === USERS || kind === GROUPS) {
      access.controller.follow(objects.keyOf({ namespace, name: (object as User).spec.brokerRef.name }));
    }
  };
  cache.onChange(({ kind, object, isDeleted }) =>
    isDeleted ? secrets.forget(object) : follow(kind, object),
  );
  for (const kind of CUSTOM_KINDS)
    for (const object of cache.list(kind)) follow(kind, object as objects.Stored);
  metrics.brokers = () => cache.list(BROKERS);
}
