import { setTimeout as sleep } from 'node:timers/promises';
import type { Bytes } from '../../mqtt/bytes.js';
import { PacketType } from '../../mqtt/packet.js';
import { encodeProperties } from '../../mqtt/properties.js';
import { NONE } from '../../mqtt/publish-frame.js';
import { isFailure, ProtocolError, Reason, violation } from '../../mqtt/reason.js';
import { isValidTopic } from '../../mqtt/topic.js';
import { ADMIN_REALM, isTrusted } from '../access.js';
import type { Intake, Pipeline, Sent, Waits } from '../hooks.js';
import { type Message, Publication } from '../message.js';
import type { Router } from '../router.js';
import type { Route } from '../routes.js';
import { isControlTopic } from '../rules.js';
import type { Runtime } from '../runtime.js';
import type { Session } from '../session.js';
import type { Input } from './input.js';
import type { Gate, Link } from './link.js';
import { RateLimit } from './rate-limit.js';
import { TopicNames } from './topic-names.js';

const MEMORY_RETRY_MS = 50;
const STORE_RETRY_MS = 2;
/** With memory full, a client may leave no more QoS 2 messages than this unreleased. */
const RECEIPTS_WHEN_FULL = 64;

/** The packet stays unread, and is offered again when the connection's wait ends. */
const WAIT = -1;

const incoming = new Publication();

/** Throws unless the server's settings allow a message or a will of this kind. */
export function checkCapabilities({ settings }: Runtime, qos: number, retain: boolean): void {
  if (qos > settings.max_qos) throw new ProtocolError(Reason.qosNotSupported, `QoS ${qos} is over max_qos`);
  if (retain && !settings.retain_available) {
    throw new ProtocolError(Reason.retainNotSupported, 'retain_available is false');
  }
}

/** Takes one client's PUBLISH packets: checks each, routes it and acknowledges it. */
export class PublishIntake implements Intake {
  readonly input: Input;
  readonly pipeline: Pipeline | undefined;
  private readonly session: Session;
  private readonly link: Link;
  private readonly runtime: Runtime;
  private readonly router: Router;
  private readonly rateLimit: RateLimit | undefined;
  private topicNames: TopicNames | undefined;
  /** The answer of the write check that the packet at hand waited for. */
  private verdict: boolean | undefined;
  private starvedSinceMs: number | undefined;

  constructor(session: Session, link: Link, input: Input, runtime: Runtime, router: Router) {
    this.session = session;
    this.link = link;
    this.input = input;
    this.runtime = runtime;
    this.router = router;
    this.pipeline = runtime.hooks?.pipelineFor(session.principal, this);
    const isUnlimited = isTrusted(session.principal) || session.principal.realm === ADMIN_REALM;
    this.rateLimit = isUnlimited ? undefined : RateLimit.of(runtime.settings);
    if (session.principal.mountPoint !== '')
      this.topicNames = new TopicNames(runtime, session.principal.mountPoint);
  }

  /** Returns false when the packet must be offered again. */
  take(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
    const { session, runtime } = this;
    incoming.parse(bytes, start, bodyStart, end, this.link.version);
    incoming.begin(session.principal);
    const { gate } = this.link;
    if (gate === undefined || !isTrusted(session.principal))
      checkCapabilities(runtime, incoming.qos, incoming.retain);
    if (incoming.hasSubscriptionIdentifiers) throw violation('a client sent a subscription identifier');
    if (this.topicNames !== undefined || incoming.aliasAt !== NONE || incoming.topicLength === 0) {
      this.topicNames ??= new TopicNames(runtime, '');
      this.topicNames.complete(incoming);
    }
    if (gate !== undefined && this.stopsAt(gate)) return true;
    const route = this.router.routes.resolve(session.vhost, incoming);
    if (this.rateLimit !== undefined && this.waitsForRate(this.rateLimit)) return false;
    if (runtime.tracer !== undefined) incoming.trace = runtime.tracer.publish(incoming);
    const reason = this.isRepeat() ? Reason.success : this.judge(route);
    if (reason === WAIT) return false;
    incoming.trace?.judged(reason, route, runtime.commits);
    runtime.stats.messagesReceived++;
    this.link.messagesIn++;
    this.rateLimit?.take(incoming.payloadLength);
    if (reason !== undefined && incoming.qos > 0) this.acknowledge(incoming.qos, incoming.packetId, reason);
    return true;
  }

  caughtUp(): void {
    this.rateLimit?.caughtUp();
  }

  close(): void {
    this.topicNames?.close();
    this.pipeline?.close();
  }

  release(sent: Sent, message: Message, refusal: number | undefined, waits: Waits): boolean {
    const { session } = this;
    // The frame may still take itself to show this message, in a read buffer that has since been reused.
    incoming.begin(undefined);
    const route = this.router.routes.resolve(session.vhost, incoming.open(message));
    incoming.trace = sent.trace;
    const reason = refusal ?? this.pass(route, sent, waits);
    if (reason === WAIT) return false;
    if (refusal !== undefined && sent.qos === 2 && !isFailure(reason)) session.addReceipt(sent.packetId);
    sent.trace?.judged(reason, route, this.runtime.commits);
    if (sent.qos > 0) this.sendAcknowledgement(sent.qos, sent.packetId, reason);
    return true;
  }

  sendAcknowledgement(qos: number, packetId: number, reason: number): void {
    const type = qos === 1 ? PacketType.puback : PacketType.pubrec;
    this.link.acknowledge(type, packetId, reason, this.runtime.commits.required);
  }

  private acknowledge(qos: number, packetId: number, reason: number): void {
    if (!this.pipeline?.holdAcknowledgement(qos, packetId, reason))
      this.sendAcknowledgement(qos, packetId, reason);
  }

  /** Acknowledges a repeat, or a message that the gate does not admit. */
  private stopsAt(gate: Gate): boolean {
    const { qos, packetId } = incoming;
    if (!this.isRepeat()) {
      if (gate.admit(incoming)) return false;
      if (qos === 2) this.session.addReceipt(packetId);
    }
    this.runtime.stats.messagesReceived++;
    this.link.messagesIn++;
    if (qos > 0) this.acknowledge(qos, packetId, Reason.success);
    return true;
  }

  private waitsForRate(rateLimit: RateLimit): boolean {
    const waitMs = rateLimit.waitMs(incoming.payloadLength);
    if (waitMs === undefined) {
      throw new ProtocolError(
        Reason.messageRateTooHigh,
        'over its publish rate for all of publish_rate_grace',
      );
    }
    if (waitMs > 0) this.input.after(sleep(waitMs, undefined, { ref: false }));
    return waitMs > 0;
  }

  /** Whether the sender only missed our PUBREC, so that routing again would duplicate the message. */
  private isRepeat(): boolean {
    const { receipts } = this.session;
    if (incoming.qos === 0 || receipts === undefined) return false;
    if (incoming.qos === 2 && receipts.has(incoming.packetId)) return true;
    if (this.link.version < 5 || receipts.size < this.runtime.settings.receive_maximum) return false;
    throw new ProtocolError(
      Reason.receiveMaximumExceeded,
      'more messages are unreleased than receive_maximum',
    );
  }

  /** Routes the message if it may pass. Gives the reason code, WAIT, or undefined if it is acknowledged later. */
  private judge(route: Route): number | undefined {
    const { session, pipeline } = this;
    if (pipeline !== undefined) {
      if (pipeline.holdsBackMessage(incoming, route.startsWithDollar)) return WAIT;
      if (session.permissions?.asksEachTime && !route.startsWithDollar && this.verdict === undefined) {
        pipeline.hold(incoming, this.runtime.rules.mayPublish(session, incoming.topic));
        return undefined;
      }
    }
    if (route.writer !== session.permissions || route.startsWithDollar) {
      const refusal = this.checkWrite(route);
      if (refusal !== undefined) return refusal;
      if (route.startsWithDollar && isControlTopic(incoming.topic)) return this.control();
    }
    if (pipeline === undefined || !pipeline.isEngaged) return this.pass(route, incoming, this.input);
    pipeline.hold(incoming, true);
    return undefined;
  }

  /** Routes an allowed message if there is room. Gives the reason code, or WAIT. */
  private pass(route: Route, sent: Sent, waits: Waits): number {
    const { session } = this;
    const { memory, commits } = this.runtime;
    if (incoming.retain && session.vhost.retained.isOverQuota(incoming)) return this.refuseRetained(sent);
    if (memory.isScarce && this.lacksMemory(route)) return this.refuseForMemory(sent, waits);
    if (commits.holdsUpDeliveries && this.waitsForStore(route, waits)) return WAIT;
    this.starvedSinceMs = undefined;
    if (sent.qos === 2) {
      session.addReceipt(sent.packetId);
      incoming.ticket = commits.required;
    }
    this.router.forward(route, incoming, session);
    return sent.qos === 1 && route.size === 0 ? Reason.noMatchingSubscribers : Reason.success;
  }

  private checkWrite(route: Route): number | undefined {
    const { session, verdict } = this;
    const answer = verdict ?? this.runtime.rules.mayPublish(session, incoming.topic);
    this.verdict = undefined;
    if (typeof answer !== 'boolean') {
      this.input.after(answer, (isAllowed) => {
        this.verdict = isAllowed;
      });
      return WAIT;
    }
    if (answer && verdict === undefined) route.writer = session.permissions;
    if (answer) return undefined;
    this.runtime.losses.denied('publish', session.principal, incoming);
    return Reason.notAuthorized;
  }

  private refuseRetained({ qos }: Sent): number {
    const { losses } = this.runtime;
    losses.dropped('retained_full', this.session.principal);
    // MQTT 3 cannot refuse a message, and an acknowledgement would promise what we did not keep.
    if (qos > 0 && this.link.version < 5) {
      throw new ProtocolError(Reason.quotaExceeded, 'max_retained_messages is reached');
    }
    return Reason.quotaExceeded;
  }

  private lacksMemory(route: Route): boolean {
    const { vhost, receipts } = this.session;
    if (incoming.retain && vhost.retained.wouldGrow(incoming)) return true;
    if (incoming.qos === 2 && this.runtime.memory.isFull && (receipts?.size ?? 0) >= RECEIPTS_WHEN_FULL)
      return true;
    return this.router.meets(route, (receiver) => receiver.mailbox.lacksMemoryFor(incoming, receiver));
  }

  private refuseForMemory({ qos }: Sent, waits: Waits): number {
    const { losses, settings } = this.runtime;
    const { principal } = this.session;
    if (qos === 0) {
      losses.dropped('memory_full', principal);
    } else if (this.starvedSinceMs === undefined) {
      losses.refusedForMemory('refused or held back a message: memory is short', principal);
    }
    // A broker forgets a message that we refuse, though it has acknowledged it to its own client.
    if (qos === 0 || (this.link.version === 5 && this.link.gate === undefined)) return Reason.quotaExceeded;
    this.starvedSinceMs ??= performance.now();
    if (performance.now() - this.starvedSinceMs > settings.write_timeout * 1000) {
      throw new ProtocolError(Reason.quotaExceeded, 'max_memory_bytes left no room for all of write_timeout');
    }
    waits.after(sleep(MEMORY_RETRY_MS, undefined, { ref: false }));
    return WAIT;
  }

  /** A slow store pauses publishers; it never overflows a queue. */
  private waitsForStore(route: Route, waits: Waits): boolean {
    const { commits, stats } = this.runtime;
    if (!this.router.meets(route, (receiver) => receiver.mailbox.isCrowdedByStore(incoming, receiver)))
      return false;
    stats.storagePauses++;
    if (commits.isPending(commits.lastDeliveryTicket)) waits.afterCommit(commits.lastDeliveryTicket);
    else waits.after(sleep(STORE_RETRY_MS));
    return true;
  }

  private control(): undefined {
    const { session, runtime } = this;
    const { topic, qos, packetId } = incoming;
    const { responseTopic = `${topic}/response`, correlationData } = incoming.decodeProperties();
    if (!isValidTopic(responseTopic))
      throw new ProtocolError(Reason.topicNameInvalid, 'the reply topic is invalid');
    const envelope = {
      topic: Buffer.from(responseTopic),
      properties: encodeProperties({ correlationData }),
      qos,
    };
    const served = runtime.rules.access.control({
      principal: session.principal,
      topic,
      payload: Buffer.from(incoming.payload),
      reply: (payload): void => this.router.reply(session, { ...envelope, payload, retain: false }),
    });
    this.input.after(served, (isServed) => {
      const reason = isServed ? Reason.success : Reason.notAuthorized;
      if (!isServed) runtime.losses.denied('publish', session.principal, { topic });
      if (qos === 2 && !isFailure(reason)) session.addReceipt(packetId);
      if (qos > 0) this.acknowledge(qos, packetId, reason);
    });
    return undefined;
  }
}
