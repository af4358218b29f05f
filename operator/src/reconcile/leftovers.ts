import { BROKER_LABEL, isOurs, partOf } from '../build/names.js';
import type { Workload } from '../build/workload.js';
import type { Observed } from '../decide/pods.js';
import { BUDGETS, CONFIG_MAPS, ROLE_BINDINGS, ROLES, type Stored } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Broker } from '../resources/kinds.js';
import type { Context } from './context.js';

/** Deletes what an earlier spec needed, once no pod of that spec is left. None of it holds data. */
export async function deleteLeftovers(
  { writer }: Context,
  broker: Broker,
  { objects }: Workload,
  observed: readonly Observed[],
  view: View,
): Promise<void> {
  const pods = observed.map(({ pod }) => pod);
  const mounted = pods.flatMap(({ spec }) => spec?.volumes ?? []).map(({ configMap }) => configMap?.name);
  const hasPairPod = pods.some(({ spec }) => spec?.automountServiceAccountToken);
  const isLabelled = ({ metadata }: Stored): boolean =>
    metadata.labels?.[BROKER_LABEL] === broker.metadata.name;
  for (const kind of [CONFIG_MAPS, BUDGETS, ...(hasPairPod ? [] : [ROLE_BINDINGS, ROLES])]) {
    for (const object of view.list<Stored>(kind, broker.metadata.namespace, isLabelled)) {
      const { name, ownerReferences } = object.metadata;
      const isNeeded =
        mounted.includes(name) ||
        objects.some((each) => each.kind === kind.kind && each.metadata.name === name);
      const isOwned = ownerReferences !== undefined && isOurs(object, partOf(broker, kind, name));
      if (isOwned && !isNeeded) await writer.delete<Stored>(kind, object);
    }
  }
}
