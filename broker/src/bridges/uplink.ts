import { describeReason } from '../dialing/reasons.js';
import type { Bytes } from '../mqtt/bytes.js';
import { decodePacket } from '../mqtt/decode.js';
import { type Ack, type ControlPacket, PacketType } from '../mqtt/packet.js';
import { NO_PROPERTIES } from '../mqtt/properties.js';
import { isFailure, Reason, violation } from '../mqtt/reason.js';
import { Border, introducedId, stopId } from '../session/connection/border.js';
import { Client } from '../session/connection/client.js';
import { Connection } from '../session/connection/connection.js';
import { Link } from '../session/connection/link.js';
import type { Delivery } from '../session/delivery/delivery.js';
import { Stage } from '../session/journal.js';
import { ThrottledLog } from '../session/log.js';
import { NEVER_EXPIRES } from '../session/session.js';
import type { ListenerSettings } from '../session/settings.js';
import type { Transport } from '../session/transport.js';
import type { BridgeContext } from './context.js';
import { Crossing } from './crossing.js';
import type { Accepted } from './dial.js';

/** MQTT 3.1.1 cannot announce a limit, so a larger message is read, up to this, in order to skip it. */
const MAX_SKIPPED_BYTES = 64 * 1024 * 1024;
const PINGS_PER_KEEP_ALIVE = 1.25;

export interface Ending {
  readonly cause: string;
  /** The remote's reason if it was the one to close; a bare close counts as an unspecified error. */
  readonly remoteReason: number | undefined;
  /** The oldest message that was sent and had no answer. */
  readonly unanswered: Delivery | undefined;
}

/**
 * The connection to the remote broker, as the connection of the bridge's own session. Messages and their
 * acknowledgements take the path of any client's; this adds what only the dialling side sends and hears.
 */
export class Uplink extends Connection {
  readonly link: Link;
  readonly accepted: Accepted;
  readonly peerId: string | undefined;
  readonly crossing: Crossing;
  private readonly bridge: BridgeContext;
  private readonly onEnd: (ending: Ending) => void;
  private readonly awaited = new Map<number, (answer: ControlPacket) => void>();
  private readonly pinger: NodeJS.Timeout | undefined;
  private readonly warnings: ThrottledLog;
  private remoteReason: number | undefined;

  constructor(
    transport: Transport,
    accepted: Accepted,
    limits: ListenerSettings,
    bridge: BridgeContext,
    onEnd: (ending: Ending) => void,
  ) {
    const { socket, connect, connack } = accepted;
    const { services, session } = bridge;
    const { runtime } = services;
    const peer = { address: socket.remoteAddress, port: socket.remotePort, acceptedAtMs: performance.now() };
    super(
      transport,
      { ...limits, max_packet_size: Math.max(limits.max_packet_size, MAX_SKIPPED_BYTES) },
      peer,
      services,
    );
    this.accepted = accepted;
    this.bridge = bridge;
    this.onEnd = onEnd;
    this.warnings = new ThrottledLog(bridge.log);
    this.peerId = introducedId(connack.properties);
    // An alias would come before the trail, which must be a message's first property.
    const properties = { ...connack.properties, topicAliasMaximum: 0 };
    const link = new Link(this.outbox, { version: connect.version, properties }, limits, runtime);
    const { principal } = session;
    const ownId = stopId(services.brokerId, principal.vhost);
    const border = new Border({ principal, ownId, peerId: this.peerId }, link.messages, runtime.losses);
    this.link = link;
    this.crossing = new Crossing(bridge, border, properties, limits.max_packet_size, (packetId, mayBeHeld) =>
      setImmediate(() => this.settle(packetId, mayBeHeld)),
    );
    link.guard(this.crossing);

    const keepAliveSeconds = properties.serverKeepAlive ?? connect.keepAliveSeconds;
    services.sessions.open({ subject: session, cleanStart: false, expirySeconds: NEVER_EXPIRES }, this);
    this.admitted(
      new Client(
        { session, link, keepAliveSeconds, isBridge: true, authentication: undefined },
        this,
        services,
      ),
    );
    this.acknowledged();
    if (keepAliveSeconds === 0) return;
    const ping = (): void => this.send({ type: PacketType.pingreq });
    this.pinger = setInterval(ping, (keepAliveSeconds * 1000) / PINGS_PER_KEEP_ALIVE);
  }

  send(packet: ControlPacket): void {
    if (!this.isClosed) this.link.send(this.link.encode(packet));
  }

  /** The next packet of this type and id, which nothing else then sees. Never settles after a close. */
  answer(type: number, packetId = 0, timeoutMs?: number): Promise<ControlPacket | undefined> {
    const key = (type << 16) | packetId;
    return new Promise((resolve) => {
      const finish = (answer?: ControlPacket): void => {
        clearTimeout(timer);
        if (this.awaited.delete(key)) resolve(answer);
      };
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs).unref();
      this.awaited.set(key, finish);
    });
  }

  /** Lets the queue flow. `first` answers a message that was sent ahead of it. */
  startSending(first?: Ack): void {
    const { link } = this;
    const { mailbox } = this.bridge.session;
    if (this.isClosed) return;
    const { window } = link;
    link.window = 0;
    mailbox.connect(link);
    if (first !== undefined) this.takeAck(first);
    link.window = window;
    mailbox.pump();
  }

  override packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
    const { crossing, bridge } = this;
    const type = bytes.view.getUint8(start) >> 4;
    if (type === PacketType.publish) {
      crossing.hasAdmitted = false;
      const isTaken = super.packet(bytes, start, bodyStart, end);
      if (isTaken && crossing.hasAdmitted) bridge.counts.forwardedIn++;
      return isTaken;
    }
    const isPlainAck = type >= PacketType.puback && type <= PacketType.pubcomp && end - start === 4;
    if (type === PacketType.pubrel || (isPlainAck && crossing.maxQos === 2 && this.awaited.size === 0)) {
      return super.packet(bytes, start, bodyStart, end);
    }
    this.dispatch(decodePacket(bytes, start, bodyStart, end, this.link.version));
    return true;
  }

  override closed(cause: string): void {
    this.remoteReason ??= Reason.unspecifiedError;
    super.closed(cause);
  }

  /** The remote publishes our will, which says that the bridge is down. */
  override disconnect(_reason: number, cause: string): void {
    const reason = Reason.disconnectWithWill;
    if (this.link.version === 5)
      this.send({ type: PacketType.disconnect, reason, properties: NO_PROPERTIES });
    this.close(cause, true);
  }

  override close(cause: string, sendWill: boolean): void {
    if (this.isClosed) return;
    const { window } = this.bridge.session.mailbox.backlog;
    const unanswered = window
      .deliveries()
      .find(({ isOnWire, stage }) => isOnWire && stage === Stage.published);
    clearInterval(this.pinger);
    this.awaited.clear();
    super.close(cause, sendWill);
    this.onEnd({ cause, remoteReason: this.remoteReason, unanswered });
  }

  private dispatch(packet: ControlPacket): void {
    const waiter = this.awaited.get((packet.type << 16) | ('packetId' in packet ? packet.packetId : 0));
    if (waiter !== undefined) {
      waiter(packet);
    } else if (packet.type === PacketType.disconnect) {
      this.remoteReason = packet.reason;
      const hint =
        packet.reason === Reason.sessionTakenOver ? '; does another bridge use this client_id?' : '';
      this.close(
        `the remote broker disconnected: ${describeReason(packet.reason, packet.properties)}${hint}`,
        true,
      );
    } else if ('packetId' in packet && 'reason' in packet) {
      this.takeAck(packet);
    } else if (packet.type !== PacketType.pingresp) {
      throw violation(`the remote broker sent packet type ${packet.type} out of turn`);
    }
  }

  private takeAck({ type, packetId, reason }: Ack): void {
    const { name, services, session } = this.bridge;
    if (isFailure(reason) && type !== PacketType.pubcomp) {
      services.runtime.losses.dropped('bridge_refused', session.principal);
      this.warnings.warn(
        { bridge: name, cause: describeReason(reason) },
        'the remote broker refuses messages',
      );
    }
    if (type === PacketType.puback && this.crossing.maxQos < 2) this.settle(packetId, false);
    else session.mailbox.acknowledged(type, packetId, reason);
  }

  /** Ends a delivery whose own kind of acknowledgement will not come. A packet id that the remote may hold is released. */
  private settle(packetId: number, mayBeHeld: boolean): void {
    const { mailbox } = this.bridge.session;
    const delivery = mailbox.backlog.window.get(packetId);
    if (this.isClosed || typeof delivery !== 'object') return;
    if (delivery.qos === 1) mailbox.acknowledged(PacketType.puback, packetId, Reason.success);
    else
      mailbox.acknowledged(PacketType.pubrec, packetId, mayBeHeld ? Reason.success : Reason.unspecifiedError);
  }
}
