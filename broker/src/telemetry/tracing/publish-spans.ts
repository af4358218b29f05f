import { type Context, ROOT_CONTEXT, type Span, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { describeReason } from '../../dialing/reasons.js';
import { isFailure, Reason } from '../../mqtt/reason.js';
import { isTrusted, type Principal } from '../../session/access.js';
import type { Commits } from '../../session/commits.js';
import type { Publication } from '../../session/message.js';
import type { Route } from '../../session/routes.js';
import type { DeliveryTrace, PublishTrace } from '../../session/tracer.js';
import { clipped } from '../../session/visits.js';
import { clientAttributes, type Lane, nowMs } from './lane.js';

const MAX_DELIVERY_SPANS = 32;

/** What the deliveries of one message share. */
interface Origin {
  readonly lane: Lane;
  readonly parent: Context;
  readonly topic: string;
  readonly atMs: number;
}

/** From the queue to the acknowledgement. It may wait for days, so it is no span until it is sent. */
class DeliverySpan implements DeliveryTrace {
  private readonly origin: Origin;
  private readonly receiver: Principal;
  private readonly qos: number;
  private span: Span | undefined;
  private answer: number | undefined;

  constructor(origin: Origin, receiver: Principal, qos: number) {
    this.origin = origin;
    this.receiver = receiver;
    this.qos = qos;
  }

  sending(toBroker: boolean): string | undefined {
    this.span ??= this.start(toBroker);
    const { traceId, spanId } = this.span.spanContext();
    return toBroker ? `00-${traceId}-${spanId}-01` : undefined;
  }

  sent(): void {
    this.span?.addEvent('sent', nowMs());
    if (this.qos === 0) this.answer = Reason.success;
  }

  acknowledged(reason: number): void {
    // At QoS 2 it is PUBREC that takes or refuses the message.
    this.answer ??= reason;
  }

  ended(hasExpired: boolean): void {
    const { answer } = this;
    if (answer === undefined) this.end(hasExpired ? 'expired' : 'not delivered');
    else this.end(isFailure(answer) ? describeReason(answer) : undefined);
  }

  end(problem: string | undefined): void {
    const span = this.span ?? this.start(isTrusted(this.receiver));
    if (problem !== undefined) span.setStatus({ code: SpanStatusCode.ERROR, message: problem });
    span.end(nowMs());
  }

  private start(toBroker: boolean): Span {
    const { lane, parent, topic, atMs } = this.origin;
    const attributes = clientAttributes(this.receiver);
    attributes['messaging.destination.name'] = topic;
    attributes['mercurio.qos'] = this.qos;
    const options = { kind: SpanKind.PRODUCER, attributes, startTime: atMs };
    return lane.start(toBroker ? 'bridge send' : 'deliver', options, parent);
  }
}

/** From PUBLISH to its acknowledgement. Nothing of the payload or the properties is recorded. */
export class PublishSpans implements PublishTrace {
  private readonly span: Span;
  private readonly origin: Origin;
  private deliveries = 0;

  constructor(lane: Lane, parent: Context, publication: Publication) {
    const publisher = publication.publisher as Principal;
    const topic = clipped(publication.topic);
    const attributes = clientAttributes(publisher);
    attributes['messaging.destination.name'] = topic;
    attributes['messaging.message.body.size'] = publication.payloadLength;
    attributes['mercurio.qos'] = publication.qos;
    attributes['mercurio.retain'] = publication.retain;
    const name = publisher.via === undefined ? 'publish' : 'bridge receive';
    this.span = lane.start(name, { kind: SpanKind.CONSUMER, attributes }, parent);
    const own = trace.setSpanContext(ROOT_CONTEXT, this.span.spanContext());
    this.origin = { lane, parent: own, topic, atMs: nowMs() };
  }

  queuedFor(receiver: Principal, qos: number): DeliverySpan | undefined {
    if (++this.deliveries > MAX_DELIVERY_SPANS) return undefined;
    this.origin.lane.spend(1);
    return new DeliverySpan(this.origin, receiver, qos);
  }

  droppedFor(receiver: Principal, qos: number): void {
    this.queuedFor(receiver, qos)?.end('no room in the queue');
  }

  judged(reason: number | undefined, route: Route, commits: Commits): void {
    const { span } = this;
    if (reason !== undefined && isFailure(reason)) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: describeReason(reason) });
    } else {
      span.setAttributes({
        'mercurio.receivers': this.deliveries,
        'mercurio.receivers.denied': route.denied.length,
      });
    }
    this.origin.lane.endWhenSafe(span, commits);
  }
}
