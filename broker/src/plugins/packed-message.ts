import { Bytes } from '../mqtt/bytes.js';
import { PacketType } from '../mqtt/packet.js';
import { decodeProperties, encodeProperties, NO_PROPERTIES, type Properties } from '../mqtt/properties.js';
import { Reader } from '../mqtt/reader.js';
import { isValidTopic, MAX_TOPIC_BYTES } from '../mqtt/topic.js';
import type { Principal } from '../session/access.js';
import { type Message, Publication } from '../session/message.js';
import { type GuestMessage, type Pairs, QOS_NAMES, type Qos } from './world.js';

// Messages cross between threads as a head (QoS, retain, topic length, properties length), then the
// topic, the properties as MQTT 5 encodes them, and the payload.

export const HEAD_BYTES = 8;

const NO_PAIRS: Pairs = [];
const unpacked = new Publication();

export interface MessageLimits {
  /** Of the topic, properties and payload together. */
  readonly maxBytes: number;
  readonly maxQos: number;
  readonly retainAvailable: boolean;
}

type Head = Pick<Message, 'qos' | 'retain' | 'topicLength' | 'propertiesLength'>;

function writeHead({ view }: Bytes, at: number, head: Head): void {
  view.setUint8(at, head.qos);
  view.setUint8(at + 1, head.retain ? 1 : 0);
  view.setUint16(at + 2, head.topicLength);
  view.setUint32(at + 4, head.propertiesLength);
}

export function writeMessage(message: Message, bytes: Bytes, at: number): void {
  const { body } = message;
  writeHead(bytes, at, message);
  if (typeof body === 'string') bytes.buffer.write(body, at + HEAD_BYTES, 'latin1');
  // Into shared memory `set` copies a byte at a time, which is five times slower.
  else bytes.buffer.fill(body.buffer, at + HEAD_BYTES, at + HEAD_BYTES + body.buffer.length);
}

/** For what `packGuestMessage` made. */
export function readMessage(packed: Buffer, publisher: Principal | undefined): Message {
  const bytes = new Bytes(packed);
  const topicEnd = HEAD_BYTES + bytes.view.getUint16(2);
  unpacked.setTopic(bytes, HEAD_BYTES, topicEnd);
  unpacked.setContent(bytes, topicEnd, topicEnd + bytes.view.getUint32(4), packed.length);
  unpacked.qos = bytes.view.getUint8(0);
  unpacked.retain = bytes.view.getUint8(1) === 1;
  unpacked.begin(publisher);
  return unpacked.keep();
}

function readProperties(bytes: Bytes, start: number, end: number): Properties {
  return start === end ? NO_PROPERTIES : decodeProperties(new Reader(bytes, start, end), PacketType.publish);
}

/** The payload is a view of the bytes. */
export function readGuestMessage(bytes: Bytes, start: number, end: number): GuestMessage {
  const { buffer, view } = bytes;
  const topicEnd = start + HEAD_BYTES + view.getUint16(start + 2);
  const payloadStart = topicEnd + view.getUint32(start + 4);
  const properties = readProperties(bytes, topicEnd, payloadStart);
  return {
    topic: buffer.toString('utf8', start + HEAD_BYTES, topicEnd),
    payload: new Uint8Array(view.buffer, view.byteOffset + payloadStart, end - payloadStart),
    qos: QOS_NAMES[view.getUint8(start)] as Qos,
    retain: view.getUint8(start + 1) === 1,
    payloadIsUtf8: properties.payloadFormatIndicator === 1,
    messageExpiry: properties.messageExpiryInterval,
    contentType: properties.contentType,
    responseTopic: properties.responseTopic,
    correlationData: properties.correlationData,
    userProperties: properties.userProperties ?? NO_PAIRS,
  };
}

function packProperties(message: GuestMessage): Buffer {
  const { correlationData } = message;
  try {
    const encoded = encodeProperties({
      payloadFormatIndicator: message.payloadIsUtf8 ? 1 : undefined,
      messageExpiryInterval: message.messageExpiry,
      contentType: message.contentType,
      responseTopic: message.responseTopic,
      correlationData: correlationData && Buffer.from(correlationData),
      userProperties: message.userProperties,
    });
    if (encoded.length > 0) readProperties(new Bytes(encoded), 0, encoded.length);
    return encoded;
  } catch (cause) {
    const problem = cause instanceof RangeError ? 'one is over 65535 bytes' : (cause as Error).message;
    throw new Error(`its properties are not valid: ${problem}`, { cause });
  }
}

/** Throws an error that says why, unless a client could have published the message. `ownTopic` may begin with `$`. */
export function packGuestMessage(message: GuestMessage, limits: MessageLimits, ownTopic?: string): Buffer {
  const { topic, payload, retain } = message;
  const topicLength = Buffer.byteLength(topic);
  if (topicLength > MAX_TOPIC_BYTES || !isValidTopic(topic)) {
    throw new Error('its topic is empty, too long or too deep, or has a wildcard');
  }
  if (topic.startsWith('$') && topic !== ownTopic) throw new Error('its topic begins with $');
  if (retain && !limits.retainAvailable) throw new Error('it is retained, but retain_available is false');
  const properties = packProperties(message);
  const size = topicLength + properties.length + payload.length;
  if (size > limits.maxBytes) throw new Error(`it is over ${limits.maxBytes} bytes`);
  const packed = Buffer.allocUnsafe(HEAD_BYTES + size);
  const qos = Math.min(QOS_NAMES.indexOf(message.qos), limits.maxQos);
  writeHead(new Bytes(packed), 0, { qos, retain, topicLength, propertiesLength: properties.length });
  packed.write(topic, HEAD_BYTES);
  packed.set(properties, HEAD_BYTES + topicLength);
  packed.set(payload, HEAD_BYTES + topicLength + properties.length);
  return packed;
}
