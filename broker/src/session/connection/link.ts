import { encodePacket, plainAck } from '../../mqtt/encode.js';
import type { AckType, Connect, ControlPacket, Version } from '../../mqtt/packet.js';
import { MAX_PACKET_BYTES, PublishEncoder } from '../../mqtt/publish-encoder.js';
import { ProtocolError, Reason } from '../../mqtt/reason.js';
import type { Commits, CommitWaiter } from '../commits.js';
import type { Publication } from '../message.js';
import type { Runtime } from '../runtime.js';
import type { ListenerSettings } from '../settings.js';
import type { Outbox } from './outbox.js';

const MAX_SENT_ALIASES = 1024;
/** Past these, the client is not read from until its answers have left. */
const MAX_HELD_ANSWERS = 4096;
const MAX_UNREAD_ANSWER_BYTES = 256 * 1024;

/** A whole packet, or a four-byte acknowledgement as an integer. */
type Answer = Buffer | number;

export interface MessageWriter {
  /** Returns false, having written nothing, when the packet would be larger than the peer accepts. */
  write(
    publication: Publication,
    firstByte: number,
    packetId: number,
    identifiers: readonly number[] | undefined,
  ): boolean;
}

/** Sees, and may change, each message that passes a connection to another broker. */
export interface Gate extends MessageWriter {
  /** False has the message acknowledged and not routed. One that must wait is shown again. */
  admit(publication: Publication): boolean;
}

/** The sending side of a connection, in the form that its client asked for. */
export class Link implements CommitWaiter {
  readonly version: Version;
  readonly outbox: Outbox;
  messages: MessageWriter;
  gate: Gate | undefined;
  /** QoS 1 and 2 messages that may be unacknowledged at once. */
  window: number;
  messagesIn = 0;
  messagesOut = 0;
  private readonly maxPacketBytes: number;
  private readonly commits: Commits;
  /** Answers that wait for a commit, or behind one that does, oldest first. */
  private held: { readonly ticket: number; readonly answers: Answer[] }[] | undefined;
  private heldCount = 0;
  private unreadAnswerBytes = 0;

  constructor(
    outbox: Outbox,
    { version, properties }: Pick<Connect, 'version' | 'properties'>,
    listener: ListenerSettings,
    runtime: Runtime,
  ) {
    this.version = version;
    this.outbox = outbox;
    this.commits = runtime.commits;
    this.window = Math.min(listener.max_inflight, properties.receiveMaximum ?? 65_535);
    this.maxPacketBytes = Math.min(properties.maximumPacketSize ?? MAX_PACKET_BYTES, MAX_PACKET_BYTES);
    const aliases = runtime.settings.send_topic_aliases ? (properties.topicAliasMaximum ?? 0) : 0;
    const prefixBytes = Buffer.byteLength(listener.mount_point);
    const maxAliases = Math.min(aliases, MAX_SENT_ALIASES);
    this.messages = new PublishEncoder(outbox, version, this.maxPacketBytes, prefixBytes, maxAliases);
  }

  /** Comes before the first message. The gate passes messages on to what `messages` was until now. */
  guard(gate: Gate): void {
    this.gate = gate;
    this.messages = gate;
  }

  /** The commit after which every answer so far has left, or 0. */
  get lastHeldTicket(): number {
    return this.held?.at(-1)?.ticket ?? 0;
  }

  get holdsTooMany(): boolean {
    return this.heldCount >= MAX_HELD_ANSWERS;
  }

  /** Whether the client keeps asking without reading the answers. */
  get isIgnored(): boolean {
    return this.unreadAnswerBytes >= MAX_UNREAD_ANSWER_BYTES;
  }

  drained(): void {
    if (!this.outbox.isCongested) this.unreadAnswerBytes = 0;
  }

  encode(packet: ControlPacket): Buffer {
    const bytes = encodePacket(packet, this.version);
    if (bytes.length <= this.maxPacketBytes) return bytes;
    throw new ProtocolError(Reason.packetTooLarge, "our answer is over the client's Maximum Packet Size");
  }

  /** Sends at once, ahead of any answer that waits. */
  send(answer: Answer): void {
    const { outbox } = this;
    if (outbox.isCongested) this.unreadAnswerBytes += typeof answer === 'number' ? 4 : answer.length;
    if (typeof answer === 'number') {
      const at = outbox.reserve(4);
      outbox.block.view.setInt32(at, answer);
    } else {
      outbox.write(answer);
    }
  }

  /** Sends once the ticket is safe and all earlier answers have left. */
  answer(answer: Answer, ticket: number): void {
    if (this.held === undefined && !this.commits.isPending(ticket)) {
      this.send(answer);
      return;
    }
    this.heldCount++;
    this.held ??= [];
    const last = this.held.at(-1);
    if (last !== undefined && ticket <= last.ticket) {
      last.answers.push(answer);
    } else {
      this.held.push({ ticket, answers: [answer] });
      this.commits.wait(this);
    }
  }

  acknowledge(type: AckType, packetId: number, reason: number, ticket: number): void {
    const isPlain = reason === Reason.success || this.version < 5;
    this.answer(isPlain ? plainAck(type, packetId) : this.encode({ type, packetId, reason }), ticket);
  }

  committed(): void {
    const held = this.held ?? [];
    while (held[0] !== undefined && !this.commits.isPending(held[0].ticket)) {
      for (const answer of held[0].answers) this.send(answer);
      this.heldCount -= held[0].answers.length;
      held.shift();
    }
    if (held.length > 0) this.commits.wait(this);
    else this.held = undefined;
  }

  close(): void {
    this.held = undefined;
    this.commits.forget(this);
  }
}
