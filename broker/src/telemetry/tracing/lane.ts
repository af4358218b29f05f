import {
  type Attributes,
  type Context,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  type SpanOptions,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Principal } from '../../session/access.js';
import type { Commits } from '../../session/commits.js';
import { clipped } from '../../session/visits.js';

const REFILLS_PER_SECOND = 10;
const MAX_DRIFT_MS = 10;

let originMs = performance.timeOrigin;

/** Unix time. The SDK rounds the start of each span to a millisecond, which is longer than most of ours last. */
export function nowMs(): number {
  const sinceOriginMs = performance.now();
  const driftMs = Date.now() - originMs - sinceOriginMs;
  if (Math.abs(driftMs) > MAX_DRIFT_MS) originMs += driftMs;
  return originMs + sinceOriginMs;
}

export function clientAttributes({ clientId, username, vhost, listener }: Principal): Attributes {
  return {
    'messaging.system': 'mqtt',
    'messaging.client.id': clipped(clientId),
    'user.name': username && clipped(username),
    'mercurio.vhost': vhost,
    'mercurio.listener': listener,
  };
}

/** Makes the spans of one kind of trace, and limits their rate. A trace that has begun may overdraw it. */
export class Lane {
  private readonly tracer: Tracer;
  private readonly database: string | undefined;
  private spansLeft: number;
  private hasSkipped = false;

  constructor(tracer: Tracer, database: string | undefined, spansPerSecond: number) {
    this.tracer = tracer;
    this.database = database;
    // More than half a second's worth at once would not fit the SDK's queue.
    const burst = spansPerSecond / 2;
    this.spansLeft = burst;
    const refill = (): void => {
      this.spansLeft = Math.min(this.spansLeft + spansPerSecond / REFILLS_PER_SECOND, burst);
      this.hasSkipped = false;
    };
    setInterval(refill, 1000 / REFILLS_PER_SECOND).unref();
  }

  get hasRoom(): boolean {
    return this.spansLeft > 0;
  }

  spend(spans: number): void {
    this.spansLeft -= spans;
  }

  /** Notes that a trace found no room. True for the first since the last refill. */
  skip(): boolean {
    const isFirst = !this.hasSkipped;
    this.hasSkipped = true;
    return isFirst;
  }

  start(name: string, options: SpanOptions, parent: Context): Span {
    return this.tracer.startSpan(name, { startTime: nowMs(), ...options }, parent);
  }

  /** Ends a span once what its packet changed is stored, with a child span for that wait. */
  endWhenSafe(span: Span, commits: Commits): void {
    const ticket = commits.required;
    this.spend(1);
    if (!commits.isPending(ticket)) {
      span.end(nowMs());
      return;
    }
    this.spend(1);
    const attributes = { 'db.system.name': this.database, 'mercurio.commit.batch': ticket };
    const commit = this.start(
      'commit',
      { kind: SpanKind.CLIENT, attributes },
      trace.setSpan(ROOT_CONTEXT, span),
    );
    commits.wait({
      committed(): void {
        if (commits.isPending(ticket)) commits.wait(this);
        else for (const each of [commit, span]) each.end(nowMs());
      },
    });
  }
}
