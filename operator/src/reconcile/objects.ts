import { isOurs, partOf } from '../build/names.js';
import { asProblem, Problem } from '../build/problem.js';
import { type Workload, workloadOf } from '../build/workload.js';
import { isServing, type Observed } from '../decide/pods.js';
import { CONFIG_MAPS, type Kind, SERVICES, type Stored } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Bridge } from '../resources/bridge.js';
import type { Broker } from '../resources/kinds.js';
import { reconcileBridges } from './bridges.js';
import type { Context } from './context.js';
import { SecretValues } from './secret-values.js';

/** What came of applying a spec. */
export interface Applied {
  /** Undefined unless the spec is in force. */
  readonly workload?: Workload;
  readonly blocker?: Problem;
  readonly claimProblem?: Problem;
  /** By the bridge's name. */
  readonly bridgeProblems?: ReadonlyMap<string, Problem>;
}

/** The broker's own object of a kind that shares its name. */
export function namesake<T extends Stored>(kind: Kind<T>, broker: Broker, view: View): T | undefined {
  const object = view.get(kind, broker.metadata);
  return object && isOurs(object, partOf(broker, kind, broker.metadata.name)) ? object : undefined;
}

async function requireMounts(
  { secrets }: Context,
  broker: Broker,
  workload: Workload,
  view: View,
): Promise<void> {
  const { namespace } = broker.metadata;
  const values = new SecretValues(secrets, view, namespace);
  for (const ref of workload.secretKeys) await values.required(ref);
  for (const { name } of broker.spec.plugins?.flatMap(({ configMapRef }) => configMapRef ?? []) ?? []) {
    if (!view.get(CONFIG_MAPS, { namespace, name }))
      throw new Problem('ConfigMapNotFound', `there is no ConfigMap ${name}`);
  }
}

/** Writes all of a broker's objects but its Service. A problem leaves the old ones serving. */
export async function applySpec(
  context: Context,
  broker: Broker,
  bridges: readonly Bridge[],
  view: View,
): Promise<Applied> {
  const { writer, defaults } = context;
  let bridgeProblems: Applied['bridgeProblems'];
  try {
    bridgeProblems = await reconcileBridges(context, broker, bridges, view);
    const workload = workloadOf(broker, defaults);
    await requireMounts(context, broker, workload, view);
    // A claim that cannot be resized still serves, but another's must not be mounted.
    const claimProblem = workload.claim && (await writer.tryToApply(workload.claim, view));
    if (claimProblem?.reason === 'Conflict') throw claimProblem;
    await writer.apply(workload.objects, view);
    return { workload, claimProblem, bridgeProblems };
  } catch (error) {
    return { blocker: asProblem(error), bridgeProblems };
  }
}

/** The Service waits while an old pod serves: that may not listen on the new ports, and a rollout can stall. */
export async function applyService(
  { writer }: Context,
  broker: Broker,
  workload: Workload | undefined,
  pods: readonly Observed[],
  view: View,
): Promise<{ isCurrent: boolean; problem?: Problem }> {
  const mustWait = namesake(SERVICES, broker, view) && pods.some((pod) => isServing(pod) && !pod.isCurrent);
  if (workload === undefined || mustWait) return { isCurrent: false };
  const problem = await writer.tryToApply(workload.service, view);
  return { isCurrent: problem === undefined, problem };
}
