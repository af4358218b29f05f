import { ProtocolError, Reason } from '../mqtt/reason.js';
import { isTrusted, type Principal } from './access.js';
import type { SessionRecord } from './journal.js';
import { COST } from './memory.js';
import type { Subject } from './rules.js';
import type { Runtime } from './runtime.js';
import { isSameIdentity, NEVER_EXPIRES, type Occupant, Session, sessionKey } from './session.js';
import type { Shares } from './shares.js';
import { Timer } from './timers.js';
import type { Vhosts } from './vhost.js';
import type { Wills } from './wills.js';

export interface SessionRequest {
  readonly subject: Subject;
  readonly cleanStart: boolean;
  readonly expirySeconds: number;
}

/** All sessions, from their start through takeovers to their expiry. */
export class Sessions {
  private readonly runtime: Runtime;
  private readonly vhosts: Vhosts;
  private readonly shares: Shares;
  private readonly wills: Wills;
  private readonly byKey = new Map<string, Session>();
  private persistentCount = 0;

  constructor(runtime: Runtime, vhosts: Vhosts, shares: Shares, wills: Wills) {
    this.runtime = runtime;
    this.vhosts = vhosts;
    this.shares = shares;
    this.wills = wills;
  }

  all(): Iterable<Session> {
    return this.byKey.values();
  }

  get(key: string): Session | undefined {
    return this.byKey.get(key);
  }

  /** What `max_session_expiry` leaves of the interval that a client asks for. */
  grantedExpiry(seconds: number): number {
    const most = this.runtime.settings.max_session_expiry;
    return most === 'unlimited' ? seconds : Math.min(seconds, most);
  }

  /** Starts or resumes a session for a connection. Throws, having changed nothing, to refuse. */
  open(request: SessionRequest, occupant: Occupant): { session: Session; isResumed: boolean } {
    const { subject, cleanStart } = request;
    const key = sessionKey(subject.principal);
    this.checkAdmission(this.byKey.get(key), request);
    this.byKey.get(key)?.occupant?.disconnect(Reason.sessionTakenOver, 'session taken over');
    const existing = this.byKey.get(key);
    if (existing !== undefined && cleanStart) this.end(existing);
    this.wills.clientArrived(key, subject.principal);
    this.runtime.commits.requireRemoval(key);

    const resumed = cleanStart ? undefined : existing;
    resumed?.resumeAs(subject);
    const session = resumed ?? this.create(key, subject);
    this.runtime.timers.cancel(session.expiryTimer);
    session.occupant = occupant;
    session.disconnectedAtMs = undefined;
    this.setExpiry(session, request.expirySeconds);
    session.change()?.saveSession(session);
    return { session, isResumed: resumed !== undefined };
  }

  /** The lasting session of a trusted principal, which queues before its first connection. */
  reserve(principal: Principal): Session {
    const key = sessionKey(principal);
    const existing = this.byKey.get(key);
    if (existing !== undefined && isSameIdentity(existing.principal, principal)) return existing;
    if (existing !== undefined) this.evict(existing, 'a bridge has its client id');
    const session = this.create(key, this.runtime.rules.subjectFor(principal));
    session.disconnectedAtMs = Date.now();
    this.setExpiry(session, NEVER_EXPIRES);
    session.change()?.saveSession(session);
    return session;
  }

  /** Ends a session, connected or not, with no will. */
  evict(session: Session, cause: string): void {
    this.wills.discard(session.key);
    session.occupant?.disconnect(Reason.administrativeAction, cause, false);
    if (this.byKey.get(session.key) === session) this.end(session);
  }

  /** The session's connection has ended. */
  leave(session: Session): void {
    session.occupant = undefined;
    session.mailbox.disconnect();
    if (!session.isPersistent) {
      this.end(session);
      return;
    }
    session.disconnectedAtMs = Date.now();
    session.change()?.saveSession(session);
    this.scheduleExpiry(session);
    if (this.runtime.settings.shared_subscription_redelivery === 'disconnect') {
      session.mailbox.backlog.handOver((delivery) => this.shares.handOver(session, delivery, false));
    }
    this.wills.clientLost(session.key);
  }

  setExpiry(session: Session, seconds: number): void {
    const isPersistent = seconds > 0;
    session.expirySeconds = seconds;
    if (isPersistent === session.isPersistent) return;
    if (!isTrusted(session.principal)) this.persistentCount += isPersistent ? 1 : -1;
    const changes = session.change();
    if (changes !== undefined) {
      session.removeFrom(changes);
      this.runtime.commits.noteRemoval(session.key);
    }
    session.isPersistent = isPersistent;
  }

  /** Ends a session that has no connection. */
  end(session: Session): void {
    const { timers, stats, memory } = this.runtime;
    this.byKey.delete(session.key);
    timers.cancel(session.expiryTimer);
    this.setExpiry(session, 0);
    session.clear();
    stats.sessions--;
    memory.charge(-COST.session - 2 * session.key.length);
    this.wills.sessionEnded(session);
  }

  restore(record: SessionRecord): Session {
    const key = sessionKey(record.principal);
    if (this.byKey.has(key)) throw new Error('another session has its client id');
    const session = this.create(key, this.runtime.rules.subjectFor(record.principal));
    for (const packetId of record.receipts ?? []) session.addReceipt(packetId);
    session.storeId = record.storeId;
    session.disconnectedAtMs = record.disconnectedAtMs ?? Date.now();
    this.setExpiry(session, record.expirySeconds);
    return session;
  }

  scheduleExpiry(session: Session): void {
    const seconds = this.grantedExpiry(session.expirySeconds);
    if (seconds === NEVER_EXPIRES || isTrusted(session.principal)) return;
    const leftMs = (session.disconnectedAtMs ?? 0) + seconds * 1000 - Date.now();
    const timerFired = (): void => {
      this.runtime.stats.sessionsExpired++;
      this.runtime.hooks?.notice(session.principal, { kind: 'session-expired' });
      this.end(session);
    };
    if (leftMs <= 0) {
      timerFired();
      return;
    }
    session.expiryTimer ??= new Timer({ timerFired });
    this.runtime.timers.set(session.expiryTimer, leftMs);
  }

  private checkAdmission(existing: Session | undefined, { subject, expirySeconds }: SessionRequest): void {
    const { settings, memory, losses } = this.runtime;
    const { principal } = subject;
    if (existing !== undefined && !isSameIdentity(existing.principal, principal)) {
      throw new ProtocolError(Reason.notAuthorized, 'the client id belongs to another user');
    }
    if (expirySeconds === 0 || existing?.isPersistent) return;
    if (this.persistentCount >= (settings.max_sessions ?? Infinity)) {
      losses.warn('refused a session: there are too many', principal, 'max_sessions');
      throw new ProtocolError(Reason.quotaExceeded, 'max_sessions is reached');
    }
    if (memory.isScarce) {
      losses.refusedForMemory('refused a session: memory is short', principal);
      throw new ProtocolError(Reason.quotaExceeded, 'max_memory_bytes is reached');
    }
  }

  private create(key: string, subject: Subject): Session {
    const session = new Session(
      key,
      subject,
      this.vhosts.get(subject.principal.vhost),
      this.runtime,
      this.shares,
    );
    this.byKey.set(key, session);
    this.runtime.stats.sessions++;
    this.runtime.memory.charge(COST.session + 2 * key.length);
    return session;
  }
}
