import {
  type Address,
  addressesOf,
  type BridgeSettings,
  maxInflightOf,
  notificationTopicOf,
} from '../config/sections/bridges.js';
import { describeAddress, describeError } from '../dialing/socket.js';
import { attachSocket } from '../listeners/socket-transport.js';
import { publishFirstByte } from '../mqtt/publish-encoder.js';
import { Reason } from '../mqtt/reason.js';
import type { Broker } from '../session/broker.js';
import { introduction, stopId } from '../session/connection/border.js';
import type { Log } from '../session/log.js';
import { Message, Publication } from '../session/message.js';
import type { ListenerSettings } from '../session/settings.js';
import type { Transport } from '../session/transport.js';
import { type Attempt, BackOff, USEFUL_MS } from './back-off.js';
import { connectPacket, remoteNotificationTopic } from './connect-packet.js';
import type { BridgeContext, BridgeCounts } from './context.js';
import type { Credentials } from './credentials.js';
import { type Accepted, DialError } from './dial.js';
import { Dialer } from './dialer.js';
import { Echoes } from './echoes.js';
import { openLocalSession, replayRetained } from './local-session.js';
import type { BridgeRecords } from './records.js';
import { Recovery } from './recovery.js';
import { RemoteSubscriptions } from './remote-subscriptions.js';
import { TopicMap } from './topic-map.js';
import { type Ending, Uplink } from './uplink.js';

/** A bridge whose files have been read. */
export interface PreparedBridge {
  readonly settings: BridgeSettings;
  readonly credentials: Credentials;
}

export interface BridgeState {
  readonly name: string;
  readonly connected: boolean;
  /** Why the latest attempts to connect failed. */
  readonly error: string | undefined;
}

/** What all bridges of a serving broker share. */
export interface BridgeHost {
  readonly broker: Broker;
  readonly records: BridgeRecords;
  /** The server's limits, which hold for a remote broker as for a client. */
  readonly limits: ListenerSettings;
  readonly log: Log;
}

/** One entry of `[[bridges]]`: keeps a connection up for its session, and reports the state. */
export class Bridge {
  readonly prepared: PreparedBridge;
  readonly context: BridgeContext;
  /** Connected, with an answer to each subscription. */
  isUp = false;
  /** When `isUp` last changed. */
  changedAtMs = Date.now();
  /** The address in use, or last tried. */
  remoteAddress = '';
  private readonly host: BridgeHost;
  private readonly subscriptions: RemoteSubscriptions;
  private readonly recovery: Recovery;
  private readonly dialer: Dialer;
  private readonly backOff: BackOff;
  private readonly stopping = new AbortController();
  /** The last failure logged for each address, so that a long outage takes one line. */
  private readonly failures = new Map<string, string>();
  private uplink: Uplink | undefined;

  constructor(prepared: PreparedBridge, counts: BridgeCounts, host: BridgeHost) {
    const { settings } = prepared;
    const { services } = host.broker;
    const outbound = new TopicMap(settings.topics, 'out');
    const inbound = new TopicMap(settings.topics, 'in');
    const session = openLocalSession(settings, outbound, services);
    services.runtime.losses.tallies.set(session.principal, counts);
    this.prepared = prepared;
    this.host = host;
    this.context = {
      name: settings.name,
      services,
      log: host.log,
      session,
      outbound,
      inbound,
      echoes: new Echoes(),
      counts,
    };
    this.subscriptions = new RemoteSubscriptions(this.context);
    this.recovery = new Recovery(this.context);
    this.dialer = new Dialer(host.limits.connect_timeout * 1000, this.stopping.signal);
    this.backOff = new BackOff(addressesOf(settings).length);
    prepared.credentials.onReload = (): void => this.backOff.stopWaiting();
    this.notify('0');
    void this.keepConnected();
  }

  get state(): BridgeState {
    const error = [...this.failures].map(([address, cause]) => `${address}: ${cause}`).join('; ');
    return { name: this.context.name, connected: this.isUp, error: error || undefined };
  }

  /** Makes no further connection. The present one stays, for the broker to close in order. */
  stopDialling(): void {
    this.stopping.abort();
    this.backOff.stopWaiting();
  }

  /** Leaves the session as it is. */
  stop(cause: string): void {
    this.stopDialling();
    this.uplink?.disconnect(Reason.success, cause);
  }

  /** An empty state clears the topic. */
  notify(state: '0' | '1' | ''): void {
    const { settings } = this.prepared;
    if (!settings.notifications) return;
    const topic = notificationTopicOf(settings);
    this.host.broker.publish({
      vhost: settings.vhost,
      topic,
      payload: Buffer.from(state),
      qos: 1,
      retain: true,
    });
  }

  private async keepConnected(): Promise<void> {
    const { signal } = this.stopping;
    const addresses = addressesOf(this.prepared.settings);
    while (!signal.aborted) {
      const attempt = await this.connectOnce(addresses[this.backOff.turn] as Address);
      if (!signal.aborted) await this.backOff.waitAfter(attempt);
    }
  }

  /** Resolves when the attempt or the connection is over. */
  private async connectOnce(remote: Address): Promise<Attempt> {
    const { name, log, counts } = this.context;
    const address = describeAddress(remote);
    this.remoteAddress = address;
    try {
      const accepted = await this.logIn(remote);
      this.failures.clear();
      const startedAtMs = performance.now();
      const ending = await this.carry(accepted, address);
      if (this.stopping.signal.aborted) return 'failed';
      log.warn({ bridge: name, address, cause: ending.cause }, 'bridge disconnected');
      return this.recovery.ended(ending) || performance.now() - startedAtMs > USEFUL_MS ? 'useful' : 'failed';
    } catch (error) {
      if (this.stopping.signal.aborted) return 'failed';
      const cause = describeError(error);
      const level = this.failures.get(address) === cause ? 'debug' : 'warn';
      log[level]({ bridge: name, address, cause }, 'bridge cannot connect');
      this.failures.set(address, cause);
      counts.connectFailures++;
      if (error instanceof DialError && error.isInDoubt) this.subscriptions.doubt();
      return error instanceof DialError && error.isBadLogin ? 'bad login' : 'failed';
    }
  }

  private logIn(remote: Address): Promise<Accepted> {
    const { settings, credentials } = this.prepared;
    const { limits } = this.host;
    const { brokerId, runtime } = this.context.services;
    const connect = connectPacket(settings, credentials.password, {
      ...introduction(stopId(brokerId, settings.vhost)),
      receiveMaximum: runtime.settings.receive_maximum,
      maximumPacketSize: limits.max_packet_size,
    });
    return this.dialer.logIn({ ...remote, tls: credentials.tls }, connect);
  }

  private carry(accepted: Accepted, address: string): Promise<Ending> {
    return new Promise((resolve) => {
      const onEnd = (ending: Ending): void => {
        this.uplink = undefined;
        if (this.isUp) {
          this.notify('0');
          this.changedAtMs = Date.now();
        }
        this.isUp = false;
        resolve(ending);
      };
      const limits = { ...this.host.limits, max_inflight: maxInflightOf(this.prepared.settings) };
      const open = (transport: Transport): Uplink =>
        new Uplink(transport, accepted, limits, this.context, onEnd);
      const uplink = attachSocket(accepted.socket, open) as Uplink;
      this.uplink = uplink;
      this.open(uplink, address).catch((error: unknown) => uplink.fail(error));
    });
  }

  private async open(uplink: Uplink, address: string): Promise<void> {
    const { name, log, session } = this.context;
    const { records } = this.host;
    const { connect, connack } = uplink.accepted;
    const earlier = records.remoteFilters(session.principal);
    this.notifyRemote(uplink);
    if (earlier !== undefined && !connack.sessionPresent) {
      replayRetained(session);
      if (!connect.cleanStart)
        log.warn({ bridge: name, address }, 'the remote broker no longer has the session');
    }
    const renewal = this.subscriptions.renew(uplink, address, earlier ?? []);
    const [filters] = await Promise.all([renewal, this.recovery.start(uplink, earlier === undefined)]);
    if (uplink.isClosed) return;
    records.setRemoteFilters(session.principal, filters);
    this.isUp = true;
    this.changedAtMs = Date.now();
    this.notify('1');
    const bridgeBit = connect.version === 5 ? undefined : connect.bridge;
    log.info(
      { bridge: name, address, sessionPresent: connack.sessionPresent, bridgeBit },
      'bridge connected',
    );
  }

  private notifyRemote({ crossing }: Uplink): void {
    const topic = remoteNotificationTopic(this.prepared.settings);
    if (topic === undefined) return;
    const state = { topic: Buffer.from(topic), properties: Buffer.alloc(0), payload: Buffer.from('1') };
    const message = Message.from({ ...state, qos: 0, retain: true });
    crossing.border.write(new Publication().open(message), publishFirstByte(0, true, false), 0, undefined);
  }
}
