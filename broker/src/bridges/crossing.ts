import type { Properties } from '../mqtt/properties.js';
import { publishFirstByte } from '../mqtt/publish-encoder.js';
import { checkTopicBytes } from '../mqtt/topic.js';
import type { Gate } from '../session/connection/link.js';
import type { Publication } from '../session/message.js';
import type { BridgeContext } from './context.js';

/** Told of a QoS 1 or 2 message that the remote is not going to acknowledge. */
export type Unanswered = (packetId: number, mayBeHeld: boolean) => void;

function hasValidTopic({ topicSource, topicStart, topicEnd }: Publication): boolean {
  try {
    checkTopicBytes(topicSource, topicStart, topicEnd);
    return true;
  } catch {
    return false;
  }
}

/**
 * Fits each message to the broker that it goes to. One that cannot fit is counted and left behind,
 * because ending the connection over it would only bring it back.
 */
export class Crossing implements Gate {
  readonly maxQos: number;
  /** Whether the last message shown to `admit` was let in. */
  hasAdmitted = false;
  private readonly bridge: BridgeContext;
  /** Writes a message under the topic that it has. */
  readonly border: Gate;
  private readonly mayRetain: boolean;
  private readonly maxPacketBytes: number;
  private readonly unanswered: Unanswered;

  /** `remote` is what its CONNACK announced, and `maxPacketBytes` our own limit. */
  constructor(
    bridge: BridgeContext,
    border: Gate,
    remote: Properties,
    maxPacketBytes: number,
    unanswered: Unanswered,
  ) {
    this.bridge = bridge;
    this.border = border;
    this.maxQos = remote.maximumQoS ?? 2;
    this.mayRetain = remote.retainAvailable !== 0;
    this.maxPacketBytes = maxPacketBytes;
    this.unanswered = unanswered;
  }

  write(publication: Publication, firstByte: number, packetId: number): boolean {
    const { outbound, echoes, counts } = this.bridge;
    const isRepeat = (firstByte & 8) !== 0;
    const sent = outbound.carried(publication);
    if (sent === undefined) {
      this.drop('bridge_unroutable');
      if (packetId !== 0) this.unanswered(packetId, isRepeat);
      return true;
    }
    const qos = Math.min((firstByte >> 1) & 3, this.maxQos);
    const retain = (firstByte & 1) === 1 && this.mayRetain;
    const sentFirstByte = publishFirstByte(qos, retain, isRepeat && qos > 0);
    if (!this.border.write(sent, sentFirstByte, qos === 0 ? 0 : packetId, undefined)) return false;
    counts.forwardedOut++;
    if (qos === 0 && packetId !== 0) this.unanswered(packetId, false);
    if (echoes.expectsLive || echoes.expectsReplay) this.awaitEchoes(sent, qos, retain, isRepeat);
    return true;
  }

  admit(publication: Publication): boolean {
    const { inbound, echoes } = this.bridge;
    if (!echoes.isEmpty && echoes.excuses(publication, performance.now())) return false;
    if (publication.end - publication.start > this.maxPacketBytes)
      return this.drop('too_large', 'max_packet_size');
    const rule = inbound.ruleFor(publication);
    if (rule?.renames) inbound.rename(rule, publication, publication);
    if (rule === undefined || !hasValidTopic(publication)) return this.drop('bridge_unroutable');
    if (publication.retain) publication.retain = this.canRetain(publication);
    this.hasAdmitted = this.border.admit(publication);
    return this.hasAdmitted;
  }

  private awaitEchoes(sent: Publication, qos: number, retain: boolean, isRepeat: boolean): void {
    const { inbound, echoes } = this.bridge;
    const wayBack = inbound.ruleFor(sent);
    if (wayBack === undefined) return;
    if (echoes.expectsReplay && retain) echoes.awaitRetained(sent);
    // The remote may have had a repeat before. One echo too many is better than a message too few.
    if (echoes.expectsLive && !isRepeat)
      echoes.awaitLive(sent, qos > 0 && wayBack.qos > 0, performance.now());
  }

  private canRetain(publication: Publication): boolean {
    const { services, session } = this.bridge;
    if (!services.runtime.settings.retain_available) return false;
    return !session.vhost.retained.isOverQuota(publication) || this.drop('retained_full');
  }

  private drop(cause: 'bridge_unroutable' | 'too_large' | 'retained_full', option?: string): false {
    const { services, session } = this.bridge;
    services.runtime.losses.dropped(cause, session.principal, option);
    return false;
  }
}
