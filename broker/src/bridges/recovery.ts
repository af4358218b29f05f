import { plainAck } from '../mqtt/encode.js';
import { type Ack, MAX_PACKET_ID, PacketType } from '../mqtt/packet.js';
import { publishFirstByte } from '../mqtt/publish-encoder.js';
import { Reason } from '../mqtt/reason.js';
import type { Delivery } from '../session/delivery/delivery.js';
import { firstAckFor } from '../session/delivery/window.js';
import { Stage } from '../session/journal.js';
import { Publication } from '../session/message.js';
import type { BridgeContext } from './context.js';
import type { Ending, Uplink } from './uplink.js';

const ANSWER_TIMEOUT_MS = 10_000;
/** A message is put on trial after this many connections in a row have ended on it, and dropped after as many failed trials. */
const CLOSES_BEFORE_TRIAL = 2;
const TRIALS = 3;

/** Reasons for a close that can lie in a message, as opposed to the state of the remote. */
const BLAMING_REASONS: readonly number[] = [
  Reason.unspecifiedError,
  Reason.malformedPacket,
  Reason.protocolError,
  Reason.implementationSpecificError,
  Reason.notAuthorized,
  Reason.topicNameInvalid,
  Reason.packetTooLarge,
  Reason.payloadFormatInvalid,
  Reason.retainNotSupported,
  Reason.qosNotSupported,
];

const opened = new Publication();

/** Decides how each connection starts to send, given how the earlier ones ended. */
export class Recovery {
  private readonly bridge: BridgeContext;
  private suspect: Delivery | undefined;
  private closes = 0;
  private failedTrials = 0;
  private isOnTrial = false;

  constructor(bridge: BridgeContext) {
    this.bridge = bridge;
  }

  /** `isNew` says that we have no record of an earlier connection. */
  async start(uplink: Uplink, isNew: boolean): Promise<void> {
    const { session, outbound } = this.bridge;
    const { suspect } = this;
    const { sessionPresent } = uplink.accepted.connack;
    if (!sessionPresent) this.startOver(uplink);
    const hasForgotten = isNew && sessionPresent && session.mailbox.backlog.window.size === 0;
    if (hasForgotten && uplink.crossing.maxQos === 2 && outbound.rules.some(({ qos }) => qos === 2)) {
      await releaseEveryPacketId(uplink);
    }
    const isDue =
      suspect?.isRetired === false && suspect.stage === Stage.published && this.closes >= CLOSES_BEFORE_TRIAL;
    uplink.startSending(isDue ? await this.tryAlone(uplink, suspect) : undefined);
  }

  /** Returns whether the queue has moved on since the ending before. */
  ended({ remoteReason, unanswered }: Ending): boolean {
    const { suspect, isOnTrial } = this;
    const isBlamed = remoteReason !== undefined && BLAMING_REASONS.includes(remoteReason);
    this.isOnTrial = false;
    if (isOnTrial && suspect !== undefined) {
      if (isBlamed && ++this.failedTrials >= TRIALS) this.drop(suspect);
    } else if (unanswered !== undefined && unanswered !== suspect) {
      this.suspect = unanswered;
      this.closes = 1;
      this.failedTrials = 0;
    } else if (unanswered !== undefined) {
      this.closes++;
    }
    const hasMoved = suspect?.isRetired === true;
    if (this.suspect?.isRetired) this.suspect = undefined;
    return hasMoved;
  }

  /** The remote has no session of ours, and so remembers no half-finished QoS 2 exchange. */
  private startOver({ peerId }: Uplink): void {
    const { session } = this.bridge;
    const { backlog } = session.mailbox;
    // It will use these ids again for other messages, which would pass for repeats.
    for (const packetId of session.receipts ?? []) session.removeReceipt(packetId);
    if (peerId !== undefined) return;
    // Unlike ours, many brokers hold a message back until PUBREL, and have lost it with the session.
    for (const delivery of backlog.window.deliveries()) {
      if (delivery.stage !== Stage.released) continue;
      delivery.stage = Stage.published;
      backlog.save(delivery);
    }
  }

  /**
   * Some brokers refuse a message by closing the connection, and would do so for ever. To tell that from
   * a bad network, the message goes alone over a link that has just answered a ping.
   */
  private async tryAlone(
    uplink: Uplink,
    { message, qos, retain, packetId }: Delivery,
  ): Promise<Ack | undefined> {
    uplink.send({ type: PacketType.pingreq });
    await uplink.answer(PacketType.pingresp);
    const firstByte = publishFirstByte(qos, retain, true);
    const publication = opened.open(message);
    const isSendable =
      !uplink.isClosed && uplink.crossing.maxQos > 0 && this.bridge.outbound.ruleFor(publication);
    if (!isSendable || !uplink.crossing.write(publication, firstByte, packetId)) return undefined;
    this.isOnTrial = true;
    const awaited = firstAckFor(Math.min(qos, uplink.crossing.maxQos));
    const answer = await uplink.answer(awaited, packetId, ANSWER_TIMEOUT_MS);
    this.isOnTrial = false;
    this.failedTrials = 0;
    return answer as Ack | undefined;
  }

  private drop(delivery: Delivery): void {
    const { name, log, session, services } = this.bridge;
    if (delivery.isRetired) return;
    const { topic, payloadLength } = delivery.message;
    log.error(
      { bridge: name, topic, payloadBytes: payloadLength },
      'dropped a message: the remote broker closes the connection whenever it is sent',
    );
    services.runtime.losses.dropped('bridge_refused', session.principal);
    session.mailbox.backlog.retire(delivery);
  }
}

/**
 * The remote kept a session that we have lost, as after a restart without storage. It may still hold QoS 2
 * packet ids of ours, and would take a new message with one of them for a repeat.
 */
async function releaseEveryPacketId(uplink: Uplink): Promise<void> {
  for (let packetId = 1; packetId <= MAX_PACKET_ID; packetId++)
    uplink.link.send(plainAck(PacketType.pubrel, packetId));
  await uplink.answer(PacketType.pubcomp, MAX_PACKET_ID, 6 * ANSWER_TIMEOUT_MS);
}
