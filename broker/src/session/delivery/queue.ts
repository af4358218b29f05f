import type { Runtime } from '../runtime.js';
import { type Delivery, DeliveryList } from './delivery.js';

export type QueueLimit = 'max_queued_qos0_messages' | 'max_queued_messages' | 'max_queued_bytes';

/** The messages that wait for one session, in order. QoS 0 is listed apart, so either kind's oldest is at hand. */
export class MessageQueue {
  length = 0;
  bytes = 0;
  /** The server's, unless the session has its own. */
  limits: Readonly<Record<QueueLimit, number>>;
  private readonly runtime: Runtime;
  private readonly atMostOnce = new DeliveryList();
  private readonly acknowledged = new DeliveryList();
  private atMostOnceBytes = 0;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.limits = runtime.settings;
  }

  get head(): Delivery | undefined {
    const first = this.acknowledged.head;
    const other = this.atMostOnce.head;
    return other !== undefined && (first === undefined || other.position < first.position) ? other : first;
  }

  /** The limit that one more message would break, if any. */
  limitMet(qos: number, payloadBytes: number): QueueLimit | undefined {
    return this.limitMetAt(this.length, this.bytes, qos, payloadBytes);
  }

  /** Whether one more message would fit once all of its own kind were gone. */
  canMakeRoom(qos: number, payloadBytes: number): boolean {
    const otherLength = this.length - this.listFor(qos).length;
    const otherBytes = qos === 0 ? this.bytes - this.atMostOnceBytes : this.atMostOnceBytes;
    return this.limitMetAt(otherLength, otherBytes, qos, payloadBytes) === undefined;
  }

  push(delivery: Delivery): void {
    this.listFor(delivery.qos).push(delivery);
    this.count(delivery, 1);
  }

  /** Takes out the oldest of QoS 0, or the oldest of QoS 1 and 2. */
  shift(qos: number): Delivery | undefined {
    const delivery = this.listFor(qos).shift();
    if (delivery !== undefined) this.count(delivery, -1);
    return delivery;
  }

  extract(matches: (delivery: Delivery) => boolean): Delivery[] {
    const extracted = [...this.atMostOnce.extract(matches), ...this.acknowledged.extract(matches)];
    for (const delivery of extracted) this.count(delivery, -1);
    return extracted;
  }

  /** The oldest few of each kind. */
  peek(count: number): Delivery[] {
    const found: Delivery[] = [];
    for (const list of [this.atMostOnce, this.acknowledged]) {
      for (let each = list.head, left = count; each !== undefined && left > 0; each = each.next, left--)
        found.push(each);
    }
    return found;
  }

  toArray(): Delivery[] {
    return [...this.atMostOnce, ...this.acknowledged].sort(
      (first, second) => first.position - second.position,
    );
  }

  private listFor(qos: number): DeliveryList {
    return qos === 0 ? this.atMostOnce : this.acknowledged;
  }

  private count({ message, qos }: Delivery, change: number): void {
    const bytes = change * message.payloadLength;
    this.length += change;
    this.bytes += bytes;
    if (qos === 0) this.atMostOnceBytes += bytes;
    this.runtime.stats.messagesQueued += change;
  }

  private limitMetAt(
    length: number,
    bytes: number,
    qos: number,
    payloadBytes: number,
  ): QueueLimit | undefined {
    const { limits } = this;
    if (qos === 0 && length >= limits.max_queued_qos0_messages) return 'max_queued_qos0_messages';
    if (length >= limits.max_queued_messages) return 'max_queued_messages';
    return bytes + payloadBytes > limits.max_queued_bytes ? 'max_queued_bytes' : undefined;
  }
}
