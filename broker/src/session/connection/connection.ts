import { Bytes, varintSize } from '../../mqtt/bytes.js';
import { announcesVersion5, decodePacket } from '../../mqtt/decode.js';
import { PacketType, type Version } from '../../mqtt/packet.js';
import { malformed, ProtocolError, Reason, violation } from '../../mqtt/reason.js';
import { ADMIN_REALM } from '../access.js';
import { describeClient } from '../losses.js';
import type { ListenerSettings } from '../settings.js';
import { Timer, type TimerOwner } from '../timers.js';
import type { Peer, Transport, TransportEvents } from '../transport.js';
import type { Visit } from '../visits.js';
import type { Services } from './channel.js';
import type { Client } from './client.js';
import { dismissal, refusal } from './farewell.js';
import { Handshake, type HandshakeOwner } from './handshake.js';
import { Input, type InputOwner } from './input.js';
import { Outbox, type OutboxOwner } from './outbox.js';
import { readBuffer } from './read-buffer.js';

/** One network connection: its limits and deadlines, and how it ends. */
export class Connection implements TransportEvents, HandshakeOwner, InputOwner, OutboxOwner, TimerOwner {
  readonly listener: ListenerSettings;
  readonly peer: Peer;
  readonly input: Input;
  readonly outbox: Outbox;
  isClosed = false;
  private readonly services: Services;
  private readonly timer = new Timer(this);
  private version: Version = 4;
  private maxPacketBytes: number;
  /** From CONNECT until CONNACK. */
  private handshake: Handshake | undefined;
  private client: Client | undefined;
  /** By `performance.now()`; 0 until the first byte. */
  private lastHeardMs = 0;
  /** Why the peer closed, while packets that it sent before still wait. */
  private closingCause: string | undefined;
  private cleanStart = false;
  private receivedBytes = 0;

  constructor(transport: Transport, listener: ListenerSettings, peer: Peer, services: Services) {
    const { runtime } = services;
    this.listener = listener;
    this.peer = peer;
    this.services = services;
    this.maxPacketBytes = Math.min(listener.max_connect_packet_size, listener.max_packet_size);
    this.input = new Input(transport, this, runtime, services.partials);
    this.outbox = new Outbox(transport, services.buffers, runtime.stats, this);
    services.channels.add(this);
    runtime.stats.connectionsTotal++;
    this.scheduleDeadline();
  }

  get loggedIn(): boolean {
    return this.client !== undefined;
  }

  received(chunk: Buffer): void {
    if (chunk.length > 0) this.receive(new Bytes(chunk), chunk.length);
  }

  receivedInPlace(length: number): void {
    this.receive(readBuffer, length);
    this.services.buffers.releaseRead(length);
  }

  holding(bytes: number): void {
    this.input.holding(bytes);
  }

  admit(bytes: Bytes, start: number, bodyStart: number, end: number, arrivedEnd: number): void {
    if (this.client === undefined) this.admitBeforeLogin(bytes, start, bodyStart, arrivedEnd);
    if (end - start > this.maxPacketBytes) throw this.tooLarge(end - start);
    if (
      bodyStart - start > 2 &&
      this.version === 5 &&
      bodyStart - start !== 1 + varintSize(end - bodyStart)
    ) {
      throw malformed('the remaining length is longer than it may be');
    }
  }

  packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
    if (this.client !== undefined) return this.client.packet(bytes, start, bodyStart, end);
    const packet = decodePacket(bytes, start, bodyStart, end, this.version);
    if (packet.type === PacketType.connect) {
      this.version = packet.version;
      this.cleanStart = packet.cleanStart;
      this.handshake = new Handshake(packet, this, this.services);
      this.handshake.start();
    } else if (packet.type === PacketType.auth) {
      this.handshake?.receive(packet);
    } else {
      this.close('disconnected', false);
    }
    return true;
  }

  admitted(client: Client): void {
    this.client = client;
    this.version = client.link.version;
    this.maxPacketBytes = this.listener.max_packet_size;
  }

  acknowledged(): void {
    this.handshake = undefined;
    this.lastHeardMs = performance.now();
    this.scheduleDeadline();
    this.report('client connected', { version: this.version });
  }

  caughtUp(): void {
    this.lastHeardMs = performance.now();
    if (this.closingCause === undefined) this.client?.caughtUp();
    else if (!this.client?.waitForMessages()) this.close(this.closingCause, true);
  }

  blocked(): void {
    const { timers, settings } = this.services.runtime;
    timers.setAtLatest(this.timer, settings.write_timeout * 1000);
  }

  drained(): void {
    if (this.isClosed) return;
    this.outbox.drained();
    this.client?.drained();
  }

  closed(cause: string): void {
    if (this.isClosed) return;
    // Nothing more can leave: queued messages must stay queued, and nothing else may wait for that.
    this.client?.session.mailbox.stopSending();
    this.drained();
    // A client may send its last messages and DISCONNECT, and close, while an earlier packet waits.
    if (this.input.hasUnread || this.client?.waitForMessages()) this.closingCause ??= cause;
    else this.close(cause, true);
  }

  fail(error: unknown): void {
    if (error instanceof ProtocolError) {
      this.disconnect(error.reason, error.message, true, error.reasonString);
      return;
    }
    this.services.log.error(this.describe({ error }), 'closing a connection after an unexpected error');
    this.disconnect(Reason.unspecifiedError, 'unexpected error');
  }

  disconnect(reason: number, cause: string, sendWill = true, reasonString?: string): void {
    if (this.isClosed) return;
    if (this.client !== undefined) this.client.closeReason = reason;
    const { version } = this;
    const { settings } = this.services.runtime;
    const maxBytes = this.handshake?.connect.properties.maximumPacketSize;
    const lastWords = this.isEstablished
      ? dismissal(reason, version)
      : refusal(reason, version, settings, maxBytes, reasonString);
    const isSilent =
      this.handshake === undefined && this.client === undefined && reason === Reason.serverShuttingDown;
    if (lastWords !== undefined && !isSilent) this.outbox.write(lastWords);
    this.close(cause, sendWill);
  }

  close(cause: string, sendWill: boolean): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.services.channels.delete(this);
    this.services.runtime.timers.cancel(this.timer);
    this.input.close();
    // A port probe sends nothing, and is not worth a line.
    if (this.lastHeardMs > 0)
      this.report(this.isEstablished ? 'client disconnected' : 'client refused', { cause });
    this.recordDeparture(cause);
    this.handshake?.trace?.refused(cause);
    this.client?.close(sendWill);
    this.outbox.end();
  }

  visit(end?: Visit['end']): Visit {
    const { client, peer } = this;
    return {
      address: peer.address,
      version: this.version,
      keepAliveSeconds: client?.keepAliveSeconds ?? 0,
      cleanStart: this.cleanStart,
      connectedAtMs: Date.now() - (performance.now() - peer.acceptedAtMs),
      messagesIn: client?.link.messagesIn ?? 0,
      messagesOut: client?.link.messagesOut ?? 0,
      bytesIn: this.receivedBytes,
      bytesOut: this.outbox.sentBytes,
      end,
    };
  }

  timerFired(): void {
    const nowMs = performance.now();
    // A client that we are not reading from cannot be blamed for its silence.
    if (this.input.isWaiting && this.isEstablished) this.lastHeardMs = nowMs;
    if (nowMs >= this.writeDeadlineMs) {
      this.services.runtime.losses.warn(
        'closed a client that stopped reading',
        this.client?.principal,
        'write_timeout',
      );
      this.close('write_timeout passed', true);
    } else if (nowMs < this.readDeadlineMs) {
      this.scheduleDeadline();
    } else if (this.isEstablished) {
      this.disconnect(Reason.keepAliveTimeout, 'keep-alive passed');
    } else if (this.input.isWaiting) {
      this.disconnect(
        Reason.serverUnavailable,
        'connect_timeout passed while its login or the store was busy',
      );
    } else {
      this.close('connect_timeout passed', true);
    }
  }

  private receive(bytes: Bytes, length: number): void {
    const { stats, commits } = this.services.runtime;
    this.lastHeardMs = performance.now();
    stats.bytesReceived += length;
    this.receivedBytes += length;
    if (!commits.isDeposedAt(this.lastHeardMs)) this.input.receive(bytes, length);
  }

  private get isEstablished(): boolean {
    return this.client !== undefined && this.handshake === undefined;
  }

  private get readDeadlineMs(): number {
    if (!this.isEstablished) return this.peer.acceptedAtMs + this.listener.connect_timeout * 1000;
    return this.lastHeardMs + (this.client?.keepAliveSeconds || Infinity) * 1500;
  }

  private get writeDeadlineMs(): number {
    return (this.outbox.blockedSinceMs ?? Infinity) + this.services.runtime.settings.write_timeout * 1000;
  }

  private scheduleDeadline(): void {
    const { timers } = this.services.runtime;
    const deadlineMs = Math.min(this.readDeadlineMs, this.writeDeadlineMs);
    if (deadlineMs === Infinity) timers.cancel(this.timer);
    else timers.set(this.timer, deadlineMs - performance.now());
  }

  private admitBeforeLogin(bytes: Bytes, start: number, bodyStart: number, arrivedEnd: number): void {
    const type = bytes.view.getUint8(start) >> 4;
    if (this.handshake !== undefined) {
      if (type !== PacketType.auth && type !== PacketType.disconnect)
        throw violation('the login is not finished');
    } else if (type !== PacketType.connect) {
      throw violation('the first packet is not CONNECT');
    } else if (announcesVersion5(bytes, bodyStart, arrivedEnd)) {
      this.version = 5;
    }
  }

  private tooLarge(size: number): ProtocolError {
    const isGeneral = this.maxPacketBytes === this.listener.max_packet_size;
    const option = isGeneral ? 'max_packet_size' : 'max_connect_packet_size';
    this.services.runtime.losses.tooLarge(this.describe({ size, option }));
    return new ProtocolError(Reason.packetTooLarge, `a packet of ${size} bytes is over ${option}`);
  }

  private recordDeparture(cause: string): void {
    const { client, handshake, listener, peer } = this;
    const who = client?.principal ?? { clientId: handshake?.clientId, username: handshake?.connect.username };
    const atMs = Date.now();
    if (client?.session.isPersistent) client.session.lastVisit = this.visit({ atMs, cause });
    if (who.clientId === undefined || listener.name === ADMIN_REALM) return;
    this.services.departures.add({
      atMs,
      cause,
      clientId: who.clientId,
      username: who.username,
      vhost: client?.principal.vhost,
      mountPoint: listener.mount_point,
      listener: listener.name,
      address: peer.address,
    });
  }

  private describe(fields: object): object {
    const { client, handshake, peer } = this;
    const who = client
      ? describeClient(client.principal)
      : { client: handshake?.clientId, username: handshake?.connect.username };
    // A spread that more keys follow would make Node 20 build a new hidden class for each line.
    return Object.assign(
      who,
      { address: peer.address, port: peer.port, listener: this.listener.name },
      fields,
    );
  }

  private report(message: string, fields: object): void {
    const { log } = this.services;
    if (log.isLevelEnabled('info')) log.info(this.describe(fields), message);
  }
}
