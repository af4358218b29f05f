import { ROOT_CONTEXT, type Tracer as SdkTracer } from '@opentelemetry/api';
import type { Connect } from '../../mqtt/packet.js';
import { NONE } from '../../mqtt/publish-frame.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import type { Publication } from '../../session/message.js';
import type { LoginTrace, PublishTrace, Tracer } from '../../session/tracer.js';
import type { Peer } from '../../session/transport.js';
import { Lane } from './lane.js';
import { LoginSpans } from './login-spans.js';
import { PublishSpans } from './publish-spans.js';
import { headersIn, parentIn, type Sampler, samplerFromEnvironment } from './sampling.js';
import { findTraceparent } from './traceparent.js';

/** Decides what is traced. Each kind has a limit of its own, so that a flood of one hides none of the others. */
export class BrokerTracer implements Tracer {
  private readonly sampler: Sampler;
  private readonly warnings: ThrottledLog;
  private readonly logins: Lane;
  private readonly begun: Lane;
  private readonly continued: Lane;

  /** `database` is undefined for a broker that stores nothing. */
  constructor(tracer: SdkTracer, database: string | undefined, log: Log) {
    this.sampler = samplerFromEnvironment(log);
    this.warnings = new ThrottledLog(log);
    this.logins = new Lane(tracer, database, 200);
    this.begun = new Lane(tracer, database, 500);
    this.continued = new Lane(tracer, database, 2000);
  }

  login(connect: Connect, clientId: string, listener: string, peer: Peer): LoginTrace | undefined {
    const { logins, sampler } = this;
    if (!logins.hasRoom) return undefined;
    const headers = headersIn(connect.properties);
    const parent = parentIn(headers);
    const isTaken = parent
      ? sampler.takesChild(Buffer.from(headers.traceparent?.trim() ?? ''), 0)
      : sampler.takesRoot();
    return isTaken
      ? new LoginSpans(logins, parent ?? ROOT_CONTEXT, { connect, clientId, listener, peer })
      : undefined;
  }

  publish(publication: Publication): PublishTrace | undefined {
    const { sampler } = this;
    if (publication.hopTraceparent !== undefined)
      return sampler.isOff ? undefined : this.continue(publication);
    const at = publication.propertiesStart === publication.payloadStart ? NONE : findTraceparent(publication);
    if (at === NONE) return this.begin(publication);
    return sampler.takesChild(publication.source.buffer, at) ? this.continue(publication) : undefined;
  }

  private begin(publication: Publication): PublishTrace | undefined {
    const { begun } = this;
    return begun.hasRoom && this.sampler.takesRoot()
      ? new PublishSpans(begun, ROOT_CONTEXT, publication)
      : undefined;
  }

  private continue(publication: Publication): PublishTrace | undefined {
    const { continued } = this;
    if (!continued.hasRoom) {
      if (continued.skip())
        this.warnings.warn({}, 'skipped traces: too many messages come with a sampled traceparent');
      return undefined;
    }
    const own = headersIn(publication.decodeProperties());
    const parent = parentIn({ ...own, traceparent: publication.hopTraceparent ?? own.traceparent });
    if (parent !== undefined) return new PublishSpans(continued, parent, publication);
    // Reading a bad header costs about as much as a span.
    continued.spend(1);
    return this.begin(publication);
  }
}
