import type { Bytes } from '../../mqtt/bytes.js';
import { decodePacket } from '../../mqtt/decode.js';
import { encodePacket, plainAckType } from '../../mqtt/encode.js';
import { type AckType, type ControlPacket, type Notice, PacketType } from '../../mqtt/packet.js';
import { Reason, violation } from '../../mqtt/reason.js';
import type { LoggedInClient, LoginAccepted, Principal } from '../access.js';
import type { Session } from '../session.js';
import type { Peer } from '../transport.js';
import type { Authentication } from './authentication.js';
import type { Channel, Services } from './channel.js';
import type { Link } from './link.js';
import { PublishIntake } from './publish-intake.js';
import { subscribe, unsubscribe } from './subscribing.js';

const PINGRESP = encodePacket({ type: PacketType.pingresp }, 4);

export interface ClientTerms {
  readonly session: Session;
  readonly link: Link;
  readonly isBridge: boolean;
  readonly keepAliveSeconds: number;
  /** Kept only for a client that may authenticate again. */
  readonly authentication: Authentication | undefined;
}

/** A logged-in connection: acts on each packet after CONNECT. */
export class Client implements LoggedInClient, ClientTerms {
  readonly session: Session;
  readonly link: Link;
  readonly isBridge: boolean;
  readonly keepAliveSeconds: number;
  readonly authentication: Authentication | undefined;
  /** The reason code with which either side closed. */
  closeReason: number | undefined;
  private readonly channel: Channel;
  private readonly services: Services;
  private readonly intake: PublishIntake;
  private stopWatching: (() => void) | undefined;
  private onDrained: (() => void) | undefined;

  constructor(terms: ClientTerms, channel: Channel, services: Services) {
    this.session = terms.session;
    this.link = terms.link;
    this.isBridge = terms.isBridge;
    this.keepAliveSeconds = terms.keepAliveSeconds;
    this.authentication = terms.authentication;
    this.channel = channel;
    this.services = services;
    const { hooks } = services.runtime;
    hooks?.arrived(this.principal, channel.peer, terms.link.version);
    hooks?.notice(this.principal, { kind: 'connected' });
    this.intake = new PublishIntake(
      terms.session,
      terms.link,
      channel.input,
      services.runtime,
      services.router,
    );
    const { stats } = services.runtime;
    stats.clientsConnectedMax = Math.max(stats.clientsConnectedMax, ++stats.clientsConnected);
  }

  get principal(): Principal {
    return this.session.principal;
  }

  get peer(): Peer {
    return this.channel.peer;
  }

  disconnect(reason: number, cause: string, sendWill?: boolean): void {
    this.channel.disconnect(reason, cause, sendWill);
  }

  watchedBy({ watch }: LoginAccepted): void {
    this.stopWatching?.();
    this.stopWatching = undefined;
    const stopWatching = watch?.(this);
    if (this.channel.isClosed) stopWatching?.();
    else this.stopWatching = stopWatching;
  }

  /** Returns false when the packet must be offered again. */
  packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
    const { link } = this;
    const { commits } = this.services.runtime;
    commits.required = 0;
    const type = bytes.view.getUint8(start) >> 4;
    if (type === PacketType.publish) {
      if (!this.intake.take(bytes, start, bodyStart, end)) return false;
    } else {
      if (this.intake.pipeline?.holdsBack(type, end - bodyStart < 2 ? 0 : bytes.view.getUint16(bodyStart)))
        return false;
      const ackType = end - start === 4 ? plainAckType(bytes.view.getInt32(start)) : undefined;
      if (ackType !== undefined) this.acknowledged(ackType, bytes.view.getUint16(bodyStart), Reason.success);
      else this.dispatch(decodePacket(bytes, start, bodyStart, end, link.version));
    }
    if (commits.required > 0 || link.holdsTooMany || link.isIgnored) this.slowDown(type);
    return true;
  }

  drained(): void {
    this.link.drained();
    this.session.mailbox.pump();
    if (!this.link.isIgnored) this.onDrained?.();
  }

  caughtUp(): void {
    this.intake.caughtUp();
  }

  /** Whether plugins still have messages of this client. If so, its input catches up once they are routed. */
  waitForMessages(): boolean {
    return this.intake.pipeline?.waitUntilEmpty() === true;
  }

  /** Parts from the session. */
  close(sendWill: boolean): void {
    const { sessions, wills, runtime } = this.services;
    runtime.stats.clientsConnected--;
    this.stopWatching?.();
    this.intake.close();
    this.link.close();
    runtime.hooks?.notice(this.principal, { kind: 'disconnected', reason: this.closeReason });
    if (!sendWill) wills.discard(this.session.key);
    sessions.leave(this.session);
  }

  /** Stops reading from a client that adds work faster than the store, or it itself, takes it away. */
  private slowDown(type: number): void {
    const { link } = this;
    const { input } = this.channel;
    const { commits, stats } = this.services.runtime;
    if (input.isWaiting) return;
    // A subscriber's acknowledgements only ever shrink the store.
    const addsToStore = commits.required > 0 && (type < PacketType.puback || type > PacketType.pubcomp);
    if (link.holdsTooMany || (addsToStore && commits.isBacklogged)) {
      stats.storagePauses++;
      const ticket = Math.max(commits.required, link.lastHeldTicket);
      this.session.mailbox.holdUntil(ticket);
      input.afterCommit(ticket);
    } else if (link.isIgnored) {
      input.after(
        new Promise<void>((resolve) => {
          this.onDrained = resolve;
        }),
      );
    }
  }

  private acknowledged(type: AckType, packetId: number, reason: number): void {
    if (type !== PacketType.pubrel) {
      this.session.mailbox.acknowledged(type, packetId, reason);
      return;
    }
    const answer = this.session.removeReceipt(packetId) ? Reason.success : Reason.packetIdentifierNotFound;
    this.link.acknowledge(PacketType.pubcomp, packetId, answer, this.services.runtime.commits.required);
  }

  private dispatch(packet: ControlPacket): void {
    const { runtime } = this.services;
    switch (packet.type) {
      case PacketType.puback:
      case PacketType.pubrec:
      case PacketType.pubrel:
      case PacketType.pubcomp:
        this.acknowledged(packet.type, packet.packetId, packet.reason);
        break;
      case PacketType.subscribe:
        subscribe(this, packet, this.channel.input, runtime);
        break;
      case PacketType.unsubscribe:
        unsubscribe(this, packet, this.channel.input, runtime);
        break;
      case PacketType.pingreq:
        this.link.send(PINGRESP);
        break;
      case PacketType.disconnect:
        this.leave(packet);
        break;
      case PacketType.auth:
        if (this.authentication === undefined) throw violation('AUTH came, but CONNECT named no method');
        this.authentication.receive(packet, this.principal, (login) => this.watchedBy(login));
        break;
      default:
        throw violation(`packet type ${packet.type} is not for a connected client to send`);
    }
  }

  private leave({ reason, properties }: Notice): void {
    const { sessions } = this.services;
    const seconds = properties.sessionExpiryInterval;
    if (seconds !== undefined) {
      if (seconds > 0 && !this.session.isPersistent)
        throw violation('DISCONNECT lengthens a session expiry of 0');
      sessions.setExpiry(this.session, sessions.grantedExpiry(seconds));
    }
    this.closeReason = reason;
    this.channel.close('disconnected', reason !== Reason.success);
  }
}
