import { nameFor, PAUSED_ANNOTATION, podNames } from '../build/names.js';
import { Problem } from '../build/problem.js';
import { endpointsOf } from '../build/services.js';
import { bridgesOf } from '../build/topology.js';
import type { Workload } from '../build/workload.js';
import { bridgeStatus, findingsOf, type Situation } from '../decide/broker-status.js';
import { type Finding, isTrue, trueForMs } from '../decide/conditions.js';
import { isServing, type Observed } from '../decide/pods.js';
import { nextStep } from '../decide/rollout.js';
import { keyOf, type Named, SERVICES } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { BridgeStatus, BrokerStatus } from '../resources/broker.js';
import { BROKERS, type Broker } from '../resources/kinds.js';
import type { AccessReconciler, Published } from './access.js';
import type { Context } from './context.js';
import { Controller, type Outcome } from './controller.js';
import { deleteLeftovers } from './leftovers.js';
import { wiringsOf } from './links.js';
import { type Applied, applyService, applySpec, namesake } from './objects.js';
import { observePods, Routes } from './observe.js';
import { refresh } from './refresh.js';
import { type Progress, Rollouts } from './rollouts.js';
import { report } from './status.js';

const PACE = { concurrency: 16, restMs: 100 };
/** Pods' health cannot be watched, so it is polled: often while something is under way. */
const POLL_MS = { busy: 400, troubled: 2000, settled: 10_000 };
const NO_ROLLOUT: Progress = { step: { kind: 'done' } };

function eventOf({ type, status, reason }: Finding, isFirst: boolean): 'Normal' | 'Warning' | undefined {
  if (type === 'Degraded') return status === 'True' ? 'Warning' : undefined;
  if (type === 'Progressing') return reason === 'Paused' ? 'Normal' : undefined;
  if (status === 'True') return 'Normal';
  // Any other cause is that of Degraded.
  return reason === 'Starting' && !isFirst ? 'Warning' : undefined;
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
  private readonly routes = new Routes();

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
      this.routes.forget(keyOf(named));
      return broker ? undefined : 'gone';
    }
    const access = this.access.stateOf(broker);
    // The definitions come first, and bring this pass back.
    const mayStart = access?.isComplete && access.generation === broker.metadata.generation;
    return mayStart ? this.pass(broker, access, view) : undefined;
  }

  private async pass(broker: Broker, access: Published, view: View): Promise<Outcome> {
    const { context } = this;
    const isPaused = broker.metadata.annotations?.[PAUSED_ANNOTATION] === 'true';
    const bridges = bridgesOf(broker, wiringsOf(broker.metadata.namespace, view));
    const applied: Applied = isPaused ? {} : await applySpec(context, broker, bridges, view);
    const { workload, blocker, claimProblem, bridgeProblems = new Map<string, Problem>() } = applied;
    const { pods, isRevisionKnown } = await observePods(broker, view);
    const service = await applyService(context, broker, workload, pods, view);
    const loading = await Promise.all(pods.map((pod) => refresh(context, broker, pod, access.ledger, view)));
    this.access.observe(broker, pods);
    const { step, fault } =
      workload && isRevisionKnown ? await this.roll(broker, workload, pods, view) : NO_ROLLOUT;

    const bridgeFaults = [...bridgeProblems].map(
      ([name, { reason, message }]) => new Problem(reason, `bridge ${name}: ${message}`),
    );
    const situation: Situation = {
      ...{ isPaused, blocker, pods, step, wantedPods: podNames(broker), isLoading: loading.includes(true) },
      faults: [service.problem, claimProblem, fault, ...access.problems, ...bridgeFaults].flatMap(
        (each) => each ?? [],
      ),
      progressingMs: trueForMs(broker.status?.conditions, 'Progressing', new Date()),
      isRouted: await this.routes.isRouted(broker, pods, view),
    };
    const live = service.isCurrent ? namesake(SERVICES, broker, view) : undefined;
    return this.report(broker, situation, {
      endpoints: live ? endpointsOf(broker, live) : broker.status?.endpoints,
      bridges:
        bridges.length > 0
          ? bridges.map(({ name }) => bridgeStatus(name, bridgeProblems.get(name), pods))
          : undefined,
    });
  }

  private async roll(
    broker: Broker,
    workload: Workload,
    pods: readonly Observed[],
    view: View,
  ): Promise<Progress> {
    await deleteLeftovers(this.context, broker, workload, pods, view);
    return this.rollouts.advance(broker, workload, nextStep(pods, podNames(broker)), view);
  }

  private async report(broker: Broker, situation: Situation, known: BrokerStatus): Promise<number> {
    const { writer } = this.context;
    const { metadata, status: before } = broker;
    const findings = findingsOf(situation);
    const active = situation.pods.find(isServing);
    const isRolledOut = findings.some(({ reason }) => reason === 'Settled' || reason === 'LoadingFiles');
    if (isRolledOut) this.rollouts.endTurn(keyOf(metadata));
    const fields: BrokerStatus = {
      ...known,
      activePod: active?.pod.metadata.name,
      version: active?.health?.version ?? before?.version,
      adminSecret: nameFor(broker, 'admin'),
      rolledOutGeneration: isRolledOut ? metadata.generation : before?.rolledOutGeneration,
    };
    await report(writer, BROKERS, broker, { findings, fields }, eventOf);
    if (active && before?.activePod && before.activePod !== fields.activePod) {
      const message = `pod ${fields.activePod} has taken over from ${before.activePod}`;
      await writer.record(BROKERS, broker, { type: 'Normal', reason: 'Failover', message });
    }
    return pollMs(findings, situation.pods, known.bridges ?? []);
  }
}
