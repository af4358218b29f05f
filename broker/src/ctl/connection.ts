import { describeReason } from '../dialing/reasons.js';
import { varintSize } from '../mqtt/bytes.js';
import { type Ack, type FilterAck, MAX_PACKET_ID, PacketType } from '../mqtt/packet.js';
import { encodeProperties, NO_PROPERTIES, type Properties } from '../mqtt/properties.js';
import { MAX_PACKET_BYTES, publishFirstByte } from '../mqtt/publish-encoder.js';
import type { PublishFrame } from '../mqtt/publish-frame.js';
import { isFailure, Reason } from '../mqtt/reason.js';
import { Writer } from '../mqtt/writer.js';
import { Exit, Failure } from './failure.js';
import type { Wire } from './wire.js';

export interface Outgoing {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: number;
  readonly retain: boolean;
  readonly properties?: Properties;
}

function refusal(what: string, reason: number): Failure {
  const code = reason === Reason.notAuthorized ? 'notAuthorized' : undefined;
  return new Failure(Exit.refused, `the broker refused ${what}: ${describeReason(reason)}`, code);
}

/** A logged-in connection, on which every command of mercurioctl runs. */
export class Connection {
  readonly wire: Wire;
  /** What the broker's CONNACK announced. */
  readonly broker: Properties;
  private lastPacketId = 0;
  private lastPing: Promise<unknown> = Promise.resolve();

  constructor(wire: Wire, broker: Properties, keepAliveSeconds: number) {
    this.wire = wire;
    this.broker = broker;
    wire.onOther = (packet): void => {
      if (packet.type === PacketType.pubrel) wire.send({ ...packet, type: PacketType.pubcomp });
    };
    // A failure also rejects `wire.lost`, where it is reported.
    if (keepAliveSeconds > 0) setInterval(() => this.ping().catch(() => {}), keepAliveSeconds * 750);
  }

  /** Resolves when the broker has read all that was sent before. */
  ping(): Promise<unknown> {
    // Their answers carry no id, so pings take turns.
    this.lastPing = this.lastPing.then(() =>
      this.wire.request({ type: PacketType.pingreq }, PacketType.pingresp),
    );
    return this.lastPing;
  }

  /** Resolves once the broker has acknowledged it; at QoS 0, at once. */
  async publish({ topic, payload, qos, retain, properties = NO_PROPERTIES }: Outgoing): Promise<void> {
    const { wire, broker } = this;
    if (qos > (broker.maximumQoS ?? 2)) throw refusal('the message', Reason.qosNotSupported);
    if (retain && broker.retainAvailable === 0) throw refusal('the message', Reason.retainNotSupported);
    const packetId = qos === 0 ? 0 : this.nextPacketId();
    const body = new Writer().text(topic);
    if (qos > 0) body.uint16(packetId);
    const head = body.section(encodeProperties(properties)).finish();
    const remaining = head.length + payload.length;
    if (1 + varintSize(remaining) + remaining > (broker.maximumPacketSize ?? MAX_PACKET_BYTES)) {
      throw refusal('the message', Reason.packetTooLarge);
    }
    const packet = new Writer()
      .uint8(publishFirstByte(qos, retain, false))
      .varint(remaining)
      .raw(head)
      .raw(payload)
      .finish();
    if (qos === 0) return wire.send(packet);
    const { reason } = (await wire.request(
      packet,
      qos === 1 ? PacketType.puback : PacketType.pubrec,
      packetId,
    )) as Ack;
    if (isFailure(reason)) throw refusal('the message', reason);
    if (qos === 2)
      await wire.request({ type: PacketType.pubrel, packetId, reason: 0 }, PacketType.pubcomp, packetId);
  }

  /** Each message is acknowledged after `onMessage` has had it. */
  async subscribe(
    filters: readonly string[],
    qos: number,
    onMessage: (message: PublishFrame) => void,
    wanted: 'all' | 'live' = 'all',
  ): Promise<void> {
    const { wire } = this;
    wire.onMessage = (message): void => {
      onMessage(message);
      const type = message.qos === 1 ? PacketType.puback : PacketType.pubrec;
      if (message.qos > 0) wire.send({ type, packetId: message.packetId, reason: Reason.success });
    };
    const packetId = this.nextPacketId();
    const requests = filters.map((filter) => ({
      filter,
      qos,
      noLocal: false,
      retainAsPublished: false,
      retainHandling: wanted === 'all' ? 0 : 2,
    }));
    const packet = { type: PacketType.subscribe, packetId, requests, properties: NO_PROPERTIES };
    const { reasons } = (await wire.request(packet, PacketType.suback, packetId)) as FilterAck;
    for (const [index, reason] of reasons.entries()) {
      if (isFailure(reason)) throw refusal(`the subscription to ${JSON.stringify(filters[index])}`, reason);
    }
  }

  async unsubscribe(filter: string): Promise<void> {
    const packetId = this.nextPacketId();
    const packet = { type: PacketType.unsubscribe, packetId, filters: [filter], properties: NO_PROPERTIES };
    await this.wire.request(packet, PacketType.unsuback, packetId);
  }

  close(): Promise<void> {
    this.wire.send({ type: PacketType.disconnect, reason: Reason.success, properties: NO_PROPERTIES });
    return this.wire.end();
  }

  private nextPacketId(): number {
    this.lastPacketId = (this.lastPacketId % MAX_PACKET_ID) + 1;
    return this.lastPacketId;
  }
}
