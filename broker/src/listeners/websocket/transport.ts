import type { Socket } from 'node:net';
import { type RawData, WebSocket } from 'ws';
import { Reason } from '../../mqtt/reason.js';
import type { Transport, TransportEvents } from '../../session/transport.js';

const CLOSE_NORMAL = 1000;
const CLOSE_TOO_BIG = 1009;

/** What a client's unfragmented frame of this payload takes on the wire. */
function frameBytes(payloadBytes: number): number {
  return payloadBytes + (payloadBytes < 126 ? 6 : payloadBytes < 65_536 ? 8 : 14);
}

/** `ws` closes on an oversized message before it says so; this leaves time to send the MQTT reason first. */
export class MqttWebSocket extends WebSocket {
  override close(code?: number, reason?: string | Buffer): void {
    if (code === CLOSE_TOO_BIG) this.emit('oversize');
    super.close(code, reason);
  }
}

export interface WebSocketLimits {
  readonly maxBytesBeforeLogin: number;
  /** Reports a limit that a client ran into. The message is a constant that names the option. */
  warn(message: string): void;
}

export class WebSocketTransport implements Transport {
  private readonly events: TransportEvents;
  private readonly webSocket: WebSocket;
  private readonly stream: Socket;
  private readonly limits: WebSocketLimits;
  private bytesLeftBeforeLogin: number;
  /** What `ws` keeps of a message whose end has not arrived: it passes on only whole ones. */
  private unfinishedBytes = 0;
  private lastReadBytes = 0;
  private writesPending = 0;
  private owesDrain = false;

  constructor(
    webSocket: WebSocket,
    stream: Socket,
    limits: WebSocketLimits,
    open: (transport: Transport) => TransportEvents,
  ) {
    this.webSocket = webSocket;
    this.stream = stream;
    this.limits = limits;
    this.bytesLeftBeforeLogin = limits.maxBytesBeforeLogin;
    this.events = open(this);
    const countControlFrame = (payload: Buffer): void => {
      this.unfinishedBytes -= frameBytes(payload.length);
    };
    webSocket
      .on('message', (message: RawData, isBinary: boolean) => this.receive(message as Buffer, isBinary))
      .on('ping', countControlFrame)
      .on('pong', countControlFrame)
      .on('oversize', () => this.refuseOversize())
      .on('error', (error: Error) => this.events.closed(error.message))
      .on('close', () => this.events.closed('connection closed'));
    // These run either side of the listener of `ws`, which emits the messages that a read completes.
    stream.prependListener('data', (read: Buffer) => this.beforeRead(read.length));
    stream.on('data', (read: Buffer) => this.afterRead(read.length));
  }

  write(parts: readonly Buffer[]): boolean {
    this.writesPending++;
    // One unfragmented message is what every client library can read.
    this.webSocket.send(parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts), this.written);
    this.owesDrain = this.stream.writableLength > 0;
    return !this.owesDrain;
  }

  pause(): void {
    this.webSocket.pause();
  }

  resume(): void {
    this.webSocket.resume();
  }

  end(): void {
    this.webSocket.close(CLOSE_NORMAL);
    // The peer's close frame has to be read.
    this.webSocket.resume();
  }

  private readonly written = (error?: Error): void => {
    if (--this.writesPending > 0 || !this.owesDrain || error || !this.stream.writable) return;
    this.owesDrain = false;
    this.events.drained();
  };

  private receive(message: Buffer, isBinary: boolean): void {
    // The headers of further fragments are unknown here, but only this read can hold the next message's start.
    this.unfinishedBytes = Math.min(this.unfinishedBytes - frameBytes(message.length), this.lastReadBytes);
    if (!isBinary) this.events.disconnect(Reason.protocolError, 'a WebSocket text frame');
    else if (message.length > 0) this.events.received(message);
  }

  private beforeRead(bytes: number): void {
    this.lastReadBytes = bytes;
    this.unfinishedBytes += bytes;
  }

  private afterRead(bytes: number): void {
    if (this.stream.destroyed) return;
    this.events.holding(this.unfinishedBytes);
    this.bytesLeftBeforeLogin = this.events.loggedIn ? Infinity : this.bytesLeftBeforeLogin - bytes;
    if (this.bytesLeftBeforeLogin >= 0) return;
    this.limits.warn('connection closed: over twice max_connect_packet_size sent before login');
    this.events.disconnect(Reason.packetTooLarge, 'too many bytes before login');
    // With no closing handshake, during which `ws` would go on buffering.
    this.webSocket.terminate();
  }

  private refuseOversize(): void {
    this.limits.warn('connection closed: a WebSocket message is far over max_packet_size');
    this.events.disconnect(Reason.packetTooLarge, 'a WebSocket message is too large');
  }
}
