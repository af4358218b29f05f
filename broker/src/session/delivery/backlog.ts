import { PacketType } from '../../mqtt/packet.js';
import { type Changes, type DeliveryRecord, type SessionRecord, Stage } from '../journal.js';
import { COST } from '../memory.js';
import type { Message } from '../message.js';
import type { Subject } from '../rules.js';
import type { Runtime } from '../runtime.js';
import { Timer, type TimerOwner } from '../timers.js';
import { Delivery, type Terms } from './delivery.js';
import { MessageQueue, type QueueLimit } from './queue.js';
import { InFlightWindow } from './window.js';

const MIN_SWEEP_INTERVAL_MS = 1000;

/** The session, as its deliveries see it. */
export interface Recipient extends Subject, SessionRecord {
  readonly isPersistent: boolean;
  /** Where its changes are recorded; undefined when it is not stored. */
  change(): Changes | undefined;
  /** Offers a shared message that cannot be sent here to the rest of its group. True if one took it. */
  passOn(delivery: Delivery): boolean;
}

/** Every message kept for one session, with its memory and its stored copy. It sends nothing. */
export class Backlog implements TimerOwner {
  readonly queue: MessageQueue;
  readonly window = new InFlightWindow();
  private readonly recipient: Recipient;
  private readonly runtime: Runtime;
  private lastPosition = 0;
  private expiryTimer: Timer | undefined;

  constructor(recipient: Recipient, runtime: Runtime) {
    this.recipient = recipient;
    this.runtime = runtime;
    this.queue = new MessageQueue(runtime);
  }

  /** Makes room for one more message as `queue_overflow` says. If there is none, counts it as dropped. */
  admits(qos: number, payloadBytes: number): boolean {
    const { queue } = this;
    const { settings, memory, losses } = this.runtime;
    let limit = queue.limitMet(qos, payloadBytes);
    if (limit === undefined) {
      if (qos > 0 || !memory.isTight) return true;
      losses.dropped('memory_full', this.recipient.principal);
      return false;
    }
    const dropsOldest = settings.queue_overflow === 'drop_oldest' && queue.canMakeRoom(qos, payloadBytes);
    for (; dropsOldest && limit !== undefined; limit = queue.limitMet(qos, payloadBytes)) {
      this.retire(queue.shift(qos) as Delivery);
      this.overflowed(qos, limit);
    }
    if (limit !== undefined) this.overflowed(qos, limit);
    return limit === undefined;
  }

  overflowed(qos: number, limit: QueueLimit | undefined): void {
    this.runtime.losses.dropped(
      qos === 0 ? 'queue_full_qos0' : 'queue_full',
      this.recipient.principal,
      limit,
    );
  }

  add(message: Message, qos: number, retain: boolean, terms: Terms): Delivery {
    const delivery = new Delivery(++this.lastPosition, message, qos, retain, terms);
    // Stored with its packet id from the start, a QoS 1 message can be sent without another write.
    if (qos > 0) delivery.packetId = this.window.nextPacketId();
    this.keep(delivery);
    this.save(delivery);
    return delivery;
  }

  save(delivery: Delivery): void {
    if (delivery.qos > 0) this.recipient.change()?.saveDelivery(this.recipient, delivery);
  }

  /** Moves the head of the queue into the window. Returns whether its stored copy must change. */
  launch(delivery: Delivery): boolean {
    const { window } = this;
    this.queue.shift(delivery.qos);
    window.unsent.push(delivery);
    if (delivery.qos === 0) return false;
    const isTaken = window.get(delivery.packetId) !== undefined;
    if (isTaken) delivery.packetId = window.freePacketId();
    if (delivery.stage === Stage.queued) delivery.stage = Stage.published;
    window.set(delivery.packetId, delivery);
    return isTaken || delivery.qos === 2;
  }

  /** Ends a delivery that has left the queue, or that the caller takes out of it. */
  retire(delivery: Delivery): void {
    const { memory } = this.runtime;
    delivery.isRetired = true;
    delivery.trace?.ended(delivery.message.hasExpired);
    memory.release(delivery.message);
    memory.charge(-COST.delivery);
    if (delivery.qos === 0) return;
    if (delivery.stage !== Stage.queued) this.window.delete(delivery.packetId);
    if (delivery.isOnWire) this.window.onWire--;
    this.recipient.change()?.removeDelivery(this.recipient, delivery);
  }

  deliveries(): Delivery[] {
    return [...this.window.deliveries(), ...this.queue.toArray()];
  }

  /** Gives up each shared message that `take` finds another member for, where MQTT allows it [MQTT-4.8.2-4]. */
  handOver(take: (delivery: Delivery) => boolean): void {
    for (const delivery of this.deliveries()) {
      const isBound = delivery.qos === 2 && delivery.mayHaveArrived;
      if (delivery.share !== undefined && !isBound && take(delivery)) this.retire(delivery);
    }
    this.queue.extract((delivery) => delivery.isRetired);
  }

  /** Drops everything, counting what the client never confirmed. */
  clear(): void {
    const { losses, timers } = this.runtime;
    timers.cancel(this.expiryTimer);
    for (const entry of this.window.values()) {
      const isUnconfirmed = entry === PacketType.puback || entry === PacketType.pubrec;
      if (isUnconfirmed) losses.dropped('session_ended', this.recipient.principal);
    }
    for (const delivery of this.deliveries()) {
      const cause = delivery.share === undefined ? 'session_ended' : 'no_share_member';
      if (delivery.stage !== Stage.released) losses.dropped(cause, this.recipient.principal);
      this.retire(delivery);
    }
    this.queue.extract(() => true);
  }

  /** Takes back a stored delivery. They must come in order. */
  restore(record: DeliveryRecord, resendWindow: number): Delivery {
    const delivery = new Delivery(record.position, record.message, record.qos, record.retain, record);
    delivery.packetId = record.packetId;
    delivery.stage = record.stage;
    delivery.storeState = record.storeState;
    // Sending at QoS 1 leaves no trace in the store, so any of the first window may have been sent.
    delivery.mayHaveArrived = record.qos === 1 && this.window.size + this.queue.length < resendWindow;
    this.lastPosition = record.position;
    this.window.lastPacketId = record.packetId;
    this.keep(delivery);
    if (record.stage === Stage.queued) return delivery;
    for (let sent = this.queue.head; sent !== undefined; sent = this.queue.head) {
      sent.mayHaveArrived = true;
      this.launch(sent);
    }
    return delivery;
  }

  timerFired(): void {
    const nowMs = Date.now();
    let nextMs = Infinity;
    const expired = this.queue.extract(({ message: { expiresAtMs = Infinity } }) => {
      if (expiresAtMs > nowMs) nextMs = Math.min(nextMs, expiresAtMs);
      return expiresAtMs <= nowMs;
    });
    for (const delivery of expired) this.expire(delivery);
    if (nextMs < Infinity) this.sweepIn(Math.max(nextMs - nowMs, MIN_SWEEP_INTERVAL_MS));
  }

  expire(delivery: Delivery): void {
    this.retire(delivery);
    this.runtime.losses.dropped('expired', this.recipient.principal);
  }

  private keep(delivery: Delivery): void {
    const { memory } = this.runtime;
    const { expiresAtMs } = delivery.message;
    memory.hold(delivery.message);
    memory.charge(COST.delivery);
    this.queue.push(delivery);
    if (expiresAtMs !== undefined) this.sweepIn(Math.max(expiresAtMs - Date.now(), MIN_SWEEP_INTERVAL_MS));
  }

  private sweepIn(delayMs: number): void {
    this.expiryTimer ??= new Timer(this);
    this.runtime.timers.setAtLatest(this.expiryTimer, delayMs);
  }
}
