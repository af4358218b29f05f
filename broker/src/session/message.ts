import { Bytes, copyBytes } from '../mqtt/bytes.js';
import { INLINE_PAYLOAD_BYTES } from '../mqtt/publish-encoder.js';
import { NONE, PublishFrame } from '../mqtt/publish-frame.js';
import type { Principal } from './access.js';
import type { PublishTrace } from './tracer.js';

/** An expiry interval of 0 still leaves time to reach a subscriber that is ready. */
const MIN_LIFETIME_MS = 500;

const assembly = Bytes.allocate(INLINE_PAYLOAD_BYTES);

function roomFor(size: number): Bytes {
  return size <= INLINE_PAYLOAD_BYTES ? assembly : Bytes.allocate(size);
}

/** A short string is the one form of bytes that pins no slab and needs no finalizer. */
function seal(bytes: Bytes, size: number): string | Bytes {
  return bytes === assembly ? bytes.buffer.toString('latin1', 0, size) : bytes;
}

export interface MessageFields {
  readonly topic: Uint8Array;
  /** MQTT 5 properties as encoded, without their length. */
  readonly properties: Uint8Array;
  readonly payload: Uint8Array;
  readonly qos: number;
  readonly retain: boolean;
  readonly expiresAtMs?: number | undefined;
  /** Undefined for the broker's own messages. */
  readonly publisher?: Principal | undefined;
}

/** A message that outlives the read it came in: queued, in flight, retained or a will. */
export class Message {
  /** Topic, properties and payload, end to end. A string holds one byte to a character. */
  readonly body: string | Bytes;
  readonly topicLength: number;
  readonly propertiesLength: number;
  readonly qos: number;
  readonly retain: boolean;
  readonly expiresAtMs: number | undefined;
  readonly publisher: Principal | undefined;
  holders = 0;
  /** These two belong to the journal. */
  storeId = 0;
  storeReferences = 0;

  constructor(
    body: string | Bytes,
    topicLength: number,
    propertiesLength: number,
    from: Pick<MessageFields, 'qos' | 'retain' | 'expiresAtMs' | 'publisher'>,
  ) {
    this.body = body;
    this.topicLength = topicLength;
    this.propertiesLength = propertiesLength;
    this.qos = from.qos;
    this.retain = from.retain;
    this.expiresAtMs = from.expiresAtMs;
    this.publisher = from.publisher;
  }

  static from(fields: MessageFields): Message {
    const { topic, properties, payload } = fields;
    const size = topic.length + properties.length + payload.length;
    const bytes = roomFor(size);
    bytes.buffer.set(topic);
    bytes.buffer.set(properties, topic.length);
    bytes.buffer.set(payload, topic.length + properties.length);
    return new Message(seal(bytes, size), topic.length, properties.length, fields);
  }

  get size(): number {
    return typeof this.body === 'string' ? this.body.length : this.body.buffer.length;
  }

  get payloadLength(): number {
    return this.size - this.topicLength - this.propertiesLength;
  }

  get topic(): string {
    const { body, topicLength } = this;
    if (typeof body !== 'string') return body.buffer.toString('utf8', 0, topicLength);
    return Buffer.from(body.slice(0, topicLength), 'latin1').toString();
  }

  get hasExpired(): boolean {
    return this.expiresAtMs !== undefined && Date.now() >= this.expiresAtMs;
  }
}

/** A message on its way through the broker, read where it lies. It is copied only if something keeps it. */
export class Publication extends PublishFrame {
  publisher: Principal | undefined;
  /** The commit that must come before any delivery, or 0. */
  ticket = 0;
  trace: PublishTrace | undefined;
  /** The span that it leaves, or has left, one of our brokers under. No client sees it. */
  hopTraceparent: string | undefined;
  private kept: Message | undefined;
  private readonly unpacked = Bytes.allocate(INLINE_PAYLOAD_BYTES);

  /** Starts the life of what the frame now shows, as a new message. */
  begin(publisher: Principal | undefined): void {
    this.publisher = publisher;
    this.ticket = 0;
    this.trace = undefined;
    this.hopTraceparent = undefined;
    this.kept = undefined;
  }

  get expiresAtMs(): number | undefined {
    const { expirySeconds } = this;
    return expirySeconds === undefined
      ? undefined
      : Date.now() + Math.max(expirySeconds * 1000, MIN_LIFETIME_MS);
  }

  keep(): Message {
    if (this.kept === undefined) {
      const { topicLength, propertiesLength } = this;
      const size = topicLength + propertiesLength + this.payloadLength;
      const bytes = roomFor(size);
      copyBytes(this.topicSource, this.topicStart, this.topicEnd, bytes, 0);
      copyBytes(this.source, this.payloadStart, this.end, bytes, this.copyProperties(bytes, topicLength));
      this.kept = new Message(seal(bytes, size), topicLength, propertiesLength, this);
    }
    return this.kept;
  }

  /** Shows a kept message, with the time it has waited taken off its expiry interval [MQTT-3.3.2-6]. */
  open(message: Message): this {
    if (this.kept !== message) {
      const { body, topicLength } = message;
      if (typeof body === 'string') this.unpacked.buffer.write(body, 'latin1');
      const bytes = typeof body === 'string' ? this.unpacked : body;
      this.setTopic(bytes, 0, topicLength);
      this.setContent(bytes, topicLength, topicLength + message.propertiesLength, message.size);
      this.qos = message.qos;
      this.retain = message.retain;
      this.begin(message.publisher);
      this.kept = message;
    }
    if (this.expiryAt !== NONE && message.expiresAtMs !== undefined) {
      const secondsLeft = Math.max(1, Math.ceil((message.expiresAtMs - Date.now()) / 1000));
      this.source.view.setUint32(this.expiryAt, Math.min(secondsLeft, this.expirySeconds ?? 0));
    }
    return this;
  }
}
