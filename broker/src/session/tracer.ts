import type { Connect } from '../mqtt/packet.js';
import type { Principal } from './access.js';
import type { Commits } from './commits.js';
import type { Publication } from './message.js';
import type { Route } from './routes.js';
import type { Peer } from './transport.js';

/** Follows a sample of the logins and messages. Each method gives undefined for the rest, and none throws. */
export interface Tracer {
  login(connect: Connect, clientId: string, listener: string, peer: Peer): LoginTrace | undefined;
  /** A trace that is never ended, because its packet had to wait, leaves nothing behind. */
  publish(publication: Publication): PublishTrace | undefined;
}

export interface LoginTrace {
  /** Lasts until `commits.required` is safe, as CONNACK does. */
  accepted(principal: Principal, commits: Commits): void;
  /** Has no effect after `accepted`. */
  refused(cause: string): void;
}

export interface PublishTrace {
  queuedFor(receiver: Principal, qos: number): DeliveryTrace | undefined;
  droppedFor(receiver: Principal, qos: number): void;
  /** Lasts until `commits.required` is safe, as the acknowledgement does. */
  judged(reason: number | undefined, route: Route, commits: Commits): void;
}

export interface DeliveryTrace {
  /** Gives the `traceparent` under which a broker at the other end goes on. */
  sending(toBroker: boolean): string | undefined;
  sent(): void;
  acknowledged(reason: number): void;
  ended(hasExpired: boolean): void;
}
