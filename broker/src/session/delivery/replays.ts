import type { RetainedCursor } from '../../routing/retained-tree.js';
import type { Message, Publication } from '../message.js';
import type { Terms } from './delivery.js';

const STEPS_PER_CALL = 4096;

export interface Replayed extends Terms {
  covers(message: { readonly topic: string }): boolean;
  /** Called once all its retained messages are queued. */
  replayEnded(): void;
}

interface Replay {
  readonly cursor: RetainedCursor<Message>;
  /** The commit after which its SUBACK has left. */
  readonly ticket: number;
  /** Values that the client has had out of turn. One that is replaced or cleared drops out by itself. */
  readonly overtaken: WeakSet<Message>;
}

export type Enqueue = (message: Message, subscription: Replayed) => void;

/** The retained messages still owed to a session's new subscriptions, read only as they can be sent. */
export class Replays {
  private readonly replays = new Map<Replayed, Replay>();

  get isEmpty(): boolean {
    return this.replays.size === 0;
  }

  /** The commit that the next step must wait for. */
  get ticket(): number {
    return this.replays.values().next().value?.ticket ?? 0;
  }

  start(subscription: Replayed, cursor: RetainedCursor<Message>, ticket: number): void {
    this.replays.set(subscription, { cursor, ticket, overtaken: new WeakSet() });
  }

  cancel(subscription: Replayed): void {
    this.replays.delete(subscription);
  }

  /** Queues the next message, or ends a replay. False when a long search found nothing yet. */
  step(enqueue: Enqueue): boolean {
    for (const [subscription, { cursor, overtaken }] of this.replays) {
      const message = cursor.next(STEPS_PER_CALL);
      if (message !== undefined) {
        if (!overtaken.has(message) && subscription.covers(message)) enqueue(message, subscription);
      } else if (cursor.done) {
        this.replays.delete(subscription);
        subscription.replayEnded();
      }
      return message !== undefined || cursor.done;
    }
    return true;
  }

  /** Queues a topic's retained value out of turn, so that it never follows this newer message. */
  overtake(live: Publication, subscription: Replayed, enqueue: Enqueue): void {
    const replay = this.replays.get(subscription);
    if (replay === undefined) return;
    const { cursor, overtaken } = replay;
    const older = cursor.ahead(live.topic);
    if (older !== undefined && !overtaken.has(older)) {
      enqueue(older, subscription);
      overtaken.add(older);
    }
    if (live.retain) overtaken.add(live.keep());
  }
}
