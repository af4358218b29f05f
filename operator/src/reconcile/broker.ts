import {
  BROKER_LABEL,
  isOurs,
  NAME_LABEL,
  nameFor,
  PAUSED_ANNOTATION,
  partOf,
  podNames,
} from '../build/names.js';
import { asProblem, Problem } from '../build/problem.js';
import { endpointsOf } from '../build/services.js';
import { bridgesOf } from '../build/topology.js';
import { type Workload, workloadOf } from '../build/workload.js';
import { bridgeStatus, findingsOf, type Situation } from '../decide/broker-status.js';
import { type Finding, isTrue } from '../decide/conditions.js';
import { canCarryOn, isServing, type Observed } from '../decide/pods.js';
import { nextStep, type Step } from '../decide/rollout.js';
import {
  CONFIG_MAPS,
  type Kind,
  keyOf,
  type Named,
  PODS,
  SERVICES,
  STATEFUL_SETS,
  type Stored,
} from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Bridge } from '../resources/bridge.js';
import type { BridgeStatus, BrokerStatus } from '../resources/broker.js';
import { BROKERS, type Broker } from '../resources/kinds.js';
import type { AccessReconciler } from './access.js';
import { reconcileBridges } from './bridges.js';
import type { Context } from './context.js';
import { Controller, type Outcome } from './controller.js';
import { deleteLeftovers } from './leftovers.js';
import { wiringsOf } from './links.js';
import { healthOf, takesConnections } from './probes.js';
import { refresh } from './refresh.js';
import { Rollouts } from './rollouts.js';
import { SecretValues } from './secret-values.js';
import { report } from './status.js';

const PACE = { concurrency: 16, restMs: 100 };
/** Pods' health cannot be watched, so it is polled: often while something is under way. */
const POLL_MS = { busy: 400, troubled: 2000, settled: 10_000 };
/** A NetworkPolicy may keep the operator from the Service for good. */
const MAX_ROUTE_WAIT_MS = 10_000;
const NOTHING_TO_DO: Step = { kind: 'done' };

interface Applied {
  readonly workload?: Workload;
  readonly blocker?: Problem;
  readonly bridgeProblems?: ReadonlyMap<string, Problem>;
}

function eventOf({ type, status, reason }: Finding, isFirst: boolean): 'Normal' | 'Warning' | undefined {
  if (type === 'Degraded') return status === 'True' ? 'Warning' : undefined;
  if (type === 'Ready')
    return status === 'True' ? 'Normal' : isFirst || reason !== 'Starting' ? undefined : 'Warning';
  return reason === 'Paused' ? 'Normal' : undefined;
}

function pollMs(
  findings: readonly Finding[],
  pods: readonly Observed[],
  bridges: readonly BridgeStatus[],
): number {
  // Kubernetes tells of every step up to a running pod.
  if (!pods.some(({ pod }) => pod.status?.podIP)) return POLL_MS.settled;
  if (isTrue(findings, 'Degraded')) return POLL_MS.troubled;
  if (isTrue(findings, 'Progressing')) return POLL_MS.busy;
  return bridges.every(({ state }) => state === 'Connected') ? POLL_MS.settled : POLL_MS.troubled;
}

/** Keeps each broker's objects as its spec says, rolls its pods, and reports how it stands. */
export class BrokerReconciler {
  readonly controller: Controller;
  private readonly context: Context;
  private readonly access: AccessReconciler;
  private readonly rollouts: Rollouts;
  /** By broker: since when a pod has served without the Service being seen to lead there. */
  private readonly unroutedSinceMs = new Map<string, number>();

  constructor(context: Context, access: AccessReconciler) {
    this.context = context;
    this.access = access;
    this.rollouts = new Rollouts(context);
    this.controller = new Controller(context, 'broker', PACE, (named, view) => this.reconcile(named, view));
  }

  private async reconcile(named: Named, view: View): Promise<Outcome> {
    const broker = view.get(BROKERS, named);
    if (broker === undefined || broker.metadata.deletionTimestamp) {
      this.rollouts.endTurn(keyOf(named));
      this.unroutedSinceMs.delete(keyOf(named));
      return broker ? undefined : 'gone';
    }
    const access = this.access.stateOf(broker);
    // The definitions come first, and bring this pass back.
    if (!access?.isComplete || access.generation !== broker.metadata.generation) return POLL_MS.troubled;

    const isPaused = broker.metadata.annotations?.[PAUSED_ANNOTATION] === 'true';
    const bridges = bridgesOf(broker, wiringsOf(named.namespace, view));
    const { workload, blocker, bridgeProblems } = isPaused
      ? ({} as Applied)
      : await this.apply(broker, bridges, view);
    const { pods, isRevisionKnown } = await this.observe(broker, view);
    const loading = await Promise.all(
      pods.map((pod) => refresh(this.context, broker, pod, access.ledger, view)),
    );
    this.access.observe(
      broker,
      pods.some(isServing) ? pods.filter(canCarryOn).map(({ health }) => health?.files ?? {}) : [],
    );

    const wantedPods = podNames(broker);
    const { step, fault } =
      workload && isRevisionKnown
        ? await this.rollouts.advance(broker, workload, nextStep(pods, wantedPods), view)
        : { step: NOTHING_TO_DO, fault: undefined };
    if (workload && isRevisionKnown) {
      await deleteLeftovers(
        this.context,
        broker,
        workload,
        pods.map(({ pod }) => pod),
        view,
      );
    }

    const bridgeFaults = [...(bridgeProblems ?? [])].map(
      ([name, { reason, message }]) => new Problem(reason, `bridge ${name}: ${message}`),
    );
    const faults = [...(fault ? [fault] : []), ...access.problems, ...bridgeFaults];
    const isRouted = await this.isRouted(broker, pods, view);
    const situation = {
      isPaused,
      blocker,
      faults,
      wantedPods,
      pods,
      step,
      isRouted,
      isLoading: loading.includes(true),
    };
    const bridgeStatuses = bridges.map(({ name }) => bridgeStatus(name, bridgeProblems?.get(name), pods));
    return this.report(broker, situation, bridgeStatuses, view);
  }

  private async apply(broker: Broker, bridges: readonly Bridge[], view: View): Promise<Applied> {
    const { secrets, writer, defaults } = this.context;
    let bridgeProblems: Map<string, Problem> | undefined;
    try {
      bridgeProblems = await reconcileBridges(this.context, broker, bridges, view);
      const workload = workloadOf(broker, defaults);
      const values = new SecretValues(secrets, view, broker.metadata.namespace);
      for (const ref of workload.secretKeys) await values.required(ref);
      for (const { name } of broker.spec.plugins?.flatMap(({ configMapRef }) => configMapRef ?? []) ?? []) {
        const isThere = view.get(CONFIG_MAPS, { namespace: broker.metadata.namespace, name });
        if (!isThere) throw new Problem('ConfigMapNotFound', `there is no ConfigMap ${name}`);
      }
      await writer.apply(workload.objects, view);
      return { workload, bridgeProblems };
    } catch (error) {
      return { blocker: asProblem(error), bridgeProblems };
    }
  }

  private own<T extends Stored>(kind: Kind<T>, broker: Broker, view: View): T | undefined {
    const object = view.get(kind, broker.metadata);
    return object && isOurs(object, partOf(broker, kind, broker.metadata.name)) ? object : undefined;
  }

  private async observe(broker: Broker, view: View): Promise<{ pods: Observed[]; isRevisionKnown: boolean }> {
    const { namespace, name } = broker.metadata;
    const set = this.own(STATEFUL_SETS, broker, view);
    const isRevisionKnown = set !== undefined && set.status?.observedGeneration === set.metadata.generation;
    const members = view.list(
      PODS,
      namespace,
      ({ metadata: { labels, ownerReferences } }) =>
        labels?.[BROKER_LABEL] === name &&
        labels[NAME_LABEL] === 'mercurio' &&
        (ownerReferences?.some(({ uid }) => uid === set?.metadata.uid) ?? false),
    );
    const pods = await Promise.all(
      members
        .sort((left, right) => left.metadata.name.localeCompare(right.metadata.name))
        .map(async (pod) => ({
          pod,
          health: await healthOf(pod),
          isCurrent:
            isRevisionKnown &&
            pod.metadata.labels?.['controller-revision-hash'] === set.status?.updateRevision,
        })),
    );
    return { pods, isRevisionKnown };
  }

  /** A node learns of a new endpoint a moment after the pod is ready, so the Service is tried. */
  private async isRouted(broker: Broker, pods: readonly Observed[], view: View): Promise<boolean> {
    const key = keyOf(broker.metadata);
    const { clusterIP, ports } = this.own(SERVICES, broker, view)?.spec ?? {};
    const sinceMs = this.unroutedSinceMs.get(key) ?? Date.now();
    this.unroutedSinceMs.delete(key);
    if (!clusterIP || !ports?.[0] || !pods.some(isServing)) return false;
    if (isTrue(broker.status?.conditions, 'Ready') || Date.now() - sinceMs > MAX_ROUTE_WAIT_MS) return true;
    if (await takesConnections(clusterIP, ports[0].port)) return true;
    this.unroutedSinceMs.set(key, sinceMs);
    return false;
  }

  private async report(
    broker: Broker,
    situation: Situation,
    bridges: BridgeStatus[],
    view: View,
  ): Promise<number> {
    const { writer } = this.context;
    const { metadata, status: before } = broker;
    const findings = findingsOf(situation);
    const active = situation.pods.find(isServing);
    const service = this.own(SERVICES, broker, view);
    const isRolledOut = findings.some(({ reason }) => reason === 'Settled' || reason === 'LoadingFiles');
    if (isRolledOut) this.rollouts.endTurn(keyOf(metadata));
    const fields: BrokerStatus = {
      activePod: active?.pod.metadata.name,
      version: active?.health?.version ?? before?.version,
      adminSecret: nameFor(broker, 'admin'),
      endpoints:
        service && !situation.blocker && !situation.isPaused
          ? endpointsOf(broker, service)
          : before?.endpoints,
      bridges: bridges.length > 0 ? bridges : undefined,
      rolledOutGeneration: isRolledOut ? metadata.generation : before?.rolledOutGeneration,
    };
    await report(writer, BROKERS, broker, { findings, fields }, eventOf);
    if (active && before?.activePod && before.activePod !== fields.activePod) {
      const message = `pod ${fields.activePod} has taken over from ${before.activePod}`;
      await writer.record(BROKERS, broker, { type: 'Normal', reason: 'Failover', message });
    }
    return pollMs(findings, situation.pods, bridges);
  }
}
