import type { ParsedFilter } from '../mqtt/topic.js';
import type { Identity, Permissions, Principal } from './access.js';
import type { Recipient } from './delivery/backlog.js';
import type { Delivery } from './delivery/delivery.js';
import { Mailbox } from './delivery/mailbox.js';
import type { Changes } from './journal.js';
import { COST } from './memory.js';
import type { Subject } from './rules.js';
import type { Runtime } from './runtime.js';
import type { Shares } from './shares.js';
import { Subscription, type SubscriptionTerms } from './subscription.js';
import type { Timer } from './timers.js';
import type { Vhost } from './vhost.js';
import type { Visit } from './visits.js';

export const NEVER_EXPIRES = 0xffff_ffff;
/** Enough steps to see that most filters match no retained message, without a replay. */
const PEEK_STEPS = 64;

/** Client ids are scoped to a vhost and a mount point. None of the three can hold U+0000. */
export function sessionKey({
  vhost,
  mountPoint,
  clientId,
}: Pick<Principal, 'vhost' | 'mountPoint' | 'clientId'>): string {
  return [vhost, mountPoint, clientId].join('\0');
}

export function isSameIdentity(first: Identity, second: Identity): boolean {
  return first.username === second.username && first.realm === second.realm && first.vhost === second.vhost;
}

/** The connection that a session is attached to. */
export interface Occupant {
  disconnect(reason: number, cause: string, sendWill?: boolean): void;
  visit?(): Visit;
}

/** What the broker keeps for one client id. */
export class Session implements Recipient {
  readonly key: string;
  readonly vhost: Vhost;
  readonly mailbox: Mailbox;
  /** By the text that the client subscribed with. */
  readonly subscriptions = new Map<string, Subscription>();
  principal: Principal;
  permissions: Permissions | undefined;
  occupant: Occupant | undefined;
  /** The last connection that ended. It is not stored. */
  lastVisit: Visit | undefined;
  expirySeconds = 0;
  /** It outlives its connection, so its messages are kept until they are acknowledged. */
  isPersistent = false;
  disconnectedAtMs: number | undefined;
  expiryTimer: Timer | undefined;
  /** Packet ids of inbound QoS 2 messages that await PUBREL. */
  receipts: Set<number> | undefined;
  storeId = 0;
  /** Scratch space for finding overlaps. */
  mark = 0;
  private readonly runtime: Runtime;
  private readonly shares: Shares;

  constructor(key: string, subject: Subject, vhost: Vhost, runtime: Runtime, shares: Shares) {
    this.key = key;
    this.principal = subject.principal;
    this.permissions = subject.permissions;
    this.vhost = vhost;
    this.runtime = runtime;
    this.shares = shares;
    this.mailbox = new Mailbox(this, runtime);
  }

  change(): Changes | undefined {
    return this.isPersistent ? this.runtime.commits.change() : undefined;
  }

  passOn(delivery: Delivery): boolean {
    return this.shares.handOver(this, delivery, true, [...(delivery.refusedBy ?? []), this.key]);
  }

  /** A client that comes back through another listener may have other rights. */
  resumeAs({ principal, permissions }: Subject): void {
    if (principal.listener === this.principal.listener) return;
    this.runtime.losses.tallies.set(principal, this.runtime.losses.tallyOf(this.principal));
    this.principal = principal;
    this.permissions = permissions;
    for (const { node } of this.subscriptions.values()) this.vhost.subscriptions.touch(node);
    for (const delivery of this.mailbox.backlog.deliveries()) delivery.allowedAt = 0;
  }

  /** Adds a subscription, or changes the terms of the one with this text. */
  subscribe(text: string, parsed: ParsedFilter, terms: SubscriptionTerms): Subscription {
    let subscription = this.subscriptions.get(text);
    if (subscription === undefined) {
      const { nodeCount } = this.vhost.subscriptions;
      subscription = new Subscription(this, text, parsed);
      this.subscriptions.set(text, subscription);
      this.count(subscription, 1, nodeCount);
    }
    subscription.setTerms(terms);
    this.change()?.saveSubscription(this, subscription);
    return subscription;
  }

  /** Starts sending the retained messages under a subscription, once the ticket is safe. */
  replay(subscription: Subscription, ticket: number): void {
    const { retained } = this.vhost;
    const peek = retained.match(subscription.filter);
    if (peek.next(PEEK_STEPS) === undefined && peek.done && !subscription.replaying) return;
    subscription.replaying = true;
    this.mailbox.replay(subscription, retained.match(subscription.filter), ticket);
  }

  unsubscribe(text: string): boolean {
    const subscription = this.subscriptions.get(text);
    if (subscription === undefined) return false;
    const tree = this.vhost.subscriptions;
    const { nodeCount } = tree;
    this.subscriptions.delete(text);
    this.mailbox.cancelReplay(subscription);
    tree.remove(subscription.node, subscription.shareName, subscription);
    this.count(subscription, -1, nodeCount);
    this.change()?.removeSubscription(this, subscription);
    return true;
  }

  addReceipt(packetId: number): void {
    this.receipts ??= new Set();
    this.receipts.add(packetId);
    this.runtime.memory.charge(COST.receipt);
    this.change()?.saveSession(this);
  }

  removeReceipt(packetId: number): boolean {
    if (!this.receipts?.delete(packetId)) return false;
    this.runtime.memory.charge(-COST.receipt);
    this.change()?.saveSession(this);
    return true;
  }

  /** Lets go of all it holds. Shared messages go to other members where they can. */
  clear(): void {
    const { backlog } = this.mailbox;
    for (const text of this.subscriptions.keys()) this.unsubscribe(text);
    for (const packetId of this.receipts ?? []) this.removeReceipt(packetId);
    backlog.handOver((delivery) => this.shares.handOver(this, delivery, true));
    backlog.clear();
  }

  saveTo(changes: Changes): void {
    changes.saveSession(this);
    for (const subscription of this.subscriptions.values()) changes.saveSubscription(this, subscription);
    for (const delivery of this.acknowledgedDeliveries()) changes.saveDelivery(this, delivery);
  }

  removeFrom(changes: Changes): void {
    for (const subscription of this.subscriptions.values()) changes.removeSubscription(this, subscription);
    for (const delivery of this.acknowledgedDeliveries()) changes.removeDelivery(this, delivery);
    changes.removeSession(this);
  }

  private acknowledgedDeliveries(): Delivery[] {
    return this.mailbox.backlog.deliveries().filter((delivery) => delivery.qos > 0);
  }

  private count({ filter }: Subscription, change: number, nodeCountBefore: number): void {
    const addedNodes = this.vhost.subscriptions.nodeCount - nodeCountBefore;
    this.runtime.stats.subscriptions += change;
    this.runtime.memory.charge(change * (COST.subscription + 2 * filter.length) + addedNodes * COST.treeNode);
  }
}
