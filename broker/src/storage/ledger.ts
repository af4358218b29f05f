import type {
  Changes,
  DeliveryRecord,
  SessionRecord,
  SubscriptionRecord,
  WillRecord,
} from '../session/journal.js';
import type { Message } from '../session/message.js';
import { Ids } from './ids.js';
import { MessageReferences } from './message-references.js';
import {
  type DocumentRecord,
  deliveryRow,
  documentRow,
  sessionRow,
  subscriptionRow,
  willRow,
} from './rows.js';
import { countRows, noChanges, type RowChanges, type TableChanges } from './tables.js';

/** Gathers changes, lets those that undo each other cancel, and turns the rest into rows. */
export abstract class Ledger implements Changes {
  readonly ids: Ids;
  readonly references: MessageReferences;
  /** How many deliveries were added since the last cut, and how many of those are gone again. */
  protected addedCount = 0;
  protected cancelledCount = 0;
  /** Of the message bodies that came since the last cut. */
  protected gatheredBytes = 0;
  /** Something was gathered that no subscriber's PUBACK can cancel. */
  protected mustWrite = false;
  private changes = noChanges();
  private readonly sessions = new Set<SessionRecord>();
  private readonly subscriptions = new Map<SubscriptionRecord, SessionRecord>();
  /** A new delivery's `storeState` is the complement of its index here, until the cut makes it an id. */
  private readonly added: (DeliveryRecord | undefined)[] = [];
  private readonly addedFor: (SessionRecord | undefined)[] = [];
  private readonly advanced = new Map<DeliveryRecord, SessionRecord>();
  private readonly retained = new Map<Message, string>();
  private readonly wills = new Set<WillRecord>();
  private readonly documents = new Set<DocumentRecord>();
  private lastWeighed: Message | undefined;

  constructor(lastId: number) {
    this.ids = new Ids(lastId);
    this.references = new MessageReferences(this.ids);
  }

  /** Called at every change, also one that leaves nothing to write. */
  protected abstract changed(): void;

  /** How many records wait to be saved, the cancelled deliveries included. */
  protected get savedCount(): number {
    const { sessions, subscriptions, advanced, retained, wills, documents } = this;
    const saved = sessions.size + subscriptions.size + advanced.size + retained.size + wills.size;
    return saved + documents.size + this.addedCount;
  }

  /** About how many rows a cut would give now. */
  protected get rowCount(): number {
    return this.savedCount - this.cancelledCount + countRows(this.changes);
  }

  /** How many sessions have something saved since the last cut. */
  get changedSessions(): number {
    const { sessions, subscriptions, advanced, addedFor } = this;
    return new Set([
      ...sessions,
      ...subscriptions.values(),
      ...advanced.values(),
      ...addedFor.filter(Boolean),
    ]).size;
  }

  saveSession(session: SessionRecord): void {
    this.sessions.add(session);
    this.changedForGood();
  }

  removeSession(session: SessionRecord): void {
    this.sessions.delete(session);
    this.remove(session, this.changes.sessions);
  }

  saveSubscription(session: SessionRecord, subscription: SubscriptionRecord): void {
    this.subscriptions.set(subscription, session);
    this.changedForGood();
  }

  removeSubscription(_session: SessionRecord, subscription: SubscriptionRecord): void {
    this.subscriptions.delete(subscription);
    this.remove(subscription, this.changes.subscriptions);
  }

  saveDelivery(session: SessionRecord, delivery: DeliveryRecord): void {
    if (this.ids.isStored(delivery.storeState)) {
      this.advanced.set(delivery, session);
    } else if (delivery.storeState >= 0) {
      const index = this.addedCount++;
      delivery.storeState = ~index;
      this.added[index] = delivery;
      this.addedFor[index] = session;
      this.weigh(delivery.message);
    }
    if (delivery.qos === 2 || session.disconnectedAtMs !== undefined) this.mustWrite = true;
    this.changed();
  }

  removeDelivery(_session: SessionRecord, delivery: DeliveryRecord): void {
    const { storeState } = delivery;
    delivery.storeState = 0;
    if (storeState < 0) {
      this.added[~storeState] = undefined;
      this.addedFor[~storeState] = undefined;
      this.cancelledCount++;
    } else if (this.ids.isStored(storeState)) {
      if (this.advanced.size > 0) this.advanced.delete(delivery);
      this.changes.deliveries.deleted.push(storeState);
      this.references.remove(delivery.message, this.changes);
    }
    this.changed();
  }

  saveRetained(vhost: string, message: Message): void {
    this.retained.set(message, vhost);
    this.gatheredBytes += message.size;
    this.changedForGood();
  }

  removeRetained(_vhost: string, message: Message): void {
    if (this.retained.delete(message)) {
      this.gatheredBytes -= message.size;
    } else {
      this.changes.retained.deleted.push(message.storeId);
      this.references.remove(message, this.changes);
    }
    this.changedForGood();
  }

  saveWill(will: WillRecord): void {
    this.wills.add(will);
    this.changedForGood();
  }

  removeWill(will: WillRecord): void {
    this.wills.delete(will);
    if (this.remove(will, this.changes.wills)) this.references.remove(will.message, this.changes);
  }

  saveDocument(document: DocumentRecord): void {
    this.documents.add(document);
    this.changedForGood();
  }

  removeDocument(document: DocumentRecord): void {
    this.documents.delete(document);
    this.remove(document, this.changes.documents);
  }

  /** Takes out all that was gathered, as the records stand now. */
  protected cut(): RowChanges {
    const { changes, references } = this;
    for (const session of this.sessions) changes.sessions.upserted.push(sessionRow(this.numbered(session)));
    for (const [subscription, session] of this.subscriptions) {
      changes.subscriptions.upserted.push(subscriptionRow(this.numbered(subscription), session));
    }
    this.cutDeliveries();
    for (const [message, vhost] of this.retained) {
      references.add(message, changes);
      changes.retained.inserted.push([message.storeId, vhost]);
    }
    for (const will of this.wills) {
      if (!this.ids.isStored(will.storeId)) references.add(will.message, changes);
      changes.wills.upserted.push(willRow(this.numbered(will)));
    }
    for (const document of this.documents)
      changes.documents.upserted.push(documentRow(this.numbered(document)));
    const { sessions, subscriptions, advanced, retained, wills, documents } = this;
    for (const saved of [sessions, subscriptions, advanced, retained, wills, documents]) saved.clear();
    this.changes = noChanges();
    this.forgetCancelled();
    return changes;
  }

  /** Does the work of a cut when there is no row. */
  protected forgetCancelled(): void {
    this.added.length = 0;
    this.addedFor.length = 0;
    this.addedCount = 0;
    this.cancelledCount = 0;
    this.gatheredBytes = 0;
    this.lastWeighed = undefined;
    this.mustWrite = false;
  }

  private cutDeliveries(): void {
    const { changes } = this;
    for (let index = 0; index < this.addedCount; index++) {
      const delivery = this.added[index];
      if (delivery === undefined) continue;
      this.references.add(delivery.message, changes);
      delivery.storeState = this.ids.next();
      changes.deliveries.inserted.push(deliveryRow(delivery, this.addedFor[index] as SessionRecord));
    }
    for (const [delivery, session] of this.advanced) {
      changes.deliveries.upserted.push(deliveryRow(delivery, session));
    }
  }

  /** A fan-out comes in one run, so its body counts once. */
  private weigh(message: Message): void {
    if (message === this.lastWeighed || message.storeId !== 0) return;
    this.lastWeighed = message;
    this.gatheredBytes += message.size;
  }

  private numbered<Numbered extends { storeId: number }>(record: Numbered): Numbered {
    if (!this.ids.isStored(record.storeId)) record.storeId = this.ids.next();
    return record;
  }

  /** Tells whether it had a row. */
  private remove(record: { storeId: number }, { deleted }: TableChanges): boolean {
    const wasStored = this.ids.isStored(record.storeId);
    if (wasStored) deleted.push(record.storeId);
    record.storeId = 0;
    this.changedForGood();
    return wasStored;
  }

  private changedForGood(): void {
    this.mustWrite = true;
    this.changed();
  }
}
