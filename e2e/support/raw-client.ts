import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import type { IConnackPacket, IConnectPacket, IPublishPacket, ISubscribePacket, Packet } from 'mqtt-packet';
import { generate, parser } from 'mqtt-packet';
import { expect } from 'vitest';
import { PATIENCE_MS } from './until.js';

/** The protocol level: 3 is MQTT 3.1 and 4 is MQTT 3.1.1. */
export type Version = 3 | 4 | 5;
export type PacketOf<Cmd> = Extract<Packet, { cmd: Cmd }>;
export type PublishOptions = Partial<Omit<IPublishPacket, 'cmd' | 'topic' | 'payload'>>;
export type SubscribeOptions = Partial<ISubscribePacket['subscriptions'][number]> &
  Pick<ISubscribePacket, 'properties'>;

export interface ConnectOptions extends Partial<Omit<IConnectPacket, 'cmd' | 'password'>> {
  version?: Version;
  password?: string | Buffer;
}

/** A client id or topic level that no other test uses. */
export function unique(prefix = 't'): string {
  // The x keeps it from beginning like an id that a test chose, such as c9.
  return `${prefix}x${randomBytes(5).toString('hex')}`;
}

export function connectPacket({ version = 5, password, ...fields }: ConnectOptions = {}): IConnectPacket {
  return {
    cmd: 'connect',
    protocolId: version === 3 ? 'MQIsdp' : 'MQTT',
    protocolVersion: version,
    clientId: unique('c'),
    clean: true,
    keepalive: 0,
    ...(password === undefined ? {} : { password: Buffer.from(password) }),
    ...fields,
  };
}

/** A client that does only what it is told: it acknowledges nothing and never pings by itself. */
export class RawClient {
  readonly stream: Duplex;
  readonly version: Version;
  clientId = '';
  connack!: IConnackPacket;
  closed = false;
  /** Packets that have arrived and that no call has taken yet. */
  readonly inbox: Packet[] = [];
  private parseError: Error | undefined;
  private wake = () => {};
  private lastPacketId = 0;

  constructor(stream: Duplex, version: Version = 5) {
    this.stream = stream;
    this.version = version;
    const packets = parser({ protocolVersion: version });
    packets.on('packet', (packet) => this.inbox.push(packet));
    packets.on('error', (error) => {
      this.parseError = error;
    });
    stream.on('data', (chunk) => {
      packets.parse(chunk);
      this.wake();
    });
    // A reset is one of the ways in which a broker closes.
    stream.on('error', () => {});
    stream.on('end', () => stream.destroy());
    stream.on('close', () => {
      this.closed = true;
      this.wake();
    });
  }

  static async open(port: number, version: Version = 5): Promise<RawClient> {
    const socket = connect({ host: '127.0.0.1', port, noDelay: true });
    await once(socket, 'connect');
    return new RawClient(socket, version);
  }

  encode(packet: Packet): Buffer {
    return generate(packet, { protocolVersion: this.version });
  }

  /** Sends packets or bytes, in one write. */
  send(...items: (Packet | Buffer)[]): void {
    this.stream.write(Buffer.concat(items.map((item) => (Buffer.isBuffer(item) ? item : this.encode(item)))));
  }

  /** The next packet, which must be of this type if one is given. */
  async next<Cmd extends Packet['cmd']>(cmd?: Cmd): Promise<PacketOf<Cmd>> {
    await this.waitFor(() => this.inbox.length > 0 || this.closed, cmd ?? 'a packet');
    const packet = this.inbox.shift();
    if (packet === undefined) throw new Error(`closed while waiting for ${cmd ?? 'a packet'}`);
    if (cmd !== undefined && packet.cmd !== cmd) {
      throw new Error(`expected ${cmd}, got ${JSON.stringify(packet).slice(0, 400)}`);
    }
    return packet as PacketOf<Cmd>;
  }

  /** The first packet of this type; others stay in the inbox. */
  async take<Cmd extends Packet['cmd']>(cmd: Cmd): Promise<PacketOf<Cmd>> {
    const find = () => this.inbox.findIndex((packet) => packet.cmd === cmd);
    await this.waitFor(() => find() >= 0 || this.closed, cmd);
    if (find() < 0) throw new Error(`closed without ${cmd}, after ${JSON.stringify(this.inbox.at(-1))}`);
    return this.inbox.splice(find(), 1)[0] as PacketOf<Cmd>;
  }

  async tryConnect(options: ConnectOptions = {}): Promise<IConnackPacket> {
    const packet = connectPacket({ ...options, version: this.version });
    this.send(packet);
    this.connack = await this.next('connack');
    this.clientId = this.connack.properties?.assignedClientIdentifier ?? packet.clientId;
    return this.connack;
  }

  async connect(options: ConnectOptions = {}): Promise<this> {
    expect(connackCode(await this.tryConnect(options)), 'CONNACK code').toBe(0);
    return this;
  }

  /** Returns the SUBACK's code: the granted QoS, or a refusal. */
  async subscribe(topic: string, { properties, ...options }: SubscribeOptions = {}): Promise<number> {
    const subscriptions = [{ topic, qos: 0 as const, ...options }];
    this.send({ cmd: 'subscribe', messageId: this.packetId(), subscriptions, properties });
    return (await this.take('suback')).granted[0] as number;
  }

  /** Returns the UNSUBACK's code, which only MQTT 5 has. */
  async unsubscribe(filter: string): Promise<number | undefined> {
    this.send({ cmd: 'unsubscribe', messageId: this.packetId(), unsubscriptions: [filter] });
    return (await this.take('unsuback')).granted?.[0];
  }

  publishPacket(topic: string, payload: string | Buffer = '', options: PublishOptions = {}): IPublishPacket {
    const messageId = options.qos ? this.packetId() : undefined;
    return { cmd: 'publish', topic, payload, qos: 0, retain: false, dup: false, messageId, ...options };
  }

  /** Settles once the broker has handled the message, at any QoS. Returns the PUBACK's or PUBREC's code. */
  async publish(topic: string, payload: string | Buffer = '', options: PublishOptions = {}): Promise<number> {
    const packet = this.publishPacket(topic, payload, options);
    this.send(packet);
    if (packet.qos === 0) {
      await this.ping();
      return 0;
    }
    const { reasonCode = 0, messageId } = await this.take(packet.qos === 1 ? 'puback' : 'pubrec');
    expect(messageId, 'acknowledged packet id').toBe(packet.messageId);
    if (packet.qos === 2 && reasonCode < 0x80) {
      this.send({ cmd: 'pubrel', messageId });
      await this.take('pubcomp');
    }
    return reasonCode;
  }

  /** Completes the receiver's side of a message's QoS flow. */
  async acknowledge({ qos, messageId }: IPublishPacket): Promise<void> {
    if (qos === 0) return;
    this.send({ cmd: qos === 1 ? 'puback' : 'pubrec', messageId });
    if (qos === 1) return;
    expect((await this.take('pubrel')).messageId, 'released packet id').toBe(messageId);
    this.send({ cmd: 'pubcomp', messageId });
  }

  /** The next message, acknowledged. */
  async receive(): Promise<IPublishPacket> {
    const message = await this.next('publish');
    await this.acknowledge(message);
    return message;
  }

  /** The payloads of the next messages, acknowledged. */
  async receivePayloads(count: number): Promise<string[]> {
    const payloads: string[] = [];
    while (payloads.length < count) payloads.push(String((await this.receive()).payload));
    return payloads;
  }

  async ping(): Promise<void> {
    this.send({ cmd: 'pingreq' });
    await this.take('pingresp');
  }

  /** Takes all that the broker had ready for this client. Two round trips span a turn of its event loop. */
  async drain(): Promise<Packet[]> {
    await this.ping();
    await this.ping();
    return this.inbox.splice(0);
  }

  /** Asserts that the connection is alive and that nothing else arrived. */
  async expectNothing(): Promise<void> {
    expect(await this.drain()).toEqual([]);
  }

  /** Waits for the broker to close, and returns the packets not taken yet. */
  async waitForClose(): Promise<Packet[]> {
    await this.waitFor(() => this.closed, 'the connection to close');
    return this.inbox.splice(0);
  }

  /** Asserts a close with nothing before it but, on MQTT 5 when a reason is given, that DISCONNECT. */
  async expectClose(reasonCode?: number): Promise<void> {
    const told = this.version === 5 && reasonCode !== undefined;
    expect(await this.waitForClose()).toMatchObject(told ? [{ cmd: 'disconnect', reasonCode }] : []);
  }

  /** Sends DISCONNECT and waits until the broker has closed. */
  async disconnect(fields: Omit<PacketOf<'disconnect'>, 'cmd'> = {}): Promise<void> {
    this.send({ cmd: 'disconnect', ...fields });
    await this.waitForClose();
  }

  /** Ends the stream without DISCONNECT and waits until the broker has closed too. */
  async hangUp(): Promise<void> {
    this.stream.end();
    await this.waitForClose();
  }

  /** Vanishes at once, without DISCONNECT. */
  drop(): void {
    this.stream.destroy();
  }

  stopReading(): void {
    this.stream.pause();
  }

  resumeReading(): void {
    this.stream.resume();
  }

  packetId(): number {
    this.lastPacketId = (this.lastPacketId % 0xffff) + 1;
    return this.lastPacketId;
  }

  /** One call may wait at a time. */
  private async waitFor(isDone: () => boolean, what: string): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    if (!isDone() && this.parseError === undefined) {
      await new Promise<void>((resolve, reject) => {
        timer = setTimeout(() => reject(new Error(`timed out waiting for ${what}`)), PATIENCE_MS);
        this.wake = () => {
          if (isDone() || this.parseError !== undefined) resolve();
        };
      }).finally(() => {
        clearTimeout(timer);
        this.wake = () => {};
      });
    }
    if (this.parseError !== undefined) throw this.parseError;
  }
}

/** The return code of MQTT 3 or the reason code of MQTT 5. */
export function connackCode(connack: IConnackPacket): number | undefined {
  return connack.reasonCode ?? connack.returnCode;
}
