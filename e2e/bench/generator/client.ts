import { generate, type Packet, parser, type QoS } from 'mqtt-packet';
import type { Link, LinkEvents } from './link.js';
import { type PacketReceiver, PacketSplitter } from './packets.js';
import type { Protocol, Target } from './target.js';
import { openLink } from './transports.js';

/** Longer than any run, so the broker keeps its timer and no client has to ping. */
const keepAliveSeconds = 600;
/** Mosquitto's listen backlog is 100, and a dropped SYN costs a second. */
const handshakesAtOnce = 64;
const protocolVersions = { '3.1.1': 4, '5': 5 } as const;

export interface Login {
  clientId: string;
  /** Logs in with this, under the client id as user name. */
  password?: string;
  persistent?: boolean;
  subscription?: { topic: string; qos: QoS };
}

/** A client's set-up packets, encoded ahead so that encoding is not part of a timed connect. */
export interface Handshake {
  login: Login;
  connect: Buffer;
  subscribe?: Buffer;
}

export function encode(packet: Packet, protocol: Protocol): Buffer {
  return generate(packet, { protocolVersion: protocolVersions[protocol] });
}

export function prepareHandshake(login: Login, protocol: Protocol): Handshake {
  const { clientId, password, persistent, subscription } = login;
  const connect: Packet = {
    cmd: 'connect',
    protocolVersion: protocolVersions[protocol],
    clientId,
    ...(password && { username: clientId, password: Buffer.from(password) }),
    clean: !persistent,
    keepalive: keepAliveSeconds,
    properties: persistent ? { sessionExpiryInterval: keepAliveSeconds } : {},
  };
  return {
    login,
    connect: encode(connect, protocol),
    subscribe:
      subscription && encode({ cmd: 'subscribe', messageId: 1, subscriptions: [subscription] }, protocol),
  };
}

function decoderFor(protocol: Protocol): (bytes: Buffer) => Packet | undefined {
  const packets: Packet[] = [];
  const reader = parser({ protocolVersion: protocolVersions[protocol] });
  reader.on('packet', (packet) => packets.push(packet));
  return (bytes) => {
    reader.parse(Buffer.from(bytes));
    return packets.pop();
  };
}

const decoders = { '3.1.1': decoderFor('3.1.1'), '5': decoderFor('5') };

/** One connection: it logs in and subscribes, then leaves its packets to whoever takes them over. */
export class Client implements LinkEvents, PacketReceiver {
  readonly link: Link;
  /** How many unacknowledged messages the broker accepts from us. */
  receiveMaximum = 65_535;
  private readonly splitter = new PacketSplitter(this);
  private readonly protocol: Protocol;
  private readonly handshake: Handshake;
  private readonly onReady: () => void;
  private readonly onFault: (error: Error) => void;

  constructor(target: Target, handshake: Handshake, onReady: () => void, onFault: (error: Error) => void) {
    this.protocol = target.protocol;
    this.handshake = handshake;
    this.onReady = onReady;
    this.onFault = onFault;
    const port = (handshake.subscribe && target.subscriberPort) || target.port;
    this.link = openLink[target.transport](port === target.port ? target : { ...target, port }, this);
  }

  handOverTo(receiver: PacketReceiver): void {
    this.splitter.receiver = receiver;
  }

  onOpen(): void {
    this.link.write(this.handshake.connect, 0, this.handshake.connect.length);
  }

  onBytes(bytes: Buffer, length: number): void {
    try {
      this.splitter.push(bytes, length);
    } catch (error) {
      this.onClose(error as Error);
    }
  }

  onClose(error?: Error): void {
    const problem = error?.message ?? 'the broker closed the connection';
    this.onFault(new Error(`${this.handshake.login.clientId}: ${problem}`));
  }

  onPacket(bytes: Buffer, start: number, _body: number, end: number): void {
    const packet = decoders[this.protocol](bytes.subarray(start, end));
    const { login, subscribe } = this.handshake;
    if (packet?.cmd === 'connack' && !(packet.returnCode ?? packet.reasonCode)) {
      this.receiveMaximum = packet.properties?.receiveMaximum ?? this.receiveMaximum;
      if (subscribe) this.link.write(subscribe, 0, subscribe.length);
      else this.onReady();
    } else if (packet?.cmd === 'suback' && packet.granted[0] === login.subscription?.qos) {
      this.onReady();
    } else {
      throw new Error(`refused or unexpected: ${JSON.stringify(packet)}`);
    }
  }
}

/** The clients of one run. The first fault of any of them ends whatever the run is waiting for. */
export class Fleet {
  private readonly clients: Client[] = [];
  private readonly target: Target;
  private readonly fault: Promise<never>;
  onFault!: (error: Error) => void;
  private closed = false;

  constructor(target: Target) {
    this.target = target;
    this.fault = new Promise((_resolve, reject) => {
      this.onFault = reject;
    });
  }

  unlessFaulty<T>(work: Promise<T>): Promise<T> {
    return Promise.race([this.fault, work]);
  }

  /** Resolves to the clients in the order of their handshakes. */
  async connect(handshakes: Handshake[], onEach?: (startedAtMs: number) => void): Promise<Client[]> {
    const first = this.clients.length;
    const pending = handshakes.values();
    const lane = (done: () => void): void => {
      const { value: handshake } = pending.next();
      if (handshake === undefined || this.closed) {
        done();
        return;
      }
      const startedAtMs = performance.now();
      const onReady = (): void => {
        onEach?.(startedAtMs);
        lane(done);
      };
      this.clients.push(new Client(this.target, handshake, onReady, this.onFault));
    };
    const lanes = Array.from({ length: handshakesAtOnce }, () => new Promise<void>(lane));
    await this.unlessFaulty(Promise.all(lanes));
    return this.clients.slice(first);
  }

  close(): void {
    this.closed = true;
    for (const client of this.clients) client.link.close();
  }
}
