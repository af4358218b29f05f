import type { Awaitable, Principal } from '../../session/access.js';

export type Action = 'publish' | 'receive' | 'subscribe' | 'unsubscribe';

export interface Decision {
  readonly allowed: boolean;
  /** The rule that decided, or the lack of one, in words for an administrator. */
  readonly because: string;
}

/** What decides topic access on a listener. */
export interface TopicAuthority {
  /** `topic` is a filter for `subscribe` and `unsubscribe`. */
  decide(principal: Principal, action: Action, topic: string): Awaitable<Decision>;
  readonly refusesForbiddenWill: boolean;
  /** As `Permissions.asksEachTime`. */
  asksEachTime?(principal: Principal): boolean;
}

export function allow(because: string): Decision {
  return { allowed: true, because };
}

export function deny(because: string): Decision {
  return { allowed: false, because };
}

export function isControlPublish(action: Action, topic: string): boolean {
  return action === 'publish' && (topic === '$CONTROL' || topic.startsWith('$CONTROL/'));
}
