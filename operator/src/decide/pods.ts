import type { V1ContainerStatus } from '@kubernetes/client-node';
import { z } from 'zod';
import { BROKER_CONTAINER, ROLE_LABEL } from '../build/names.js';
import type { Pod } from '../kube/objects.js';
import { type Cause, isTrue } from './conditions.js';

/** What the operator reads of a broker's `/healthz`. A pod may run another version, or anything at all. */
export const healthSchema = z.object({
  status: z.string(),
  role: z.string(),
  database: z.string(),
  database_error: z.string().optional(),
  lease: z.string().optional(),
  label: z.string().optional(),
  version: z.string().max(100),
  files: z.record(z.string(), z.string()),
  failures: z.array(z.object({ item: z.string(), error: z.string() })),
  bridges: z.array(z.object({ name: z.string(), connected: z.boolean(), error: z.string().optional() })),
});

export type Health = z.output<typeof healthSchema>;

export interface Observed {
  readonly pod: Pod;
  /** Undefined if it did not answer. */
  readonly health: Health | undefined;
  /** Whether it was made from the StatefulSet's present template. */
  readonly isCurrent: boolean;
}

const WORKING_DATABASE = ['none', 'ok', 'slow'];

export function isUp({ pod }: Pick<Observed, 'pod'>): boolean {
  return pod.metadata.deletionTimestamp === undefined && isTrue(pod.status?.conditions, 'Ready');
}

/** Whether the Service leads to it, and a client would get in. */
export function isServing(observed: Observed): boolean {
  const { pod, health } = observed;
  const isActive = health?.role === 'active' && pod.metadata.labels?.[ROLE_LABEL] === 'active';
  return isUp(observed) && isActive && health.status === 'ok' && WORKING_DATABASE.includes(health.database);
}

/** Whether clients would have a broker if its peer went now. */
export function canCarryOn(observed: Observed): boolean {
  const { health } = observed;
  const isWatching = health?.status === 'ok' && health.database === 'ok' && health.lease === 'peer_alive';
  return isServing(observed) || (isUp(observed) && isWatching && health.label === 'ok');
}

export function brokerState({ status }: Pod): V1ContainerStatus | undefined {
  return status?.containerStatuses?.find(({ name }) => name === BROKER_CONTAINER);
}

function containerTrouble({ name, image, ready, state, lastState }: V1ContainerStatus): Cause | undefined {
  const { reason = '', message = '' } = state?.waiting ?? {};
  if (/Image/.test(reason)) return { reason: 'ImageUnavailable', message: `cannot pull the image ${image}` };
  if (/^(Create|Run)Container/.test(reason)) return { reason: 'CannotStart', message };
  const end = state?.terminated ?? lastState?.terminated;
  if (ready || !end?.exitCode) return undefined;
  // The rest of the log is not ours to publish. The broker's own errors never hold a secret.
  const error = name === BROKER_CONTAINER ? /^Error: (.*)$/m.exec(end.message ?? '')?.[1] : undefined;
  return {
    reason: 'Crashing',
    message: error ?? `container ${name} ended with ${end.reason} (${end.exitCode})`,
  };
}

/** What keeps a pod from running, as Kubernetes tells it. */
export function startTrouble({ status }: Pod): Cause | undefined {
  if (status?.phase === 'Failed' && status.reason)
    return { reason: 'CannotStart', message: status.message ?? '' };
  const unplaced = status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
  // A new claim takes a moment to bind.
  if (unplaced && !unplaced.message?.includes('unbound immediate')) {
    return { reason: 'Unschedulable', message: unplaced.message ?? '' };
  }
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.map(containerTrouble).find(Boolean);
}

function runningTrouble(observed: Observed): Cause | undefined {
  const { health } = observed;
  if (health === undefined) {
    const message = 'the operator gets no answer from its monitoring port; does a NetworkPolicy close it?';
    return isUp(observed) ? { reason: 'Unreachable', message } : undefined;
  }
  const { database, database_error: error, failures, label } = health;
  if (![...WORKING_DATABASE, 'connecting'].includes(database)) {
    const reason = database === 'foreign' ? 'DatabaseInUse' : 'DatabaseUnavailable';
    return { reason, message: error ?? `the database is ${database}` };
  }
  if (label === 'failing')
    return { reason: 'CannotLabel', message: 'it cannot set its role label; see its log' };
  const [failure] = failures;
  return (
    failure && { reason: 'ReloadFailed', message: `the old ${failure.item} stays in force: ${failure.error}` }
  );
}

export function troubleOf(observed: Observed): Cause | undefined {
  const { metadata } = observed.pod;
  const trouble = metadata.deletionTimestamp
    ? undefined
    : (startTrouble(observed.pod) ?? runningTrouble(observed));
  return trouble && { reason: trouble.reason, message: `pod ${metadata.name}: ${trouble.message}` };
}
