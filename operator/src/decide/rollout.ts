import { canCarryOn, isUp, type Observed } from './pods.js';

export type Step =
  | { readonly kind: 'done' }
  /** It is another broker's turn. */
  | { readonly kind: 'queue' }
  | { readonly kind: 'wait'; readonly message: string }
  /** `needsCheck`: nothing stands in for the pod, so its successor must be tried out first. */
  | { readonly kind: 'replace'; readonly target: Observed; readonly needsCheck: boolean };

function isLeaving({ pod }: Observed): boolean {
  return pod.metadata.deletionTimestamp !== undefined;
}

function nameOf({ pod }: Observed): string {
  return pod.metadata.name;
}

/**
 * The next step toward pods that are all current. The standby goes first, and the active only once its
 * successor could take over, so a rollout costs one failover and a bad one none.
 */
export function nextStep(pods: readonly Observed[], wanted: readonly string[]): Step {
  const outdated = pods.filter(
    (each) => !each.isCurrent && !isLeaving(each) && wanted.includes(nameOf(each)),
  );
  const [first] = outdated;
  if (first === undefined) return { kind: 'done' };
  const dead = outdated.find((each) => !isUp(each) && each.health === undefined);
  if (dead) return { kind: 'replace', target: dead, needsCheck: false };
  const passing =
    pods.filter((each) => isLeaving(each) || !wanted.includes(nameOf(each))).map(nameOf)[0] ??
    wanted.find((name) => !pods.some((each) => nameOf(each) === name));
  if (passing) return { kind: 'wait', message: `waiting for pod ${passing}` };
  const peer = pods.find((each) => each !== first);
  if (peer === undefined) return { kind: 'replace', target: first, needsCheck: isUp(first) };
  if (peer.isCurrent) {
    if (canCarryOn(peer)) return { kind: 'replace', target: first, needsCheck: false };
    return { kind: 'wait', message: `waiting until pod ${nameOf(peer)} can take over` };
  }
  const standby = outdated.find(({ health }) => health?.role === 'standby');
  if (standby) return { kind: 'replace', target: standby, needsCheck: false };
  return { kind: 'wait', message: 'waiting to learn which pod is the standby' };
}
