import type { Principal } from './access.js';
import type { Message } from './message.js';

// Each record is the live object. Its `store…` fields belong to the journal, which reads the others
// when it builds a batch. Times are Unix milliseconds.

export interface SessionRecord {
  readonly principal: Principal;
  /** 0xFFFFFFFF is never. */
  readonly expirySeconds: number;
  /** Undefined while a client is connected. */
  readonly disconnectedAtMs: number | undefined;
  /** The packet ids of inbound QoS 2 messages that await PUBREL. */
  readonly receipts: ReadonlySet<number> | undefined;
  storeId: number;
}

export interface SubscriptionRecord {
  /** As the client wrote it: with any `$share/<name>/`, without the mount point. */
  readonly text: string;
  readonly qos: number;
  readonly noLocal: boolean;
  readonly retainAsPublished: boolean;
  readonly identifier: number | undefined;
  /** Its retained messages have not all been queued yet. A restore starts them again. */
  readonly replaying: boolean;
  storeId: number;
}

/** How far a delivery has come. Leaving `queued` is journalled only at QoS 2. */
export const Stage = { queued: 0, published: 1, released: 2 } as const;

export interface DeliveryRecord {
  /** Rises in the order of the session's queue. */
  readonly position: number;
  readonly message: Message;
  readonly qos: number;
  readonly retain: boolean;
  readonly identifiers: readonly number[] | undefined;
  /** The `$share/<name>/<filter>` that it came through, with the mount point in the filter. */
  readonly share: string | undefined;
  readonly packetId: number;
  readonly stage: number;
  storeState: number;
}

export interface WillRecord {
  readonly principal: Principal;
  /** Its expiry interval only starts when it is published. */
  readonly message: Message;
  readonly delaySeconds: number;
  readonly keepAliveSeconds: number;
  /** Undefined until the client is known to have gone. */
  readonly dueAtMs: number | undefined;
  storeId: number;
}

/** Takes every change to stored state. A `save` is also an update. */
export interface Changes {
  saveSession(session: SessionRecord): void;
  /** Comes after the removal of its subscriptions and deliveries. */
  removeSession(session: SessionRecord): void;
  saveSubscription(session: SessionRecord, subscription: SubscriptionRecord): void;
  removeSubscription(session: SessionRecord, subscription: SubscriptionRecord): void;
  saveDelivery(session: SessionRecord, delivery: DeliveryRecord): void;
  removeDelivery(session: SessionRecord, delivery: DeliveryRecord): void;
  /** Comes after the removal of the message that it replaces. */
  saveRetained(vhost: string, message: Message): void;
  removeRetained(vhost: string, message: Message): void;
  saveWill(will: WillRecord): void;
  removeWill(will: WillRecord): void;
}

/**
 * Commits changes in numbered batches, in order. A batch is only cut between turns of the event
 * loop, so all that one packet changed commits together.
 */
export interface Journal extends Changes {
  /** The ticket of the batch that takes changes now. Tickets are small integers above 0. */
  readonly gathering: number;
  /** The newest ticket that is safe. */
  readonly committed: number;
  /** So much is uncommitted that clients who add to it must wait. */
  readonly isBacklogged: boolean;
  /** By `performance.now()`. Once that has passed, another broker may be serving, and this one is about to stop. */
  readonly leaseEndsAtMs: number;
  /** How long the last commit took. */
  readonly lastCommitMs: number;
  /** The listener is called each time `committed` rises, never from within a change. */
  onCommit(listener: () => void): void;
}
