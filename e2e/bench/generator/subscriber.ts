import type { Client } from './client.js';
import type { Link } from './link.js';
import type { Meter } from './meter.js';
import {
  ackBytes,
  type PacketReceiver,
  PUBACK,
  PUBCOMP,
  PUBLISH,
  PUBREC,
  PUBREL,
  readInt32,
  readUint16,
  writeAck,
} from './packets.js';
import type { Publisher } from './publisher.js';
import { groupCount, type Shape, stampBytes } from './shape.js';
import { flushAfterReads, type Writer } from './turn.js';

/** A prime, so that the samples fall on every position in a window. */
const deliveriesPerLatencySample = 127;

/** Acknowledges each delivery, and checks that it is the next one from a publisher of its group. */
export class Subscriber implements PacketReceiver, Writer {
  flushIsDue = false;
  private readonly link: Link;
  private readonly group: number;
  private readonly shape: Shape;
  private readonly publishers: Publisher[];
  private readonly meter: Meter;
  private readonly nextSequences: Int32Array;
  private readonly sampleEvery: number;
  private untilSample: number;
  private readonly acks: Buffer;
  private acksEnd = 0;

  constructor(client: Client, index: number, shape: Shape, publishers: Publisher[], meter: Meter) {
    const groups = groupCount(shape);
    const senders = Math.ceil(shape.publishers / groups);
    this.link = client.link;
    this.group = index % groups;
    this.shape = shape;
    this.publishers = publishers;
    this.meter = meter;
    this.nextSequences = new Int32Array(senders);
    this.sampleEvery = shape.pacePerSecond === undefined ? deliveriesPerLatencySample : 1;
    this.untilSample = (index % this.sampleEvery) + 1;
    this.acks = Buffer.alloc(4 * senders * shape.window * ackBytes);
    client.handOverTo(this);
  }

  onPacket(bytes: Buffer, start: number, body: number, end: number): void {
    const { payloadBytes } = this.shape;
    const header = bytes[start] as number;
    const qos = (header >> 1) & 3;
    if (header === ((PUBLISH << 4) | (qos << 1))) {
      const topicEnd = body + 2 + readUint16(bytes, body);
      // Counting back from the end skips the properties of MQTT 5.
      const payload = end - payloadBytes;
      if (payload < topicEnd) throw new Error('a payload was cut short');
      this.count(readInt32(bytes, payload), readInt32(bytes, payload + stampBytes / 2), qos);
      if (qos > 0) this.acknowledge(qos === 1 ? PUBACK : PUBREC, readUint16(bytes, topicEnd));
    } else if (header >> 4 === PUBREL) {
      this.acknowledge(PUBCOMP, readUint16(bytes, body));
    } else {
      throw new Error(`unexpected packet with the header 0x${header.toString(16)}`);
    }
  }

  flush(): void {
    this.link.write(this.acks, 0, this.acksEnd);
    this.acksEnd = 0;
  }

  private count(sender: number, sequence: number, qos: number): void {
    const publisher = this.publishers[sender];
    if (publisher === undefined || publisher.group !== this.group) {
      throw new Error(`got a message of publisher ${sender}, to which it did not subscribe`);
    }
    if (qos !== publisher.qos) throw new Error(`got a message of QoS ${publisher.qos} at QoS ${qos}`);
    const expected = this.nextSequences[publisher.member] as number;
    if (sequence < expected || (sequence > expected && !this.shape.shared)) {
      const fault = sequence < expected ? 'repeated' : 'lost or reordered';
      throw new Error(`${fault}: got message ${sequence} of publisher ${sender} in place of ${expected}`);
    }
    this.nextSequences[publisher.member] = sequence + 1;
    this.meter.operations++;
    if (--this.untilSample === 0) {
      this.untilSample = this.sampleEvery;
      this.meter.recordLatency(publisher.sentAt(sequence));
    }
    publisher.onReceived(sequence);
  }

  private acknowledge(type: number, packetId: number): void {
    if (this.acksEnd === this.acks.length) this.flush();
    writeAck(this.acks, this.acksEnd, type, packetId);
    this.acksEnd += ackBytes;
    flushAfterReads(this);
  }
}
