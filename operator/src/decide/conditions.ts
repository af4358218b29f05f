import type { Condition } from '../resources/schema.js';

export type Finding = Pick<Condition, 'type' | 'status' | 'reason' | 'message'>;

export interface Cause {
  readonly reason: string;
  readonly message: string;
}

const MAX_MESSAGE_LENGTH = 2000;

export function finding(type: string, holds: boolean, { reason, message }: Cause): Finding {
  return { type, status: holds ? 'True' : 'False', reason, message: message.slice(0, MAX_MESSAGE_LENGTH) };
}

export function conditionsOf(
  findings: readonly Finding[],
  before: readonly Condition[] | undefined,
  observedGeneration: number,
  now: Date,
): Condition[] {
  return findings.map((found) => {
    const same = before?.find(({ type, status }) => type === found.type && status === found.status);
    const lastTransitionTime = same?.lastTransitionTime ?? now.toISOString().replace(/\.\d+/, '');
    return { ...found, observedGeneration, lastTransitionTime };
  });
}

/** For how long a condition has been True; 0 if it is not. */
export function trueForMs(conditions: readonly Condition[] | undefined, type: string, now: Date): number {
  const condition = conditions?.find((each) => each.type === type && each.status === 'True');
  return condition ? now.getTime() - Date.parse(condition.lastTransitionTime) : 0;
}

export function isTrue(
  conditions: readonly { type: string; status: string }[] | undefined,
  type: string,
): boolean {
  return conditions?.some((each) => each.type === type && each.status === 'True') ?? false;
}
