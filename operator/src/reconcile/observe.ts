import { isTrue } from '../decide/conditions.js';
import { isServing, type Observed } from '../decide/pods.js';
import { keyOf, PODS, type Pod, SERVICES, STATEFUL_SETS } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Broker } from '../resources/kinds.js';
import { namesake } from './objects.js';
import { healthOf, takesConnections } from './probes.js';

/** A NetworkPolicy may keep the operator from the Service for good. */
const MAX_ROUTE_WAIT_MS = 10_000;

/** Until Kubernetes has named the revision of the StatefulSet's template, no pod counts as current. */
export async function observePods(
  broker: Broker,
  view: View,
): Promise<{ pods: Observed[]; isRevisionKnown: boolean }> {
  const set = namesake(STATEFUL_SETS, broker, view);
  if (set === undefined) return { pods: [], isRevisionKnown: false };
  const isRevisionKnown = set.status?.observedGeneration === set.metadata.generation;
  const isMember = ({ metadata }: Pod): boolean =>
    metadata.ownerReferences?.some(({ uid }) => uid === set.metadata.uid) ?? false;
  const members = view.list(PODS, broker.metadata.namespace, isMember);
  const pods = await Promise.all(
    members
      .sort((left, right) => left.metadata.name.localeCompare(right.metadata.name))
      .map(async (pod) => ({
        pod,
        health: await healthOf(pod),
        isCurrent:
          isRevisionKnown && pod.metadata.labels?.['controller-revision-hash'] === set.status?.updateRevision,
      })),
  );
  return { pods, isRevisionKnown };
}

/** A node learns of a new endpoint a moment after the pod is ready, so a broker is Ready only once its Service answers. */
export class Routes {
  /** By broker: since when a pod has served without the Service being seen to lead there. */
  private readonly sinceMs = new Map<string, number>();

  async isRouted(broker: Broker, pods: readonly Observed[], view: View): Promise<boolean> {
    const key = keyOf(broker.metadata);
    const { clusterIP, ports } = namesake(SERVICES, broker, view)?.spec ?? {};
    const sinceMs = this.sinceMs.get(key) ?? Date.now();
    this.forget(key);
    if (!clusterIP || !ports?.[0] || !pods.some(isServing)) return false;
    if (isTrue(broker.status?.conditions, 'Ready') || Date.now() - sinceMs > MAX_ROUTE_WAIT_MS) return true;
    if (await takesConnections(clusterIP, ports[0].port)) return true;
    this.sinceMs.set(key, sinceMs);
    return false;
  }

  forget(key: string): void {
    this.sinceMs.delete(key);
  }
}
