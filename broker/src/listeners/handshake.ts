import type { Socket } from 'node:net';
import type { ResolvedListener } from '../config/sections/listeners.js';
import type { Transport, TransportEvents } from '../session/transport.js';
import type { Client, Refusal } from './client.js';

/** One step between accepting a socket and MQTT. `stream` is the socket, or the TLS stream over it. */
export type Handshake = (client: Client, stream: Socket) => void;

/** What a handshake needs from its listener. */
export interface Gate {
  readonly settings: ResolvedListener;
  readonly clients: ReadonlyMap<Socket, Client>;
  /** Aborts when the listener closes for good. */
  readonly closed: AbortSignal;
  /** Counts and logs a refusal. Closing the socket is left to the caller. */
  report(client: Client, cause: Refusal, detail?: string): void;
  /** A rate-limited warning, whose message must be a constant. */
  warn(client: Client, message: string): void;
  startMqtt(client: Client, transport: Transport): TransportEvents;
}
