import { type Access, type Awaitable, isTrusted, type Permissions, type Principal } from './access.js';
import { type Log, ThrottledLog } from './log.js';

type Check = 'mayPublish' | 'mayReceive' | 'maySubscribe' | 'mayUnsubscribe';

const SYS_PREFIX = '$SYS/';

export function isSysTopic(topic: string): boolean {
  return topic.startsWith(SYS_PREFIX) || topic === '$SYS';
}

export function isControlTopic(topic: string): boolean {
  return topic.startsWith('$CONTROL/') || topic === '$CONTROL';
}

export function both(first: Awaitable<boolean>, second: () => Awaitable<boolean>): Awaitable<boolean> {
  if (typeof first !== 'boolean') return first.then((allowed) => allowed && second());
  return first && second();
}

/** Someone whose topics are checked. */
export interface Subject {
  readonly principal: Principal;
  readonly permissions: Permissions | undefined;
}

/** Asks the access layer about topics. A check that fails is a refusal. */
export class Rules {
  /** Rises when answers may have changed. Never 0, which stands for "not checked". */
  generation = 1;
  readonly access: Access;
  private readonly warnings: ThrottledLog;

  constructor(access: Access, log: Log) {
    this.access = access;
    this.warnings = new ThrottledLog(log);
  }

  subjectFor(principal: Principal): Subject {
    return {
      principal,
      permissions: isTrusted(principal) ? undefined : this.access.permissionsFor(principal),
    };
  }

  mayPublish({ principal, permissions }: Subject, topic: string): Awaitable<boolean> {
    // A bridge that connects to us reports its own state there, by its will too.
    if (isSysTopic(topic) && topic !== `${SYS_PREFIX}broker/connection/${principal.clientId}/state`)
      return false;
    return permissions === undefined ? !isControlTopic(topic) : this.ask(permissions, 'mayPublish', topic);
  }

  mayReceive({ permissions }: Subject, message: { readonly topic: string }): Awaitable<boolean> {
    return permissions === undefined || this.ask(permissions, 'mayReceive', message.topic);
  }

  maySubscribe({ permissions }: Subject, filter: string): Awaitable<boolean> {
    return permissions === undefined || this.ask(permissions, 'maySubscribe', filter);
  }

  mayUnsubscribe({ permissions }: Subject, filter: string): Awaitable<boolean> {
    return permissions === undefined || this.ask(permissions, 'mayUnsubscribe', filter);
  }

  private ask(permissions: Permissions, check: Check, topic: string): Awaitable<boolean> {
    try {
      const answer = permissions[check](topic);
      return typeof answer === 'boolean' ? answer : answer.catch((error: unknown) => this.refuse(error));
    } catch (error) {
      return this.refuse(error);
    }
  }

  private refuse(error: unknown): false {
    this.warnings.warn({ error }, 'a topic check failed, so it refused');
    return false;
  }
}
