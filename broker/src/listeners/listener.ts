import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import type { ResolvedListener } from '../config/sections/listeners.js';
import { TokenBucket } from '../session/connection/rate-limit.js';
import { type Log, ThrottledLog } from '../session/log.js';
import type { Transport, TransportEvents } from '../session/transport.js';
import { addressMatcher, plainAddress } from './address.js';
import type { Bind } from './bind.js';
import { type Accept, Client, describeRefusal, type Refusal } from './client.js';
import type { Gate, Handshake } from './handshake.js';
import type { Occupancy } from './occupancy.js';
import { readProxyHeader } from './proxy-header.js';
import { attachSocket } from './socket-transport.js';
import type { ServerTls } from './tls/server-tls.js';
import type { RenderMetrics } from './websocket/http-routes.js';

export interface PreparedListener {
  readonly settings: ResolvedListener;
  readonly tls: ServerTls | undefined;
  readonly bind: Bind;
}

/** What all listeners share while they are open. */
export interface ListenerContext {
  readonly renderMetrics: RenderMetrics;
  readonly accept: Accept;
  readonly log: Log;
  readonly occupancy: Occupancy;
  countRefusal(listener: string, cause: Refusal): void;
}

/** A socket that fails also closes, and closing is what the listener acts on. */
function ignoreError(): void {}

/** One bound socket: admits connections and takes each through PROXY, TLS and WebSocket to MQTT. */
export class Listener implements Gate {
  readonly settings: ResolvedListener;
  readonly clients = new Map<Socket, Client>();
  private readonly context: ListenerContext;
  private readonly warnings: ThrottledLog;
  private readonly server: Server;
  private readonly closing = new AbortController();
  private readonly isPlain: boolean;
  private readonly isProxy: ((address: string) => boolean) | undefined;
  private readonly forget: (this: Socket) => void;
  private readonly rate: TokenBucket | undefined;
  private rateRefilledAtMs = 0;
  private emptied: (() => void) | undefined;
  /** What follows the PROXY header, if there is one. */
  private handshake: Handshake = (client, stream) => {
    attachSocket(stream, (transport) => this.startMqtt(client, transport));
  };

  private constructor(settings: ResolvedListener, context: ListenerContext) {
    this.settings = settings;
    this.context = context;
    this.warnings = new ThrottledLog(context.log);
    this.isPlain = !settings.proxy_protocol && !settings.tls && settings.protocol === 'mqtt';
    this.isProxy = settings.proxy_from && addressMatcher(settings.proxy_from);
    const { max_connection_rate: rate, connection_rate_burst: burst } = settings;
    this.rate = rate === undefined ? undefined : new TokenBucket(rate, burst);
    this.server = createServer({ noDelay: true }, (socket) => this.admit(socket));
    const listener = this;
    // One function for every socket, which it knows by `this`.
    this.forget = function (this: Socket): void {
      listener.release(this);
    };
  }

  static async open({ settings, tls, bind }: PreparedListener, context: ListenerContext): Promise<Listener> {
    const listener = new Listener(settings, context);
    if (settings.protocol === 'websocket') {
      const { webSocketHandshake } = await import('./websocket/handshake.js');
      listener.handshake = await webSocketHandshake(listener, context.renderMetrics);
    }
    if (tls) {
      const { tlsHandshake } = await import('./tls/handshake.js');
      listener.handshake = tlsHandshake(tls, listener, listener.handshake);
    }
    try {
      await bind(listener.server);
    } catch (error) {
      listener.closing.abort();
      throw error;
    }
    listener.server.on('error', ({ message }: Error) =>
      listener.warnings.warn({ listener: settings.name, detail: message }, 'cannot accept a connection'),
    );
    return listener;
  }

  get closed(): AbortSignal {
    return this.closing.signal;
  }

  /** The socket's path, or its address with the port that the system picked for port 0. */
  get boundTo(): { path: string } | { host: string; port: number } {
    const { path, host, port = 0 } = this.settings;
    return path ? { path } : { host, port: (this.server.address() as AddressInfo | null)?.port ?? port };
  }

  report(client: Client, cause: Refusal, detail?: string): void {
    this.context.countRefusal(this.settings.name, cause);
    this.warn(client, describeRefusal(cause), detail);
  }

  warn({ address, port }: Client, message: string, detail?: string): void {
    this.warnings.warn({ listener: this.settings.name, address, port, detail }, message);
  }

  startMqtt(client: Client, transport: Transport): TransportEvents {
    client.stopHandshakeTimer();
    client.events = this.context.accept(transport, this.settings, client);
    return client.events;
  }

  /** Unbinds, and drops the connections on which MQTT has not begun. */
  stopAccepting(): void {
    if (this.server.listening) this.server.close();
    for (const { events, socket } of this.clients.values()) if (events === undefined) socket.destroy();
  }

  /** Resolves once every socket has closed, which those still open after `graceMs` are made to do. */
  async close(graceMs: number): Promise<void> {
    this.stopAccepting();
    this.closing.abort();
    if (this.clients.size === 0) return;
    const timer = setTimeout(() => {
      for (const socket of this.clients.keys()) socket.destroy();
    }, graceMs);
    await new Promise<void>((resolve) => {
      this.emptied = resolve;
    });
    clearTimeout(timer);
  }

  private admit(socket: Socket): void {
    const address = socket.remoteAddress;
    // Reset before it was accepted. With no address it would pass for a client of a Unix socket.
    if (address === undefined && this.settings.path === undefined) {
      socket.destroy();
      return;
    }
    const client = new Client(socket, address && plainAddress(address));
    const refusal = this.refusalOf(client);
    if (refusal) {
      this.refuse(client, refusal);
      return;
    }
    this.context.occupancy.enter();
    this.clients.set(socket, client);
    socket.on('close', this.forget);
    if (!this.isPlain) {
      socket.on('error', ignoreError);
      client.handshakeTimer = setTimeout(() => this.timeOut(client), this.settings.connect_timeout * 1000);
    }
    if (this.settings.proxy_protocol) this.readHeader(client);
    else this.proceed(client);
  }

  private refusalOf({ address, acceptedAtMs }: Client): Refusal | undefined {
    if (this.isProxy && address !== undefined && !this.isProxy(address)) return 'proxy_from';
    if (this.context.occupancy.isFull) return 'max_connections';
    if (this.clients.size >= (this.settings.max_connections ?? Infinity)) return 'listener_max_connections';
    return this.isWithinRate(acceptedAtMs) ? undefined : 'max_connection_rate';
  }

  private isWithinRate(nowMs: number): boolean {
    if (this.rate === undefined) return true;
    this.rate.refill((nowMs - this.rateRefilledAtMs) / 1000, false);
    this.rateRefilledAtMs = nowMs;
    if (this.rate.waitMs(1) > 0) return false;
    this.rate.take(1);
    return true;
  }

  private readHeader(client: Client): void {
    readProxyHeader(client.socket, (header): void => {
      if (header instanceof Error) {
        this.refuse(client, 'proxy_header', header.message);
        return;
      }
      client.address = header.source?.address ?? client.address;
      client.port = header.source?.port ?? client.port;
      if (this.settings.proxy_identity_as_username) client.provenUsername = header.verifiedName;
      this.proceed(client);
    });
  }

  /** Goes on with a client whose true address is known. */
  private proceed(client: Client): void {
    if (this.context.occupancy.claimAddress(client)) this.handshake(client, client.socket);
    else this.refuse(client, 'max_connections_per_ip');
  }

  private refuse(client: Client, cause: Refusal, detail?: string): void {
    this.report(client, cause, detail);
    client.socket.destroy();
  }

  private timeOut(client: Client): void {
    // A port probe that sends nothing is not worth a line.
    if (client.socket.bytesRead === 0) client.socket.destroy();
    else this.refuse(client, 'connect_timeout');
  }

  private release(socket: Socket): void {
    const client = this.clients.get(socket) as Client;
    this.clients.delete(socket);
    client.stopHandshakeTimer();
    this.context.occupancy.leave(client);
    if (this.clients.size === 0) this.emptied?.();
  }
}
