import type { Bytes } from './bytes.js';
import {
  type Ack,
  type AckType,
  type Connack,
  type Connect,
  type ControlPacket,
  type FilterAck,
  firstByteOf,
  type Notice,
  PacketType,
  type SubscriptionRequest,
  type Version,
  type WillFields,
} from './packet.js';
import { NO_PROPERTIES, type Properties, readProperties, WILL_PLACE } from './properties.js';
import { Reader } from './reader.js';
import { DISCONNECT_REASONS, malformed, ProtocolError, Reason, violation } from './reason.js';

const BRIDGE_BIT = 0x80;
const DUP_FLAG = 0x08;

const PUBLISH_REASONS = [0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99];
const RELEASE_REASONS = [0x00, 0x92];
const AUTH_REASONS = [0x00, 0x18, 0x19];

function propertiesOf(reader: Reader, version: Version, place: number): Properties {
  return version === 5 ? readProperties(reader, place) : NO_PROPERTIES;
}

/** Whether a CONNECT body, of which only the start may have come, shows MQTT 5. */
export function announcesVersion5({ buffer }: Bytes, bodyStart: number, arrivedEnd: number): boolean {
  return buffer.toString('latin1', bodyStart, Math.min(bodyStart + 7, arrivedEnd)) === '\0\x04MQTT\x05';
}

function readProtocol(reader: Reader): { version: Version; bridge: boolean } {
  const name = reader.text();
  if (name !== 'MQTT' && name !== 'MQIsdp') throw malformed('the protocol name is not MQTT');
  const level = reader.uint8();
  const version = level & ~BRIDGE_BIT;
  if (name === 'MQIsdp' ? version !== 3 : version !== 4 && level !== 5) {
    throw new ProtocolError(Reason.unsupportedProtocolVersion, `protocol level ${level} is not supported`);
  }
  return { version: version as Version, bridge: level !== version };
}

function readWill(reader: Reader, version: Version, flags: number): WillFields | undefined {
  const qos = (flags >> 3) & 3;
  const retain = (flags & 0x20) !== 0;
  if ((flags & 0x04) === 0) {
    if (version > 3 && (qos !== 0 || retain)) throw malformed('will flags are set without a will');
    return undefined;
  }
  if (qos === 3) throw malformed('the will has QoS 3');
  const properties = propertiesOf(reader, version, WILL_PLACE);
  return { properties, topic: reader.text(), payload: reader.binary(), qos, retain };
}

function readConnect(reader: Reader): Connect {
  const { version, bridge } = readProtocol(reader);
  const flags = reader.uint8();
  if (version > 3 && (flags & 0x01) !== 0) throw malformed('the reserved CONNECT flag is set');
  if (version < 5 && (flags & 0xc0) === 0x40) throw malformed('there is a password but no user name');
  const keepAliveSeconds = reader.uint16();
  const properties = propertiesOf(reader, version, PacketType.connect);
  if (properties.authenticationData !== undefined && properties.authenticationMethod === undefined) {
    throw violation('there is authentication data but no method');
  }
  const clientId = reader.text();
  const will = readWill(reader, version, flags);
  // In MQTT 3.1 the packet's length overrules these two flags.
  const has = (flag: number): boolean => (flags & flag) !== 0 && !(version === 3 && reader.atEnd);
  const username = has(0x80) ? reader.text() : undefined;
  const password = has(0x40) ? reader.binary() : undefined;
  const cleanStart = (flags & 0x02) !== 0;
  const type = PacketType.connect;
  return {
    type,
    version,
    bridge,
    cleanStart,
    keepAliveSeconds,
    clientId,
    will,
    username,
    password,
    properties,
  };
}

function readConnack(reader: Reader, version: Version): Connack {
  const sessionPresent = (reader.uint8() & 1) === 1;
  const code = reader.uint8();
  // A server without MQTT 5 refuses it in the old form.
  const properties = reader.atEnd ? NO_PROPERTIES : propertiesOf(reader, version, PacketType.connack);
  return { type: PacketType.connack, sessionPresent, code, properties };
}

function readReason(reader: Reader, version: Version, allowed: readonly number[]): number {
  const reason = version < 5 || reader.atEnd ? Reason.success : reader.uint8();
  if (!allowed.includes(reason))
    throw violation(`reason code 0x${reason.toString(16)} does not fit the packet`);
  return reason;
}

function readAck(reader: Reader, version: Version, type: AckType): Ack {
  const packetId = reader.packetId();
  const reason = readReason(reader, version, type <= PacketType.pubrec ? PUBLISH_REASONS : RELEASE_REASONS);
  if (!reader.atEnd) propertiesOf(reader, version, type);
  return { type, packetId, reason };
}

function readNotice(reader: Reader, version: Version, type: Notice['type']): Notice {
  if (type === PacketType.auth && version < 5) throw malformed('AUTH needs MQTT 5');
  const reason = readReason(reader, version, type === PacketType.auth ? AUTH_REASONS : DISCONNECT_REASONS);
  return { type, reason, properties: reader.atEnd ? NO_PROPERTIES : propertiesOf(reader, version, type) };
}

function readRequest(reader: Reader, version: Version): SubscriptionRequest {
  const filter = reader.text();
  const options = reader.uint8();
  if ((options & (version === 5 ? 0xc0 : 0xfc)) !== 0)
    throw malformed('reserved subscription options are set');
  const qos = options & 3;
  const retainHandling = options >> 4;
  if (qos === 3 || retainHandling === 3) throw violation('a subscription has QoS 3 or retain handling 3');
  return {
    filter,
    qos,
    noLocal: (options & 4) !== 0,
    retainAsPublished: (options & 8) !== 0,
    retainHandling,
  };
}

function readList<Item>(reader: Reader, readItem: () => Item): Item[] {
  if (reader.atEnd) throw violation('the packet lists no topic filter');
  const items: Item[] = [];
  while (!reader.atEnd) items.push(readItem());
  return items;
}

function readFilterAck(reader: Reader, version: Version, type: FilterAck['type']): FilterAck {
  const packetId = reader.packetId();
  propertiesOf(reader, version, type);
  const listsReasons = version === 5 || type === PacketType.suback;
  return { type, packetId, reasons: listsReasons ? readList(reader, () => reader.uint8()) : [] };
}

function readBody(reader: Reader, version: Version, type: number): ControlPacket {
  switch (type) {
    case PacketType.connect:
      return readConnect(reader);
    case PacketType.connack:
      return readConnack(reader, version);
    case PacketType.puback:
    case PacketType.pubrec:
    case PacketType.pubrel:
    case PacketType.pubcomp:
      return readAck(reader, version, type);
    case PacketType.subscribe: {
      const packetId = reader.packetId();
      const properties = propertiesOf(reader, version, type);
      return { type, packetId, properties, requests: readList(reader, () => readRequest(reader, version)) };
    }
    case PacketType.unsubscribe: {
      const packetId = reader.packetId();
      propertiesOf(reader, version, type);
      return { type, packetId, filters: readList(reader, () => reader.text()) };
    }
    case PacketType.suback:
    case PacketType.unsuback:
      return readFilterAck(reader, version, type);
    case PacketType.pingreq:
    case PacketType.pingresp:
      return { type };
    case PacketType.disconnect:
    case PacketType.auth:
      return readNotice(reader, version, type);
    default:
      throw malformed(`packet type ${type} is reserved`);
  }
}

/** Decodes one whole packet other than PUBLISH. A CONNECT gives its own version. */
export function decodePacket(
  bytes: Bytes,
  start: number,
  bodyStart: number,
  end: number,
  version: Version,
): ControlPacket {
  const firstByte = bytes.view.getUint8(start);
  const type = firstByte >> 4;
  // MQTT 3.1 sets DUP on any packet that it repeats.
  if ((version === 3 ? firstByte & ~DUP_FLAG : firstByte) !== firstByteOf(type)) {
    throw malformed('reserved flags of the fixed header are wrong');
  }
  const reader = new Reader(bytes, bodyStart, end);
  const packet = readBody(reader, version, type);
  reader.expectEnd();
  return packet;
}
