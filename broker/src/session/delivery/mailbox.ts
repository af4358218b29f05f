import type { AckType } from '../../mqtt/packet.js';
import type { RetainedCursor } from '../../routing/retained-tree.js';
import type { Principal } from '../access.js';
import type { Link } from '../connection/link.js';
import type { Message, Publication } from '../message.js';
import type { Runtime } from '../runtime.js';
import { Backlog, type Recipient } from './backlog.js';
import type { Terms } from './delivery.js';
import { type Replayed, Replays } from './replays.js';
import { type Refill, Sender } from './sender.js';

/** With more than this waiting, a connected client counts as behind when memory is scarce. */
const BEHIND_MESSAGES = 256;
const BEHIND_BYTES = 256 * 1024;

export interface Offer extends Terms {
  /** The subscriptions behind it. */
  readonly sources: readonly Replayed[];
}

/** Takes each message for one session, and sends it, keeps it for later or drops it. */
export class Mailbox implements Refill {
  readonly backlog: Backlog;
  /** When set, the messages of other publishers pass this session by. */
  takesFrom: ((publisher: Principal | undefined) => boolean) | undefined;
  private readonly recipient: Recipient;
  private readonly runtime: Runtime;
  private sender: Sender | undefined;
  private replays: Replays | undefined;
  /** A client is here, and only its CONNACK waits for the store. */
  private awaitsConnack = false;

  constructor(recipient: Recipient, runtime: Runtime) {
    this.recipient = recipient;
    this.runtime = runtime;
    this.backlog = new Backlog(recipient, runtime);
  }

  get isConnected(): boolean {
    return this.sender !== undefined;
  }

  qosFor(publishedQos: number, terms: Terms): number {
    return terms.qos <= publishedQos || this.runtime.settings.upgrade_outgoing_qos ? terms.qos : publishedQos;
  }

  /** `isAllowed` is false while read access is still to be checked. */
  offer(publication: Publication, offer: Offer, isAllowed: boolean, refusedBy?: readonly string[]): void {
    if (this.takesFrom !== undefined && !this.takesFrom(publication.publisher)) return;
    const { sender } = this;
    const { trace } = publication;
    const qos = this.qosFor(publication.qos, offer);
    const retain = publication.retain && offer.retainAsPublished;
    const isClear = sender?.isClear(qos) === true;
    const isFinal =
      trace === undefined && (qos === 0 || (!this.recipient.isPersistent && offer.share === undefined));
    const isUnhindered = isAllowed && publication.ticket === 0 && this.replays === undefined;
    if (isClear && isFinal && isUnhindered && sender.sendOnce(publication, qos, retain, offer)) return;

    if (!isClear && !this.admits(qos, publication.payloadLength)) {
      trace?.droppedFor(this.recipient.principal, qos);
      return;
    }
    if (this.replays !== undefined) this.sendOlderFirst(this.replays, publication, offer);
    const delivery = this.backlog.add(publication.keep(), qos, retain, offer);
    delivery.ticket = publication.ticket;
    delivery.refusedBy = refusedBy;
    delivery.trace = trace?.queuedFor(this.recipient.principal, qos);
    if (isAllowed) delivery.allowedAt = this.runtime.rules.generation;
    sender?.pump();
  }

  /** Whether a message would be sent or queued without pushing anything out. */
  hasRoomFor(publication: Publication, terms: Terms): boolean {
    const qos = this.qosFor(publication.qos, terms);
    if (this.sender?.isClear(qos)) return true;
    if (qos === 0 && this.runtime.memory.isTight) return false;
    return this.backlog.queue.limitMet(qos, publication.payloadLength) === undefined;
  }

  /** Whether only a slow store leaves no room for a message. */
  isCrowdedByStore(publication: Publication, terms: Terms): boolean {
    const isHeldUp =
      this.sender?.isHeldUpByStore ?? (this.awaitsConnack && this.qosFor(publication.qos, terms) > 0);
    return isHeldUp && !this.hasRoomFor(publication, terms);
  }

  /** Until this commit the client is not heard, so the queue stands still through no fault of its own. */
  holdUntil(ticket: number): void {
    const { commits } = this.runtime;
    if (this.sender !== undefined) {
      this.sender.waitFor(ticket);
    } else if (commits.isPending(ticket)) {
      this.awaitsConnack = true;
      commits.noteDeliveryWait(ticket);
    }
  }

  /** Whether scarce memory cannot be spent on keeping a message here. */
  lacksMemoryFor(publication: Publication, terms: Terms): boolean {
    const { queue } = this.backlog;
    const qos = this.qosFor(publication.qos, terms);
    if (qos === 0) return false;
    if (this.runtime.memory.isFull) {
      return this.recipient.isPersistent || terms.share !== undefined || !this.sender?.isClear(qos);
    }
    return this.sender === undefined || queue.length > BEHIND_MESSAGES || queue.bytes > BEHIND_BYTES;
  }

  replay(subscription: Replayed, cursor: RetainedCursor<Message>, ticket: number): void {
    this.replays ??= new Replays();
    this.replays.start(subscription, cursor, ticket);
  }

  cancelReplay(subscription: Replayed): void {
    this.replays?.cancel(subscription);
    if (this.replays?.isEmpty) this.replays = undefined;
  }

  refill(): ReturnType<Refill['refill']> {
    const { replays } = this;
    if (replays === undefined) return 'nothing';
    if (this.runtime.commits.isPending(replays.ticket)) return replays.ticket;
    const hasMoved = replays.step((message, subscription) => this.addRetained(message, subscription));
    if (replays.isEmpty) this.replays = undefined;
    return hasMoved ? 'queued' : 'later';
  }

  acknowledged(type: AckType, packetId: number, reason: number): void {
    this.sender?.acknowledged(type, packetId, reason);
    const { queue, window } = this.backlog;
    if (queue.length + window.unsent.length > 0 || this.replays !== undefined) this.sender?.pump();
  }

  pump(): void {
    this.sender?.pump();
  }

  connect(link: Link): void {
    this.sender = new Sender(link, this.recipient, this.backlog, this, this.runtime);
    if (this.awaitsConnack) this.sender.committed();
    else this.sender.pump();
  }

  /** Acknowledgements that are still to be read keep their effect. */
  stopSending(): void {
    this.sender?.close();
  }

  disconnect(): void {
    this.stopSending();
    this.sender = undefined;
    this.awaitsConnack = false;
    this.backlog.window.rewind();
  }

  private admits(qos: number, payloadBytes: number): boolean {
    const { sender, backlog } = this;
    if (qos > 0 && sender !== undefined && backlog.window.size >= sender.link.window) {
      this.runtime.stats.windowFull++;
    }
    return backlog.admits(qos, payloadBytes);
  }

  private sendOlderFirst(replays: Replays, publication: Publication, offer: Offer): void {
    for (const source of offer.sources) {
      replays.overtake(publication, source, (message, subscription) =>
        this.addRetained(message, subscription),
      );
    }
  }

  /** Retained messages for a new subscription are never cut by the queue's limits. */
  private addRetained(message: Message, subscription: Replayed): void {
    if (message.hasExpired || this.takesFrom?.(message.publisher) === false) return;
    this.backlog.add(message, this.qosFor(message.qos, subscription), true, subscription).isReplayed = true;
  }
}
