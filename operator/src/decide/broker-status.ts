import type { BridgeStatus } from '../resources/broker.js';
import { type Cause, type Finding, finding } from './conditions.js';
import { canCarryOn, isServing, type Observed, troubleOf } from './pods.js';
import type { Step } from './rollout.js';

/** What one pass has found out about a broker. */
export interface Situation {
  readonly isPaused: boolean;
  /** What keeps the spec from being applied. The old one goes on serving. */
  readonly blocker: Cause | undefined;
  /** Faults that block nothing else. */
  readonly faults: readonly Cause[];
  readonly wantedPods: readonly string[];
  readonly pods: readonly Observed[];
  readonly step: Step;
  /** Whether the Service takes connections. */
  readonly isRouted: boolean;
  /** Whether some pod has yet to load a changed file. */
  readonly isLoading: boolean;
  /** For how long it has been Progressing. */
  readonly progressingMs: number;
}

/** As for a Deployment. Some causes, such as a quota on pods, show only in other objects' events. */
const PROGRESS_DEADLINE_MS = 600_000;

function readiness({ pods, isRouted, blocker, faults }: Situation): Finding {
  const active = pods.find(isServing)?.pod.metadata.name;
  if (active && isRouted)
    return finding('Ready', true, { reason: 'Serving', message: `pod ${active} serves clients` });
  const waiting = {
    reason: 'Starting',
    message: active ? 'waiting for the Service' : 'no pod serves clients yet',
  };
  const cause =
    pods.map(troubleOf).find(Boolean) ??
    blocker ??
    faults.find(({ reason }) => reason === 'Conflict' || reason === 'Refused') ??
    waiting;
  const unready = finding('Ready', false, cause);
  return cause.reason === 'Unreachable' ? { ...unready, status: 'Unknown' } : unready;
}

function progress({ isPaused, blocker, wantedPods, pods, step, isRouted, isLoading }: Situation): Finding {
  const found = (holds: boolean, reason: string, message: string): Finding =>
    finding('Progressing', holds, { reason, message });
  if (isPaused) return found(false, 'Paused', 'changes to the spec wait for the annotation to be removed');
  if (blocker) return found(false, 'Blocked', blocker.message);
  if (step.kind === 'queue') return found(false, 'Queued', 'brokers move to a new operator one at a time');
  if (step.kind === 'wait') return found(true, 'RollingOut', step.message);
  if (step.kind === 'replace')
    return found(true, 'RollingOut', `replacing pod ${step.target.pod.metadata.name}`);
  const isWhole = pods.length === wantedPods.length && pods.every((pod) => pod.isCurrent && canCarryOn(pod));
  if (!isWhole || !isRouted) return found(true, 'Starting', 'waiting for every pod to be ready');
  if (isLoading) return found(true, 'LoadingFiles', 'waiting for the pods to load changed files');
  return found(false, 'Settled', 'every pod runs the spec');
}

export function findingsOf(situation: Situation): Finding[] {
  const { blocker, pods, faults, progressingMs } = situation;
  const progressing = progress(situation);
  const causes = [blocker, ...pods.map(troubleOf), ...faults].flatMap((cause) => cause ?? []);
  if (progressingMs > PROGRESS_DEADLINE_MS && ['Starting', 'RollingOut'].includes(progressing.reason)) {
    causes.push({
      reason: 'Stalled',
      message: `${progressing.message}; see the events of the StatefulSet and its pods`,
    });
  }
  const degradation = {
    reason: causes[0]?.reason ?? 'Healthy',
    message: causes.map(({ message }) => message).join('; '),
  };
  return [readiness(situation), progressing, finding('Degraded', causes.length > 0, degradation)];
}

export function bridgeStatus(
  name: string,
  fault: Cause | undefined,
  pods: readonly Observed[],
): BridgeStatus {
  if (fault) return { name, state: 'Invalid', message: fault.message };
  const running = pods.find(isServing)?.health?.bridges.find((bridge) => bridge.name === name);
  if (running?.connected) return { name, state: 'Connected' };
  return {
    name,
    state: 'Disconnected',
    message: running ? running.error?.slice(0, 500) : 'it is not running yet',
  };
}
