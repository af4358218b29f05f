import { Bytes, copyBytes, varintSize } from './bytes.js';
import { PacketType, type Version } from './packet.js';
import { decodeProperties, PROPERTIES, type Properties, skipProperty } from './properties.js';
import { Reader } from './reader.js';
import { malformed } from './reason.js';

export const ALIAS_PROPERTY_BYTES = 3;
/** Stands for an offset or a wire form that a frame does not have. */
export const NONE = -1;

const NO_BYTES = Bytes.allocate(0);

/** What two PUBLISH packets of one message must share to be the same bytes. */
export function wireForm(firstByte: number, version: Version): number {
  return version === 5 ? firstByte | 0x100 : firstByte;
}

/** A PUBLISH as offsets into the bytes that hold it. One frame is reused for packet after packet. */
export class PublishFrame {
  source = NO_BYTES;
  /** `source` from `start` to `end` is a whole packet of this form, fit to forward as it is. */
  wireForm = NONE;
  start = 0;
  /** Differs from `source` when an alias or a mount point supplied the topic. */
  topicSource = NO_BYTES;
  topicStart = 0;
  topicEnd = 0;
  propertiesStart = 0;
  payloadStart = 0;
  end = 0;
  qos = 0;
  retain = false;
  packetId = 0;
  /** Where the Topic Alias property starts. It belongs to one connection, so it is never copied on. */
  aliasAt = NONE;
  /** Where the value of Message Expiry Interval is. */
  expiryAt = NONE;
  hasSubscriptionIdentifiers = false;
  private decodedTopic: string | undefined;
  private readonly reader = new Reader(NO_BYTES, 0, 0);

  /** Checks all but the topic's characters, which `checkTopicBytes` does once for a topic. */
  parse(source: Bytes, start: number, bodyStart: number, end: number, version: Version): void {
    const firstByte = source.view.getUint8(start);
    const qos = (firstByte >> 1) & 3;
    if (qos === 3) throw malformed('the message has QoS 3');
    if (qos === 0 && (firstByte & 0x08) !== 0 && version > 3) throw malformed('a QoS 0 message has DUP set');
    const { reader } = this;
    reader.bytes = source;
    reader.offset = bodyStart;
    reader.end = end;
    this.setTopic(source, reader.skip(reader.uint16()), reader.offset);
    this.qos = qos;
    this.retain = (firstByte & 1) === 1;
    this.packetId = qos === 0 ? 0 : reader.packetId();
    this.setContent(source, reader.skip(version === 5 ? reader.varint() : 0), reader.offset, end);
    this.start = start;
    const isShortest = bodyStart - start === 1 + varintSize(end - bodyStart);
    if (isShortest && this.aliasAt === NONE) this.wireForm = wireForm(firstByte, version);
  }

  /** Rewrites the packet id where it lies. The packet is then one receiver's, and others get copies. */
  claimAs(packetId: number): void {
    this.source.view.setUint16(this.topicEnd, packetId);
    this.wireForm = NONE;
  }

  setTopic(source: Bytes, start: number, end: number): void {
    this.topicSource = source;
    this.topicStart = start;
    this.topicEnd = end;
    this.decodedTopic = undefined;
    this.wireForm = NONE;
  }

  /** Points at properties, which it checks, and the payload that follows them. */
  setContent(source: Bytes, propertiesStart: number, payloadStart: number, end: number): void {
    this.source = source;
    this.propertiesStart = propertiesStart;
    this.payloadStart = payloadStart;
    this.end = end;
    this.aliasAt = NONE;
    this.expiryAt = NONE;
    this.hasSubscriptionIdentifiers = false;
    if (propertiesStart < payloadStart) this.scanProperties();
  }

  private scanProperties(): void {
    const { reader } = this;
    reader.bytes = this.source;
    reader.offset = this.propertiesStart;
    reader.end = this.payloadStart;
    for (let seen = 0; !reader.atEnd; ) {
      const at = reader.offset;
      const { id, seenBit } = skipProperty(reader, PacketType.publish, seen);
      seen |= seenBit;
      if (id === PROPERTIES.topicAlias.id) this.aliasAt = at;
      else if (id === PROPERTIES.messageExpiryInterval.id) this.expiryAt = at + 1;
      else if (id === PROPERTIES.subscriptionIdentifiers.id) this.hasSubscriptionIdentifiers = true;
    }
  }

  get topic(): string {
    this.decodedTopic ??= this.topicSource.buffer.toString('utf8', this.topicStart, this.topicEnd);
    return this.decodedTopic;
  }

  get topicLength(): number {
    return this.topicEnd - this.topicStart;
  }

  get payloadLength(): number {
    return this.end - this.payloadStart;
  }

  /** A view of the source: copy it to keep it. */
  get payload(): Buffer {
    return this.source.buffer.subarray(this.payloadStart, this.end);
  }

  /** The length of the properties that are passed on. */
  get propertiesLength(): number {
    return this.payloadStart - this.propertiesStart - (this.aliasAt === NONE ? 0 : ALIAS_PROPERTY_BYTES);
  }

  get topicAlias(): number | undefined {
    return this.aliasAt === NONE ? undefined : this.source.view.getUint16(this.aliasAt + 1);
  }

  get expirySeconds(): number | undefined {
    return this.expiryAt === NONE ? undefined : this.source.view.getUint32(this.expiryAt);
  }

  decodeProperties(): Properties {
    return decodeProperties(
      new Reader(this.source, this.propertiesStart, this.payloadStart),
      PacketType.publish,
    );
  }

  /** Copies the properties that are passed on, and returns the offset after them. */
  copyProperties(to: Bytes, at: number): number {
    const { source, aliasAt } = this;
    if (aliasAt === NONE) return copyBytes(source, this.propertiesStart, this.payloadStart, to, at);
    const middle = copyBytes(source, this.propertiesStart, aliasAt, to, at);
    return copyBytes(source, aliasAt + ALIAS_PROPERTY_BYTES, this.payloadStart, to, middle);
  }
}
