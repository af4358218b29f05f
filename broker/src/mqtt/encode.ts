import {
  type AckType,
  type Connect,
  type ControlPacket,
  firstByteOf,
  PacketType,
  type SubscriptionOptions,
  type Version,
} from './packet.js';
import { encodeProperties, NO_PROPERTIES, type Properties } from './properties.js';
import { isFailure, Reason } from './reason.js';
import { Writer } from './writer.js';

function writeProperties(body: Writer, version: Version, properties: Properties): void {
  if (version === 5) body.section(encodeProperties(properties));
}

function writeConnect(body: Writer, connect: Connect): void {
  const { version, will, username, password } = connect;
  const flags =
    (connect.cleanStart ? 0x02 : 0) |
    (will === undefined ? 0 : 0x04 | (will.qos << 3) | (will.retain ? 0x20 : 0)) |
    (password === undefined ? 0 : 0x40) |
    (username === undefined ? 0 : 0x80);
  body.text(version === 3 ? 'MQIsdp' : 'MQTT').uint8(connect.bridge ? version | 0x80 : version);
  body.uint8(flags).uint16(connect.keepAliveSeconds);
  writeProperties(body, version, connect.properties);
  body.text(connect.clientId);
  if (will !== undefined) {
    writeProperties(body, version, will.properties);
    body.text(will.topic).binary(will.payload);
  }
  if (username !== undefined) body.text(username);
  if (password !== undefined) body.binary(password);
}

function optionsByte(options: SubscriptionOptions, version: Version): number {
  const { qos, noLocal, retainAsPublished, retainHandling } = options;
  return version < 5 ? qos : qos | (noLocal ? 4 : 0) | (retainAsPublished ? 8 : 0) | (retainHandling << 4);
}

function writeBody(body: Writer, packet: ControlPacket, version: Version): void {
  if ('packetId' in packet) body.uint16(packet.packetId);
  switch (packet.type) {
    case PacketType.connect:
      writeConnect(body, packet);
      break;
    case PacketType.connack:
      body.uint8(packet.sessionPresent && version > 3 ? 1 : 0).uint8(packet.code);
      writeProperties(body, version, packet.properties);
      break;
    case PacketType.subscribe:
      writeProperties(body, version, packet.properties);
      for (const request of packet.requests) body.text(request.filter).uint8(optionsByte(request, version));
      break;
    case PacketType.unsubscribe:
      writeProperties(body, version, NO_PROPERTIES);
      for (const filter of packet.filters) body.text(filter);
      break;
    case PacketType.suback:
    case PacketType.unsuback:
      if (version < 5 && packet.type === PacketType.unsuback) break;
      writeProperties(body, version, NO_PROPERTIES);
      for (const reason of packet.reasons) {
        body.uint8(version < 5 && isFailure(reason) ? Reason.unspecifiedError : reason);
      }
      break;
    case PacketType.disconnect:
    case PacketType.auth: {
      if (version < 5) break;
      const properties = encodeProperties(packet.properties);
      body.uint8(packet.reason);
      if (properties.length > 0) body.section(properties);
      break;
    }
    default:
      if (version === 5 && 'reason' in packet && packet.reason !== Reason.success) body.uint8(packet.reason);
  }
}

export function encodePacket(packet: ControlPacket, version: Version): Buffer {
  const body = new Writer();
  writeBody(body, packet, version);
  return new Writer().uint8(firstByteOf(packet.type)).section(body.finish()).finish();
}

/** An acknowledgement without a reason code is four bytes: these, as one big-endian integer. */
export function plainAck(type: AckType, packetId: number): number {
  return (firstByteOf(type) << 24) | (2 << 16) | packetId;
}

/** The type of the four-byte acknowledgement `word`, or undefined when it is anything else. */
export function plainAckType(word: number): AckType | undefined {
  const type = (word >>> 28) as AckType;
  const packetId = word & 0xffff;
  const isAck = type >= PacketType.puback && type <= PacketType.pubcomp;
  return isAck && packetId !== 0 && word === plainAck(type, packetId) ? type : undefined;
}
