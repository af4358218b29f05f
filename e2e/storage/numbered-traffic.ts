import { connect, type Socket } from 'node:net';
import { generate, type Packet, parser } from 'mqtt-packet';
import { expect } from 'vitest';
import { connectPacket, currentTest, until } from '../support/index.js';
import { lasting } from './databases.js';

const WINDOW = 20;
/** Keeps the slowest subscriber's queue far below its limit. */
const MAX_LEAD = 200;
const TICK_MS = 10;
/** After this silence a client tries the next broker. */
const SILENCE_MS = 1500;

/** A client with a lasting session, which goes from port to port until a broker takes it. */
abstract class Roamer {
  isConnected = false;
  sessionsLost = 0;
  private socket: Socket | undefined;
  private attempts = 0;
  private hasSession = false;
  private heardAtMs = 0;

  constructor(
    private readonly clientId: string,
    private readonly ports: number[],
  ) {}

  tick(): void {
    if (performance.now() - this.heardAtMs > SILENCE_MS) this.drop();
    if (this.socket === undefined) this.dial();
  }

  drop(): void {
    this.socket?.destroy();
    this.socket = undefined;
    this.isConnected = false;
  }

  protected abstract connected(): void;
  protected abstract received(packet: Packet): void;

  protected send(packet: Packet): void {
    this.socket?.write(generate(packet, { protocolVersion: 5 }));
  }

  private dial(): void {
    const port = this.ports[this.attempts++ % this.ports.length] as number;
    const socket = connect({ host: '127.0.0.1', port, noDelay: true });
    const packets = parser({ protocolVersion: 5 }).on('packet', (packet) => {
      this.heardAtMs = performance.now();
      if (packet.cmd !== 'connack') return this.received(packet);
      if (packet.reasonCode !== 0) return;
      if (this.hasSession && !packet.sessionPresent) this.sessionsLost++;
      this.hasSession = true;
      this.isConnected = true;
      this.connected();
    });
    socket.on('data', (chunk) => packets.parse(chunk)).on('error', () => {});
    socket.on('close', () => socket === this.socket && this.drop());
    this.socket = socket;
    this.heardAtMs = performance.now();
    this.send(connectPacket(lasting(this.clientId)));
  }
}

/** Sends again only what was not acknowledged, so a gap at a subscriber is an acknowledged message lost. */
class Publisher extends Roamer {
  sent = 0;
  limit = 0;
  readonly unfinished = new Map<number, Packet>();

  constructor(
    readonly qos: 1 | 2,
    ports: number[],
  ) {
    super(`publisher${qos}`, ports);
  }

  fill(): void {
    while (this.isConnected && this.unfinished.size < WINDOW && this.sent < this.limit) {
      const { qos } = this;
      const messageId = (this.sent % 0xffff) + 1;
      const fields = { topic: `n/${qos}`, payload: String(this.sent++), qos, messageId, retain: false };
      this.unfinished.set(messageId, { cmd: 'publish', ...fields, dup: true });
      this.send({ cmd: 'publish', ...fields, dup: false });
    }
  }

  protected connected(): void {
    for (const packet of this.unfinished.values()) this.send(packet);
  }

  protected received({ cmd, messageId = 0 }: Packet): void {
    if (cmd === 'pubrec') {
      this.unfinished.set(messageId, { cmd: 'pubrel', messageId });
      this.send({ cmd: 'pubrel', messageId });
    } else if (cmd === 'puback' || cmd === 'pubcomp') {
      this.unfinished.delete(messageId);
      this.fill();
    }
  }
}

class Subscriber extends Roamer {
  isSubscribed = false;
  /** By QoS, the number that must come next. */
  readonly next = { 1: 0, 2: 0 };
  readonly faults: string[] = [];
  private readonly unreleased = new Set<number>();
  private answers: Packet[] = [];

  constructor(
    private readonly isPrompt: boolean,
    ports: number[],
  ) {
    super(isPrompt ? 'prompt' : 'slow', ports);
  }

  override tick(): void {
    super.tick();
    if (this.isConnected) for (const answer of this.answers.splice(0)) this.send(answer);
  }

  protected connected(): void {
    this.answers = [];
    if (!this.isSubscribed)
      this.send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'n/+', qos: 2 }] });
  }

  protected received(packet: Packet): void {
    const { messageId = 0 } = packet;
    if (packet.cmd === 'suback') {
      this.isSubscribed = true;
    } else if (packet.cmd === 'pubrel') {
      this.unreleased.delete(messageId);
      this.answer({ cmd: 'pubcomp', messageId });
    } else if (packet.cmd === 'publish') {
      const qos = packet.qos as 1 | 2;
      if (qos === 1 || !this.unreleased.has(messageId)) this.count(qos, Number(String(packet.payload)));
      if (qos === 2) this.unreleased.add(messageId);
      this.answer({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId });
    }
  }

  private count(qos: 1 | 2, number: number): void {
    const due = this.next[qos];
    if (number > due || (number < due && qos === 2))
      this.faults.push(`QoS ${qos}: ${number} in place of ${due}`);
    this.next[qos] = Math.max(due, number + 1);
  }

  private answer(packet: Packet): void {
    if (this.isPrompt) this.send(packet);
    else this.answers.push(packet);
  }
}

/** Numbered QoS 1 and QoS 2 messages between lasting sessions, through whichever broker is serving. */
export class NumberedTraffic {
  private readonly publishers: Publisher[];
  private readonly subscribers: Subscriber[];
  private isPublishing = true;

  constructor(brokers: { port: number }[], owner = currentTest) {
    const ports = brokers.map(({ port }) => port);
    this.publishers = [new Publisher(1, ports), new Publisher(2, ports)];
    this.subscribers = [new Subscriber(true, ports), new Subscriber(false, ports)];
    const ticker = setInterval(() => this.tick(), TICK_MS);
    owner.onTestFinished(() => {
      clearInterval(ticker);
      for (const client of [...this.publishers, ...this.subscribers]) client.drop();
    });
  }

  /** Waits until messages that are yet to be published have arrived everywhere. */
  async flows(): Promise<void> {
    const marks = this.publishers.map(({ qos, sent }) => ({ qos, sent }));
    await until(() => marks.every(({ qos, sent }) => this.arrived(qos) > sent), 'new messages to arrive');
  }

  /** Asserts that none was lost, none came twice at QoS 2, and all came in order. Gives their number. */
  async finish(): Promise<number> {
    this.isPublishing = false;
    await until(
      () =>
        this.publishers.every(
          ({ qos, sent, unfinished }) => this.arrived(qos) === sent && unfinished.size === 0,
        ),
      'the last messages to arrive',
    );
    expect(this.subscribers.flatMap(({ faults }) => faults)).toEqual([]);
    expect([...this.publishers, ...this.subscribers].map(({ sessionsLost }) => sessionsLost)).toEqual([
      0, 0, 0, 0,
    ]);
    return this.arrived(1) + this.arrived(2);
  }

  private arrived(qos: 1 | 2): number {
    return Math.min(...this.subscribers.map(({ next }) => next[qos]));
  }

  private tick(): void {
    const mayPublish = this.isPublishing && this.subscribers.every(({ isSubscribed }) => isSubscribed);
    for (const client of [...this.subscribers, ...this.publishers]) client.tick();
    for (const publisher of this.publishers) {
      publisher.limit = mayPublish ? this.arrived(publisher.qos) + MAX_LEAD : 0;
      publisher.fill();
    }
  }
}
