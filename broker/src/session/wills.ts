import type { Principal } from './access.js';
import type { WillRecord } from './journal.js';
import type { Message } from './message.js';
import type { Router } from './router.js';
import type { Runtime } from './runtime.js';
import { isSameIdentity, type Session, sessionKey } from './session.js';
import { Timer } from './timers.js';
import type { Vhosts } from './vhost.js';

const GRACE_WITHOUT_KEEP_ALIVE_SECONDS = 60;

export interface Will extends WillRecord {
  dueAtMs: number | undefined;
  timer?: Timer;
  /** Undefined for a will whose client was still connected to an earlier broker. */
  session?: Session | undefined;
}

export interface WillTerms {
  readonly message: Message;
  readonly delaySeconds: number;
  readonly keepAliveSeconds: number;
}

/** The wills of connected clients, and those that wait out their delay, by session key. */
export class Wills {
  private readonly runtime: Runtime;
  private readonly router: Router;
  private readonly vhosts: Vhosts;
  private readonly byKey = new Map<string, Will>();
  /** Due, and waiting for a check. They stay stored until it answers. */
  private readonly checking = new Set<Will>();

  constructor(runtime: Runtime, router: Router, vhosts: Vhosts) {
    this.runtime = runtime;
    this.router = router;
    this.vhosts = vhosts;
  }

  all(): Will[] {
    return [...this.checking, ...this.byKey.values()];
  }

  has(key: string): boolean {
    return this.byKey.has(key);
  }

  register(session: Session, terms: WillTerms): void {
    // The spread comes last, or Node 20 gives each will a hidden class of its own.
    const will: Will = { principal: session.principal, dueAtMs: undefined, storeId: 0, session, ...terms };
    this.byKey.set(session.key, will);
    this.runtime.memory.hold(will.message);
    this.runtime.commits.change()?.saveWill(will);
  }

  /** A client that was connected to the last broker gets time to come back before its will goes out. */
  restore(record: WillRecord, session: Session | undefined): void {
    const { keepAliveSeconds, delaySeconds, dueAtMs } = record;
    const key = sessionKey(record.principal);
    const will: Will = { session: dueAtMs === undefined ? undefined : session, ...record };
    const graceSeconds = keepAliveSeconds === 0 ? GRACE_WITHOUT_KEEP_ALIVE_SECONDS : 1.5 * keepAliveSeconds;
    const older = this.take(key);
    if (older !== undefined) this.schedule(older, 0, () => this.publish(older));
    this.byKey.set(key, will);
    this.runtime.memory.hold(will.message);
    const waitMs = dueAtMs === undefined ? Math.max(delaySeconds, graceSeconds) * 1000 : dueAtMs - Date.now();
    this.schedule(will, waitMs, () => this.publishNow(key));
  }

  /** The connection has ended without a normal DISCONNECT. */
  clientLost(key: string): void {
    const will = this.byKey.get(key);
    if (will === undefined) return;
    if (will.delaySeconds === 0) {
      this.publishNow(key);
      return;
    }
    will.dueAtMs = Date.now() + will.delaySeconds * 1000;
    this.runtime.commits.change()?.saveWill(will);
    this.schedule(will, will.delaySeconds * 1000, () => this.publishNow(key));
  }

  /** A session that ends cuts its will's delay short [MQTT-3.1.2-8]. */
  sessionEnded(session: Session): void {
    if (this.byKey.get(session.key)?.session === session) this.publishNow(session.key);
  }

  /** A will that still waits is void once its own client is back [MQTT-3.1.3-9]. */
  clientArrived(key: string, principal: Principal): void {
    const will = this.byKey.get(key);
    if (will !== undefined && !isSameIdentity(will.principal, principal)) this.publishNow(key);
    else this.discard(key);
  }

  discard(key: string): void {
    const will = this.take(key);
    if (will !== undefined) this.forget(will);
  }

  publishAll(): void {
    for (const key of this.byKey.keys()) this.publishNow(key);
  }

  /** Leaves every will to the next broker. */
  abandon(): void {
    this.byKey.clear();
    this.checking.clear();
  }

  private schedule(will: Will, delayMs: number, timerFired: () => void): void {
    will.timer = new Timer({ timerFired });
    this.runtime.timers.set(will.timer, delayMs);
  }

  private take(key: string): Will | undefined {
    const will = this.byKey.get(key);
    this.byKey.delete(key);
    this.runtime.timers.cancel(will?.timer);
    return will;
  }

  private publishNow(key: string): void {
    const will = this.take(key);
    if (will !== undefined) this.publish(will);
  }

  private publish(will: Will): void {
    const { rules, losses, hooks } = this.runtime;
    const { principal, message } = will;
    const finish = (kept: Message | undefined): void => {
      if (!this.checking.delete(will)) return;
      this.forget(will);
      if (kept !== undefined) this.router.publish(this.vhosts.get(principal.vhost), kept, will.session);
    };
    const checked = (isAllowed: boolean): void => {
      if (!isAllowed) losses.denied('publish', principal, message);
      if (isAllowed && hooks !== undefined) hooks.inspectWill(principal, message, finish);
      else finish(isAllowed ? message : undefined);
    };
    this.checking.add(will);
    const answer = rules.mayPublish(rules.subjectFor(principal), message.topic);
    if (typeof answer === 'boolean') checked(answer);
    else void answer.then(checked);
  }

  private forget(will: Will): void {
    const { memory, commits } = this.runtime;
    memory.release(will.message);
    commits.change()?.removeWill(will);
    commits.noteRemoval(sessionKey(will.principal));
  }
}
