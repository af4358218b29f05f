import { performance } from 'node:perf_hooks';
import type { QoS } from 'mqtt-packet';
import { type Client, encode } from './client.js';
import type { Link } from './link.js';
import {
  ackBytes,
  type PacketReceiver,
  PUBACK,
  PUBCOMP,
  PUBREC,
  PUBREL,
  readUint16,
  writeAck,
  writeInt32,
  writeUint16,
} from './packets.js';
import { firstTopic, groupCount, qosOf, type Shape, topicDigits } from './shape.js';
import type { Protocol } from './target.js';
import { flushAfterReads, type Writer } from './turn.js';

const firstErrorReason = 0x80;
const digitZero = 0x30;

/** Keeps a window of numbered messages on their way. */
export class Publisher implements PacketReceiver, Writer {
  readonly group: number;
  /** Its position among the publishers of its group. */
  readonly member: number;
  readonly qos: QoS;
  flushIsDue = false;
  sent = 0;
  /** Messages that every subscriber of the group has received. */
  delivered = 0;
  unacknowledged = 0;
  private allowance = 0;
  private readonly link: Link;
  private readonly shape: Shape;
  private readonly maxUnacknowledged: number;
  private readonly receivers: number;
  // Two rings with a slot for each message in the window.
  private readonly slotMask: number;
  private readonly sentAtMs: Float64Array;
  private readonly receiversLeft: Int32Array;
  /** A window of ready packets, then the PUBRELs: the last few packets and those leave in one write. */
  private readonly output: Buffer;
  private readonly packetBytes: number;
  private readonly topicEnd: number;
  private outputEnd: number;

  constructor(client: Client, index: number, shape: Shape, protocol: Protocol) {
    const groups = groupCount(shape);
    this.group = index % groups;
    this.member = Math.floor(index / groups);
    this.link = client.link;
    this.shape = shape;
    this.qos = qosOf(shape, index);
    this.maxUnacknowledged = this.qos === 0 ? shape.window : Math.min(shape.window, client.receiveMaximum);
    this.receivers = shape.shared ? 1 : Math.ceil((shape.subscribers - this.group) / groups);

    const slots = 2 ** Math.ceil(Math.log2(shape.window));
    this.slotMask = slots - 1;
    this.sentAtMs = new Float64Array(slots);
    this.receiversLeft = new Int32Array(slots);

    const { retain = false, properties } = shape;
    const topic = properties?.topicAlias ? '' : firstTopic(this.group, index);
    const payload = Buffer.alloc(shape.payloadBytes, '.');
    writeInt32(payload, 0, index);
    const packet = encode(
      { cmd: 'publish', topic, payload, qos: this.qos, messageId: 1, dup: false, retain, properties },
      protocol,
    );
    this.packetBytes = packet.length;
    const bodyStart = packet.findIndex((byte, at) => at > 0 && byte < 0x80) + 1;
    this.topicEnd = bodyStart + 2 + topic.length;
    this.outputEnd = shape.window * packet.length;
    this.output = Buffer.alloc(this.outputEnd + shape.window * ackBytes, packet);
    client.handOverTo(this);
  }

  /** Lets it send that many more messages, as the window allows. */
  allow(messages: number): void {
    this.allowance += messages;
    this.flush();
  }

  stop(): void {
    this.allowance = 0;
  }

  sentAt(sequence: number): number {
    return this.sentAtMs[sequence & this.slotMask] as number;
  }

  onReceived(sequence: number): void {
    if (--(this.receiversLeft[sequence & this.slotMask] as number) > 0) return;
    this.delivered++;
    flushAfterReads(this);
  }

  onPacket(bytes: Buffer, start: number, body: number, end: number): void {
    const type = (bytes[start] as number) >> 4;
    const refused = end > body + 2 && (bytes[body + 2] as number) >= firstErrorReason;
    if (refused || (type !== PUBACK && type !== PUBREC && type !== PUBCOMP)) {
      throw new Error(
        `refused or unexpected: packet ${bytes.toString('hex', start, Math.min(end, body + 8))}`,
      );
    }
    if (type === PUBREC) {
      writeAck(this.output, this.outputEnd, PUBREL, readUint16(bytes, body));
      this.outputEnd += ackBytes;
    } else if (--this.unacknowledged < 0) {
      throw new Error('a message was acknowledged twice');
    }
    flushAfterReads(this);
  }

  flush(): void {
    const { window } = this.shape;
    const room = Math.min(
      window - (this.sent - this.delivered),
      this.maxUnacknowledged - this.unacknowledged,
    );
    const count = Math.min(room, this.allowance) | 0;
    const packetsEnd = window * this.packetBytes;
    const start = packetsEnd - count * this.packetBytes;
    if (start === this.outputEnd) return;
    this.allowance -= count;
    this.stamp(start, packetsEnd);
    this.link.write(this.output, start, this.outputEnd);
    this.outputEnd = packetsEnd;
  }

  private stamp(start: number, end: number): void {
    const { output, packetBytes, topicEnd, qos } = this;
    const { payloadBytes, topicsPerPublisher } = this.shape;
    const sequenceAt = packetBytes - payloadBytes + 4;
    const nowMs = performance.now();
    for (let at = start; at < end; at += packetBytes) {
      const sequence = this.sent++;
      this.sentAtMs[sequence & this.slotMask] = nowMs;
      this.receiversLeft[sequence & this.slotMask] = this.receivers;
      writeInt32(output, at + sequenceAt, sequence);
      if (topicsPerPublisher !== undefined) writeDigits(output, at + topicEnd, sequence % topicsPerPublisher);
      if (qos === 0) continue;
      writeUint16(output, at + topicEnd, (sequence % 0xffff) + 1);
      this.unacknowledged++;
    }
  }
}

function writeDigits(bytes: Buffer, end: number, value: number): void {
  for (let at = end - 1, rest = value; at >= end - topicDigits; at--, rest = (rest / 10) | 0) {
    bytes[at] = digitZero + (rest % 10);
  }
}
