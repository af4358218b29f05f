import { type DeliveryRecord, Stage } from '../journal.js';
import type { Message } from '../message.js';
import type { DeliveryTrace } from '../tracer.js';

/** What a subscription, or several that overlap, asks of each message it gets. */
export interface Terms {
  readonly qos: number;
  readonly retainAsPublished: boolean;
  readonly identifiers: readonly number[] | undefined;
  /** For a shared subscription, `$share/<name>/<filter>` with the mount point in the filter. */
  readonly share: string | undefined;
}

/** One message on its way to one session. */
export class Delivery implements DeliveryRecord {
  readonly position: number;
  readonly message: Message;
  readonly qos: number;
  readonly retain: boolean;
  readonly identifiers: readonly number[] | undefined;
  readonly share: string | undefined;
  packetId = 0;
  stage: number = Stage.queued;
  storeState = 0;
  /** The commit that must come before it is sent, or 0. */
  ticket = 0;
  /** The generation of the rules that allowed it, or 0. Negative after a refusal that had to be waited for. */
  allowedAt = 0;
  /** It is a retained message for a new subscription. */
  isReplayed = false;
  /** The client may have seen it, so sending it again sets DUP. */
  mayHaveArrived = false;
  /** It was sent on the present connection. */
  isOnWire = false;
  /** Nothing more is to be done with it; a list that still holds it skips it. */
  isRetired = false;
  /** The keys of the members of its share group that could not be sent it. */
  refusedBy: readonly string[] | undefined;
  trace: DeliveryTrace | undefined;
  next: Delivery | undefined;

  constructor(
    position: number,
    message: Message,
    qos: number,
    retain: boolean,
    terms: Pick<Terms, 'identifiers' | 'share'>,
  ) {
    this.position = position;
    this.message = message;
    this.qos = qos;
    this.retain = retain;
    this.identifiers = terms.identifiers;
    this.share = terms.share;
  }
}

/** First in, first out, linked through the deliveries, so an empty list costs nothing. */
export class DeliveryList {
  head: Delivery | undefined;
  length = 0;
  private tail: Delivery | undefined;

  push(delivery: Delivery): void {
    if (this.tail === undefined) this.head = delivery;
    else this.tail.next = delivery;
    this.tail = delivery;
    this.length++;
  }

  shift(): Delivery | undefined {
    const { head } = this;
    if (head === undefined) return undefined;
    this.head = head.next;
    if (this.head === undefined) this.tail = undefined;
    head.next = undefined;
    this.length--;
    return head;
  }

  /** Takes out the deliveries that match, and returns them. */
  extract(matches: (delivery: Delivery) => boolean): Delivery[] {
    const extracted: Delivery[] = [];
    for (let left = this.length; left > 0; left--) {
      const delivery = this.shift() as Delivery;
      if (matches(delivery)) extracted.push(delivery);
      else this.push(delivery);
    }
    return extracted;
  }

  *[Symbol.iterator](): Generator<Delivery> {
    for (let delivery = this.head; delivery !== undefined; delivery = delivery.next) yield delivery;
  }
}
