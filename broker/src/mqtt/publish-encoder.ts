import { type Bytes, copyBytes, varintSize, writeVarint } from './bytes.js';
import { MAX_REMAINING_LENGTH, PacketType, type Version } from './packet.js';
import { PROPERTIES } from './properties.js';
import { ALIAS_PROPERTY_BYTES, type PublishFrame, wireForm } from './publish-frame.js';

/** The largest packet that the protocol can express. */
export const MAX_PACKET_BYTES = 5 + MAX_REMAINING_LENGTH;

/** Where encoded packets go. */
export interface ByteSink {
  /** Makes room for `size` bytes in `block`, and returns their offset. */
  reserve(size: number): number;
  readonly block: Bytes;
  /** Appends bytes that stay as they are until they have been sent. */
  forward(source: Bytes, start: number, end: number): void;
}

/** Larger payloads are forwarded by reference, so their source must never be overwritten. */
export const INLINE_PAYLOAD_BYTES = 4096;

export function publishFirstByte(qos: number, retain: boolean, dup: boolean): number {
  return (PacketType.publish << 4) | (dup ? 8 : 0) | (qos << 1) | (retain ? 1 : 0);
}

function identifiersLength(identifiers: readonly number[]): number {
  let length = 0;
  for (const identifier of identifiers) length += 1 + varintSize(identifier);
  return length;
}

/** Writes messages in the form that one peer needs. */
export class PublishEncoder {
  private readonly sink: ByteSink;
  private readonly version: Version;
  private readonly maxPacketBytes: number;
  private readonly prefixBytes: number;
  private readonly maxAliases: number;
  private aliases: Map<string, number> | undefined;

  /** `prefixBytes` are cut from the start of each topic. The first `maxAliases` topics get an alias. */
  constructor(
    sink: ByteSink,
    version: Version,
    maxPacketBytes: number,
    prefixBytes: number,
    maxAliases: number,
  ) {
    this.sink = sink;
    this.version = version;
    this.maxPacketBytes = maxPacketBytes;
    this.prefixBytes = prefixBytes;
    this.maxAliases = maxAliases;
  }

  /** Returns false, having written nothing, when the packet would be larger than the peer accepts. */
  write(
    frame: PublishFrame,
    firstByte: number,
    packetId: number,
    identifiers: readonly number[] | undefined,
  ): boolean {
    const isSamePacket =
      frame.wireForm === wireForm(firstByte, this.version) &&
      identifiers === undefined &&
      (this.prefixBytes | this.maxAliases) === 0;
    if (isSamePacket) {
      if (frame.end - frame.start > this.maxPacketBytes) return false;
      if (packetId !== 0) frame.claimAs(packetId);
      this.sink.forward(frame.source, frame.start, frame.end);
      return true;
    }
    if (this.maxAliases > 0 && this.writeAliased(frame, firstByte, packetId, identifiers)) return true;
    return this.encode(frame, firstByte, packetId, identifiers, frame.topicStart + this.prefixBytes, 0);
  }

  private writeAliased(
    frame: PublishFrame,
    firstByte: number,
    packetId: number,
    identifiers: readonly number[] | undefined,
  ): boolean {
    this.aliases ??= new Map();
    const known = this.aliases.get(frame.topic);
    if (known !== undefined)
      return this.encode(frame, firstByte, packetId, identifiers, frame.topicEnd, known);
    const alias = this.aliases.size + 1;
    const topicStart = frame.topicStart + this.prefixBytes;
    if (alias > this.maxAliases || !this.encode(frame, firstByte, packetId, identifiers, topicStart, alias)) {
      return false;
    }
    this.aliases.set(frame.topic, alias);
    return true;
  }

  private encode(
    frame: PublishFrame,
    firstByte: number,
    packetId: number,
    identifiers: readonly number[] | undefined,
    topicStart: number,
    alias: number,
  ): boolean {
    const { sink } = this;
    const { payloadLength } = frame;
    const topicLength = frame.topicEnd - topicStart;
    let remaining = 2 + topicLength + (packetId === 0 ? 0 : 2) + payloadLength;
    let propertiesLength = 0;
    if (this.version === 5) {
      propertiesLength = frame.propertiesLength + (alias === 0 ? 0 : ALIAS_PROPERTY_BYTES);
      if (identifiers !== undefined) propertiesLength += identifiersLength(identifiers);
      remaining += varintSize(propertiesLength) + propertiesLength;
    }
    const size = 1 + varintSize(remaining) + remaining;
    if (size > this.maxPacketBytes) return false;

    const isInline = payloadLength <= INLINE_PAYLOAD_BYTES;
    let at = sink.reserve(isInline ? size : size - payloadLength);
    const { block } = sink;
    block.view.setUint8(at, firstByte);
    at = writeVarint(block.view, at + 1, remaining);
    block.view.setUint16(at, topicLength);
    at = copyBytes(frame.topicSource, topicStart, frame.topicEnd, block, at + 2);
    if (packetId !== 0) {
      block.view.setUint16(at, packetId);
      at += 2;
    }
    if (this.version === 5) at = writeVarint(block.view, at, propertiesLength);
    if (propertiesLength > 0)
      at = frame.copyProperties(block, writeOwnProperties(block, at, identifiers, alias));
    if (isInline) copyBytes(frame.source, frame.payloadStart, frame.end, block, at);
    else sink.forward(frame.source, frame.payloadStart, frame.end);
    return true;
  }
}

/** Writes the properties that differ from one receiver to the next. */
function writeOwnProperties(
  { view }: Bytes,
  start: number,
  identifiers: readonly number[] | undefined,
  alias: number,
): number {
  let at = start;
  if (alias !== 0) {
    view.setUint8(at, PROPERTIES.topicAlias.id);
    view.setUint16(at + 1, alias);
    at += ALIAS_PROPERTY_BYTES;
  }
  if (identifiers === undefined) return at;
  for (const identifier of identifiers) {
    view.setUint8(at, PROPERTIES.subscriptionIdentifiers.id);
    at = writeVarint(view, at + 1, identifier);
  }
  return at;
}
