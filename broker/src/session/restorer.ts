import { parseFilter } from '../mqtt/topic.js';
import type { DeliveryRecord, SessionRecord, SubscriptionRecord, WillRecord } from './journal.js';
import type { Message } from './message.js';
import { type Session, sessionKey } from './session.js';
import type { Sessions } from './sessions.js';
import type { Vhosts } from './vhost.js';
import type { Wills } from './wills.js';

/**
 * Puts stored state back into a broker that has not started. A session comes before what belongs to
 * it, its will included, and its deliveries come in order.
 */
export class Restorer {
  private readonly sessions: Sessions;
  private readonly vhosts: Vhosts;
  private readonly wills: Wills;
  private readonly resendWindow: number;

  /** `resendWindow` is the largest `max_inflight` of any listener. */
  constructor(sessions: Sessions, vhosts: Vhosts, wills: Wills, resendWindow: number) {
    this.sessions = sessions;
    this.vhosts = vhosts;
    this.wills = wills;
    this.resendWindow = resendWindow;
  }

  session(record: SessionRecord): Session {
    return this.sessions.restore(record);
  }

  subscription(session: Session, record: SubscriptionRecord): void {
    const parsed = parseFilter(record.text);
    if (parsed === undefined) throw new Error(`stored subscription ${record.storeId} has an invalid filter`);
    const subscription = session.subscribe(record.text, parsed, record);
    subscription.storeId = record.storeId;
    subscription.replaying = record.replaying;
  }

  delivery(session: Session, record: DeliveryRecord): void {
    session.mailbox.backlog.restore(record, this.resendWindow);
  }

  retained(vhost: string, message: Message): void {
    this.vhosts.get(vhost).retained.set(message.topic, message);
  }

  will(record: WillRecord): void {
    this.wills.restore(record, this.sessions.get(sessionKey(record.principal)));
  }
}
