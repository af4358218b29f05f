import type { Awaitable, Permissions, Principal } from '../../session/access.js';
import type { ThrottledLog } from '../../session/log.js';
import { andThen, withDeadline } from '../waiting.js';
import {
  type Action,
  allow,
  type Decision,
  deny,
  isControlPublish,
  type TopicAuthority,
} from './authority.js';

const OPEN = allow('no topic rules are configured');
const CONTROL_CLOSED = deny('$CONTROL needs a rule that grants it');
const SUPERUSER = allow('superuser_url names the user a superuser');
const NO_LISTENER = deny('the listener that vouched for the user is no longer configured');

/** For a listener without topic rules. */
export const NO_AUTHORITY: TopicAuthority = {
  refusesForbiddenWill: true,
  decide: (_principal, action, topic) => (isControlPublish(action, topic) ? CONTROL_CLOSED : OPEN),
};

export const LISTENER_GONE: TopicAuthority = { refusesForbiddenWill: false, decide: () => NO_LISTENER };

/** A failure of `isSuperuser` grants nothing, and leaves the decision to the authority. */
export function withSuperusers(
  authority: TopicAuthority,
  isSuperuser: (username: string) => Awaitable<boolean>,
  warnings: ThrottledLog,
): TopicAuthority {
  const failed = ({ message }: Error): boolean => {
    warnings.warn({ error: message }, 'could not check for a superuser');
    return false;
  };
  const decide: TopicAuthority['decide'] = (principal, action, topic) => {
    const own = (): Awaitable<Decision> => authority.decide(principal, action, topic);
    const isOpenToAll = authority === NO_AUTHORITY && !isControlPublish(action, topic);
    if (principal.username === undefined || isOpenToAll) return own();
    const answer = isSuperuser(principal.username);
    return andThen(answer instanceof Promise ? answer.catch(failed) : answer, (isOne) =>
      isOne ? SUPERUSER : own(),
    );
  };
  return { refusesForbiddenWill: authority.refusesForbiddenWill, decide };
}

/** Turns an error or a late answer into a refusal. */
export function failingClosed(
  authority: TopicAuthority,
  timeoutMs: number,
  warnings: ThrottledLog,
): TopicAuthority {
  const failed = ({ message }: Error): Decision => {
    warnings.warn({ error: message }, 'could not check a topic');
    return deny(`the check failed: ${message}`);
  };
  return {
    refusesForbiddenWill: authority.refusesForbiddenWill,
    decide(principal: Principal, action: Action, topic: string): Awaitable<Decision> {
      const decision = authority.decide(principal, action, topic);
      return decision instanceof Promise ? withDeadline(decision, timeoutMs).catch(failed) : decision;
    },
  };
}

function isAllowed(decision: Decision): boolean {
  return decision.allowed;
}

/** Holds no decision of its own, so it never goes stale. */
export class AuthorityPermissions implements Permissions {
  private readonly authority: TopicAuthority;
  private readonly principal: Principal;

  constructor(authority: TopicAuthority, principal: Principal) {
    this.authority = authority;
    this.principal = principal;
  }

  get refusesForbiddenWill(): boolean {
    return this.authority.refusesForbiddenWill;
  }

  get asksEachTime(): boolean {
    return this.authority.asksEachTime?.(this.principal) === true;
  }

  mayPublish(topic: string): Awaitable<boolean> {
    return this.may('publish', topic);
  }

  mayReceive(topic: string): Awaitable<boolean> {
    return this.may('receive', topic);
  }

  maySubscribe(filter: string): Awaitable<boolean> {
    return this.may('subscribe', filter);
  }

  mayUnsubscribe(filter: string): Awaitable<boolean> {
    return this.may('unsubscribe', filter);
  }

  private may(action: Action, topic: string): Awaitable<boolean> {
    return andThen(this.authority.decide(this.principal, action, topic), isAllowed);
  }
}
