import type { Awaitable, Principal } from './access.js';
import type { Input } from './connection/input.js';
import type { Message, Publication } from './message.js';
import type { PublishTrace } from './tracer.js';
import type { Peer } from './transport.js';

/** Filters are as the client wrote them. `reason` is undefined when neither side gave one. */
export type ClientEvent =
  | { readonly kind: 'connected' | 'session-expired' }
  | { readonly kind: 'disconnected'; readonly reason: number | undefined }
  | { readonly kind: 'subscribed'; readonly filter: string; readonly qos: number }
  | { readonly kind: 'unsubscribed'; readonly filter: string };

/** How a message came, and so how it is acknowledged, whatever has become of it since. */
export interface Sent {
  readonly qos: number;
  readonly packetId: number;
  readonly trace: PublishTrace | undefined;
}

/** Whoever offers a message again after it had to wait. */
export interface Waits {
  after(pause: Promise<unknown>): void;
  afterCommit(ticket: number): void;
}

/** Where a pipeline's messages came from, and go back to. */
export interface Intake {
  readonly input: Input;
  /** Routes a message, unless there is a reason not to, and acknowledges it. False when it must be offered again. */
  release(sent: Sent, message: Message, refusal: number | undefined, waits: Waits): boolean;
  sendAcknowledgement(qos: number, packetId: number, reason: number): void;
}

/** Holds one connection's messages between their checks and their routing, while its input goes on. */
export interface Pipeline {
  /** While false, messages may pass it by. */
  readonly isEngaged: boolean;
  /** Takes the message's trace with it. */
  hold(publication: Publication, mayWrite: Awaitable<boolean>): void;
  /** True when it will send the acknowledgement, after those of the messages it holds. */
  holdAcknowledgement(qos: number, packetId: number, reason: number): boolean;
  /** Whether another packet must wait for the messages before it. If so, the input has been stopped. */
  holdsBack(type: number, packetId: number): boolean;
  /** Likewise for a message: one that the broker itself may act on, or a repeat of one that it holds. */
  holdsBackMessage(sent: Sent, isSpecial: boolean): boolean;
  /** False when it holds nothing. Else the input has been stopped, and goes on by itself. */
  waitUntilEmpty(): boolean;
  close(): void;
}

/** What plugins see of sessions. A broker without plugins has none. */
export interface Hooks {
  /** Comes before each login's first topic check. */
  arrived(principal: Principal, peer: Peer, version: number): void;
  pipelineFor(principal: Principal, intake: Intake): Pipeline | undefined;
  /** Gives what to publish, if anything. A promise would let the client's next connection overtake its will. */
  inspectWill(principal: Principal, message: Message, done: (kept: Message | undefined) => void): void;
  notice(principal: Principal, event: ClientEvent): void;
}
