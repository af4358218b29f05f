import { type AckType, PacketType } from '../../mqtt/packet.js';
import { publishFirstByte } from '../../mqtt/publish-encoder.js';
import { isFailure, Reason, violation } from '../../mqtt/reason.js';
import type { Awaitable } from '../access.js';
import type { CommitWaiter } from '../commits.js';
import type { Link } from '../connection/link.js';
import { Stage } from '../journal.js';
import { Publication } from '../message.js';
import { both } from '../rules.js';
import type { Runtime } from '../runtime.js';
import type { Backlog, Recipient } from './backlog.js';
import type { Delivery, Terms } from './delivery.js';
import { awaitedAck, firstAckFor } from './window.js';

const STEPS_PER_TURN = 4096;
const CHECKS_AHEAD = 128;
const FORBIDDEN = -1;

const opened = new Publication();

/** Queues more when the queue has run dry. */
export interface Refill {
  /** `later` asks to be called again in another turn; a number, after that commit. */
  refill(): 'queued' | 'nothing' | 'later' | number;
}

/** Moves a session's messages onto one connection, and follows each to its acknowledgement. */
export class Sender implements CommitWaiter {
  readonly link: Link;
  private readonly recipient: Recipient;
  private readonly backlog: Backlog;
  private readonly source: Refill;
  private readonly runtime: Runtime;
  /** Pumping now, waiting for a check or for another turn, or closed. */
  private isBusy = false;
  private isClosed = false;
  private awaitedTicket = 0;
  /** When a commit last ended a wait, or 0. Infinite during one. */
  private freedAtMs = 0;

  constructor(link: Link, recipient: Recipient, backlog: Backlog, source: Refill, runtime: Runtime) {
    this.link = link;
    this.recipient = recipient;
    this.backlog = backlog;
    this.source = source;
    this.runtime = runtime;
  }

  /** Whether a message could go out now, with nothing ahead of it. */
  isClear(qos: number): boolean {
    const { queue, window } = this.backlog;
    if (queue.length + window.unsent.length > 0 || this.link.outbox.isCongested || this.isClosed)
      return false;
    return qos === 0 || window.onWire < this.link.window;
  }

  /** Whether it is the store, and not the client, that keeps the queue from moving. */
  get isHeldUpByStore(): boolean {
    return this.freedAtMs > 0 && !this.isClosed && this.runtime.commits.isFresh(this.freedAtMs);
  }

  /** Sends a message that will never be sent again, without keeping it. False if it is too large. */
  sendOnce(publication: Publication, qos: number, retain: boolean, terms: Terms): boolean {
    const { window } = this.backlog;
    const packetId = qos === 0 ? 0 : window.freePacketId();
    const firstByte = publishFirstByte(qos, retain, false);
    if (!this.link.messages.write(publication, firstByte, packetId, terms.identifiers)) return false;
    this.countSent();
    if (qos === 0) return true;
    window.set(packetId, firstAckFor(qos));
    window.onWire++;
    return true;
  }

  /** Sends all that the window, the socket and the store allow. */
  pump(): void {
    if (this.isBusy || this.isClosed) return;
    this.isBusy = true;
    for (let step = 0; step < STEPS_PER_TURN; step++) {
      const moved = !this.link.outbox.isCongested && (this.transmitNext() || this.launchNext());
      if (moved instanceof Promise) {
        void moved.then(() => this.carryOn());
        return;
      }
      if (moved === 'later') break;
      if (!moved) {
        this.isBusy = false;
        return;
      }
    }
    setImmediate(() => this.carryOn());
  }

  committed(): void {
    if (!this.waitFor(this.awaitedTicket)) this.freedAtMs = performance.now();
    this.pump();
  }

  acknowledged(type: AckType, packetId: number, reason: number): void {
    const { window } = this.backlog;
    const entry = window.get(packetId);
    const isReceipt = type === PacketType.pubrec && !isFailure(reason);
    if (entry === undefined || (typeof entry !== 'number' && !entry.mayHaveArrived)) {
      if (isReceipt) this.link.acknowledge(PacketType.pubrel, packetId, Reason.packetIdentifierNotFound, 0);
      return;
    }
    const awaited = awaitedAck(entry);
    if (isReceipt ? awaited === PacketType.puback : awaited !== type) {
      throw violation(`message ${packetId} awaits another kind of acknowledgement`);
    }
    if (typeof entry !== 'number') {
      entry.trace?.acknowledged(reason);
      if (isReceipt) this.release(entry);
      else this.backlog.retire(entry);
    } else if (isReceipt) {
      window.set(packetId, PacketType.pubcomp);
      this.link.acknowledge(PacketType.pubrel, packetId, Reason.success, 0);
    } else {
      window.delete(packetId);
      window.onWire--;
    }
  }

  close(): void {
    this.isClosed = true;
    this.runtime.commits.forget(this);
  }

  private countSent(): void {
    this.runtime.stats.messagesSent++;
    this.link.messagesOut++;
  }

  private carryOn(): void {
    this.isBusy = false;
    this.pump();
  }

  /** Tells whether the ticket is still to be committed. If so, sending is tried again after it. */
  waitFor(ticket: number): boolean {
    const { commits } = this.runtime;
    if (!commits.isPending(ticket)) return false;
    this.awaitedTicket = Math.max(this.awaitedTicket, ticket);
    this.freedAtMs = Infinity;
    commits.noteDeliveryWait(ticket);
    commits.wait(this);
    return true;
  }

  /** Each step of an outgoing QoS 2 message is stored before the client sees it. */
  private saveStep(delivery: Delivery): void {
    if (!this.recipient.isPersistent) return;
    this.backlog.save(delivery);
    if (delivery.qos === 2) delivery.ticket = Math.max(delivery.ticket, this.runtime.commits.required);
  }

  private release(delivery: Delivery): void {
    if (delivery.stage !== Stage.released) {
      delivery.stage = Stage.released;
      this.saveStep(delivery);
      this.waitFor(delivery.ticket);
    }
    if (delivery.isOnWire) this.link.acknowledge(PacketType.pubrel, delivery.packetId, 0, delivery.ticket);
  }

  private launchNext(): boolean | 'later' {
    const { queue, window } = this.backlog;
    const { head } = queue;
    const isFull = window.size >= this.link.window;
    if (window.unsent.length >= this.link.window || (isFull && head?.qos !== 0)) return false;
    if (head === undefined) {
      const outcome = this.source.refill();
      if (typeof outcome === 'number') this.waitFor(outcome);
      return outcome === 'later' ? outcome : outcome === 'queued';
    }
    if (head.message.hasExpired) this.backlog.expire(queue.shift(head.qos) as Delivery);
    else if (this.backlog.launch(head)) this.saveStep(head);
    return true;
  }

  /** Deals with the first unsent delivery. Returns false if it must wait, or the check that it waits for. */
  private transmitNext(): boolean | Promise<unknown> {
    const { window } = this.backlog;
    const delivery = window.unsent.head;
    if (delivery === undefined) return false;
    if (delivery.isRetired) return window.unsent.shift() !== undefined;
    if (this.waitFor(delivery.ticket) || (delivery.qos > 0 && window.onWire >= this.link.window))
      return false;
    const isReleased = delivery.stage === Stage.released;
    const allowed = isReleased || this.mayReceive(delivery);
    if (typeof allowed !== 'boolean') return this.awaitChecks(delivery, allowed);
    window.unsent.shift();
    const isSent = isReleased || (allowed && this.write(delivery));
    if (!isSent) this.countUnsendable(delivery, allowed);
    else if (!isReleased) this.countSent();
    // A client that may hold a QoS 2 packet id must still be told to release it.
    const needsRelease = isSent ? isReleased : delivery.qos === 2 && delivery.mayHaveArrived;
    if (!needsRelease && (!isSent || delivery.qos === 0)) {
      this.backlog.retire(delivery);
      return true;
    }
    delivery.isOnWire = true;
    delivery.mayHaveArrived = true;
    window.onWire++;
    if (needsRelease) this.release(delivery);
    return true;
  }

  private write({ message, qos, retain, mayHaveArrived, packetId, identifiers, trace }: Delivery): boolean {
    const firstByte = publishFirstByte(qos, retain, mayHaveArrived);
    opened.open(message).hopTraceparent = trace?.sending(this.link.gate !== undefined);
    const isWritten = this.link.messages.write(opened, firstByte, packetId, identifiers);
    if (isWritten) trace?.sent();
    return isWritten;
  }

  /** Read access is checked as a message is sent, so revoking it also stops the backlog. */
  private mayReceive(delivery: Delivery): Awaitable<boolean> {
    const { rules, settings } = this.runtime;
    if (delivery.allowedAt === rules.generation) return true;
    if (delivery.allowedAt === FORBIDDEN) return false;
    const { message } = delivery;
    const { publisher } = message;
    const allowed = rules.mayReceive(this.recipient, opened.open(message));
    if (!delivery.isReplayed || !settings.check_retain_source || publisher === undefined) return allowed;
    return both(allowed, () => rules.mayPublish(rules.subjectFor(publisher), message.topic));
  }

  /** Where every message needs an answer of its own, those behind this one share its wait. */
  private awaitChecks(first: Delivery, answer: Promise<boolean>): Promise<unknown> {
    const { generation } = this.runtime.rules;
    const behind = this.recipient.permissions?.asksEachTime ? this.backlog.queue.peek(CHECKS_AHEAD) : [];
    return Promise.all([answer, ...behind.map((delivery) => this.mayReceive(delivery))]).then((answers) => {
      for (const [index, delivery] of [first, ...behind].entries())
        delivery.allowedAt = answers[index] ? generation : FORBIDDEN;
    });
  }

  private countUnsendable(delivery: Delivery, wasAllowed: boolean): void {
    const { recipient } = this;
    const isBound = delivery.qos === 2 && delivery.mayHaveArrived;
    if (delivery.share !== undefined && !isBound && recipient.passOn(delivery)) return;
    if (wasAllowed) this.runtime.losses.dropped('too_large', recipient.principal);
    else this.runtime.losses.denied('receive', recipient.principal, delivery.message);
  }
}
