import type { Duplex } from 'node:stream';
import { describeReason } from '../dialing/reasons.js';
import { describeError } from '../dialing/socket.js';
import type { Bytes } from '../mqtt/bytes.js';
import { decodePacket } from '../mqtt/decode.js';
import { encodePacket } from '../mqtt/encode.js';
import { type ControlPacket, PacketType } from '../mqtt/packet.js';
import { PublishFrame } from '../mqtt/publish-frame.js';
import { type PacketSink, PacketSplitter } from '../mqtt/splitter.js';
import type { Endpoint } from './endpoint.js';
import { Exit, Failure } from './failure.js';

/** AUTH and CONNACK both answer a step of a login. */
function keyOf(type: number, packetId: number): number {
  return ((type === PacketType.auth ? PacketType.connack : type) << 16) | packetId;
}

interface Waiter {
  resolve(answer: ControlPacket): void;
  reject(failure: Failure): void;
}

/** MQTT 5 packets to and from a broker: matches answers to requests, and fails them all when the link does. */
export class Wire implements PacketSink {
  /** Rejects once the connection has ended. */
  readonly lost: Promise<never>;
  /** The frame is reused for the next message. */
  onMessage: (message: PublishFrame) => void = () => {};
  /** Sees the packets that no request awaits. */
  onOther: (packet: ControlPacket) => void = () => {};
  readonly stream: Duplex;
  readonly timeoutSeconds: number;
  private readonly name: string;
  private readonly frame = new PublishFrame();
  private readonly waiters = new Map<number, Waiter>();
  /** Runs out when the broker owes an answer and has been silent for the whole timeout. */
  private readonly patience: NodeJS.Timeout;
  private unsent: Buffer[] = [];
  private failure: Failure | undefined;
  private reportLoss: (failure: Failure) => void = () => {};
  private hasHeard = false;

  constructor({ name, stream }: Pick<Endpoint, 'name' | 'stream'>, timeoutSeconds: number) {
    this.name = name;
    this.stream = stream;
    this.timeoutSeconds = timeoutSeconds;
    this.lost = new Promise((_resolve, reject) => {
      this.reportLoss = reject;
    });
    this.lost.catch(() => {});
    this.patience = setTimeout(() => this.checkPatience(), timeoutSeconds * 1000);
    const splitter = new PacketSplitter(this);
    stream.on('error', (error) => this.fail(describeError(error)));
    stream.on('end', () =>
      this.fail(
        `the broker closed the connection${this.hasHeard ? '' : '; does the port need --tls or --ws?'}`,
      ),
    );
    stream.on('data', (chunk: Buffer) => {
      this.patience.refresh();
      try {
        splitter.push(chunk);
      } catch (error) {
        this.fail(describeError(error));
      }
    });
  }

  /** Packets sent in one turn leave in one write. */
  send(packet: ControlPacket | Buffer): void {
    if (this.unsent.push(Buffer.isBuffer(packet) ? packet : encodePacket(packet, 5)) === 1)
      setImmediate(() => this.flush());
  }

  request(packet: ControlPacket | Buffer, answerType: number, packetId = 0): Promise<ControlPacket> {
    if (this.failure !== undefined) return this.lost;
    if (this.waiters.size === 0) this.patience.refresh();
    this.send(packet);
    return new Promise((resolve, reject) =>
      this.waiters.set(keyOf(answerType, packetId), { resolve, reject }),
    );
  }

  throwIfLost(): void {
    if (this.failure !== undefined) throw this.failure;
  }

  /** Sends what is left, and resolves when it has gone. */
  async end(): Promise<void> {
    this.flush();
    await Promise.race([new Promise((resolve) => this.stream.end(resolve)), this.lost.catch(() => {})]);
  }

  admit({ view }: Bytes, start: number): void {
    const type = view.getUint8(start) >> 4;
    if (!this.hasHeard && type !== PacketType.connack && type !== PacketType.auth) {
      throw new Error('the answer is not MQTT; does the port need --tls or --ws?');
    }
    this.hasHeard = true;
  }

  packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
    if (bytes.view.getUint8(start) >> 4 === PacketType.publish) {
      this.frame.parse(bytes, start, bodyStart, end, 5);
      this.onMessage(this.frame);
      return true;
    }
    const packet = decodePacket(bytes, start, bodyStart, end, 5);
    if (packet.type === PacketType.disconnect) {
      throw new Error(`the broker disconnected: ${describeReason(packet.reason, packet.properties)}`);
    }
    const key = keyOf(packet.type, 'packetId' in packet ? packet.packetId : 0);
    const waiter = this.waiters.get(key);
    this.waiters.delete(key);
    if (waiter === undefined) this.onOther(packet);
    else waiter.resolve(packet);
    return true;
  }

  private flush(): void {
    if (this.unsent.length > 0 && this.stream.writable) this.stream.write(Buffer.concat(this.unsent));
    this.unsent = [];
  }

  private checkPatience(): void {
    // While our own output holds us up, the broker's silence means nothing.
    if (this.stream.isPaused()) this.patience.refresh();
    else if (this.waiters.size > 0 || !this.hasHeard) this.fail(`no answer within ${this.timeoutSeconds} s`);
  }

  private fail(problem: string): void {
    this.failure ??= new Failure(Exit.unreachable, `${this.name}: ${problem}`);
    for (const { reject } of this.waiters.values()) reject(this.failure);
    this.waiters.clear();
    clearTimeout(this.patience);
    this.reportLoss(this.failure);
    this.stream.destroy();
  }
}
