import type { Socket } from 'node:net';
import type { ListenerSettings } from '../session/settings.js';
import type { Peer, Transport, TransportEvents } from '../session/transport.js';
import type { IssuedCertificate } from './tls/client-certificate.js';

/** Hands a stream that has finished its handshakes to the MQTT core. */
export type Accept = (transport: Transport, listener: ListenerSettings, peer: Peer) => TransportEvents;

/** An accepted socket, and what each handshake has found out about it so far. */
export class Client implements Peer {
  /** The socket as accepted, beneath any TLS. Its closing ends the client. */
  readonly socket: Socket;
  readonly acceptedAtMs: number = performance.now();
  address: string | undefined;
  port: number | undefined;
  provenUsername: string | undefined;
  channelBinding: (() => Buffer) | undefined;
  /** Kept only while revocation lists are in use, to be looked up again when they change. */
  chain: readonly IssuedCertificate[] | undefined;
  /** The address group that this client counts against. */
  countedAs: string | undefined;
  /** Runs until MQTT begins. Plain TCP has none. */
  handshakeTimer: NodeJS.Timeout | undefined;
  /** Set once MQTT begins. */
  events: TransportEvents | undefined;

  constructor(socket: Socket, address: string | undefined) {
    this.socket = socket;
    this.address = address;
    this.port = socket.remotePort;
  }

  stopHandshakeTimer(): void {
    clearTimeout(this.handshakeTimer);
    this.handshakeTimer = undefined;
  }
}

const REFUSALS = {
  max_connections: 'connection refused: [server] max_connections reached',
  listener_max_connections: "connection refused: the listener's max_connections reached",
  max_connections_per_ip: 'connection refused: max_connections_per_ip reached',
  max_connection_rate: 'connection refused: max_connection_rate exceeded',
  proxy_from: 'connection refused: its address is not in proxy_from',
  proxy_header: 'connection refused: bad PROXY header',
  tls_handshake: 'connection refused: the TLS handshake failed',
  client_certificate: 'connection refused: bad client certificate',
  allowed_origins: 'connection refused: its Origin is not in allowed_origins',
  websocket_handshake: 'connection refused: bad WebSocket upgrade',
  connect_timeout: 'connection closed: its handshakes outlasted connect_timeout',
} as const;

/** Why a listener turned a connection away before MQTT began. Also a metric label. */
export type Refusal = keyof typeof REFUSALS;

export function describeRefusal(cause: Refusal): string {
  return REFUSALS[cause];
}
