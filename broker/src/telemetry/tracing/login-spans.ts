import { type Context, type Span, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import type { Connect } from '../../mqtt/packet.js';
import type { Principal } from '../../session/access.js';
import type { Commits } from '../../session/commits.js';
import type { LoginTrace } from '../../session/tracer.js';
import type { Peer } from '../../session/transport.js';
import { clipped } from '../../session/visits.js';
import { clientAttributes, type Lane, nowMs } from './lane.js';

const VERSIONS = { 3: '3.1', 4: '3.1.1', 5: '5.0' };

interface Attempt {
  readonly connect: Connect;
  readonly clientId: string;
  readonly listener: string;
  readonly peer: Peer;
}

/** From CONNECT to CONNACK. An unproven user name is left out: it may be a password in the wrong field. */
export class LoginSpans implements LoginTrace {
  private readonly lane: Lane;
  private span: Span | undefined;

  constructor(lane: Lane, parent: Context, { connect, clientId, listener, peer }: Attempt) {
    const method = connect.properties.authenticationMethod;
    const attributes = {
      'messaging.system': 'mqtt',
      'messaging.client.id': clipped(clientId),
      'client.address': peer.address,
      'client.port': peer.port,
      'network.protocol.version': VERSIONS[connect.version],
      'mercurio.listener': listener,
      'mercurio.login.method': method && clipped(method),
    };
    this.lane = lane;
    this.span = lane.start('login', { kind: SpanKind.SERVER, attributes }, parent);
    lane.spend(1);
  }

  accepted(principal: Principal, commits: Commits): void {
    if (this.span) this.lane.endWhenSafe(this.span.setAttributes(clientAttributes(principal)), commits);
    this.span = undefined;
  }

  refused(cause: string): void {
    this.span?.setStatus({ code: SpanStatusCode.ERROR, message: clipped(cause) }).end(nowMs());
    this.span = undefined;
  }
}
