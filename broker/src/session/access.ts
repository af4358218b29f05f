import type { Peer } from './transport.js';

export const DEFAULT_VHOST = '/';

/** A check answers at once unless it must wait. A throw or a rejection is a refusal. */
export type Awaitable<T> = T | Promise<T>;

/** Who a login proved a client to be. A session belongs to the same user name and realm for life. */
export interface Identity {
  readonly vhost: string;
  /** Undefined for an anonymous client. */
  readonly username: string | undefined;
  /** Keeps apart users of one name that different authorities vouch for. Empty for most. */
  readonly realm: string;
}

/** All that topic checks may depend on. It is stored with sessions, wills and retained messages. */
export interface Principal extends Identity {
  readonly clientId: string;
  readonly listener: string;
  readonly mountPoint: string;
  /**
   * Only on the publisher of a message that came over a bridge: the ids of the brokers it has passed,
   * with spaces between. Empty when they are unknown.
   */
  readonly via?: string | undefined;
}

/** The realm of the sessions of `[[bridges]]`. No login gives it, so no client can take one over. */
export const BRIDGE_REALM = '$bridge';

/** The realm, and the listener, of the admin socket's clients. No login gives it either. */
export const ADMIN_REALM = '$admin';

/** The realm of the publisher of a message that a plugin made or moved. No session has it. */
export const PLUGIN_REALM = '$plugin';

/** The configuration vouches for it, so the rules and limits that guard against clients do not apply. */
export function isTrusted({ realm }: Identity): boolean {
  return realm === BRIDGE_REALM || realm === PLUGIN_REALM;
}

export interface LoginRequest {
  readonly listener: string;
  readonly peer: Peer;
  readonly version: number;
  /** As sent, or as assigned when the client sent none. */
  readonly clientId: string;
  readonly clientIdAssigned: boolean;
  readonly username: string | undefined;
  readonly password: Buffer | undefined;
  /** MQTT 5 enhanced authentication. */
  readonly method: string | undefined;
  readonly data: Buffer | undefined;
  /** Set on re-authentication, which must prove this same identity. */
  readonly current: Identity | undefined;
  /** True once the connection has closed, so queued work can be skipped. */
  isAbandoned(): boolean;
}

/** A logged-in connection, as the access layer sees it. */
export interface LoggedInClient {
  readonly principal: Principal;
  readonly peer: Peer;
  disconnect(reason: number, cause: string, sendWill?: boolean): void;
}

export interface LoginAccepted {
  readonly kind: 'accepted';
  readonly identity: Identity;
  /** The last step of enhanced authentication, for CONNACK or AUTH. */
  readonly data?: Buffer | undefined;
  /**
   * Called when the login takes effect. What it returns is called when the connection closes or
   * authenticates again.
   */
  readonly watch?: ((client: LoggedInClient) => () => void) | undefined;
}

export type LoginStep =
  | LoginAccepted
  | {
      readonly kind: 'refused';
      readonly reason: number;
      readonly cause: string;
      readonly reasonString?: string | undefined;
    }
  | {
      readonly kind: 'challenge';
      readonly data: Buffer;
      next(data: Buffer | undefined): Awaitable<LoginStep>;
    };

/**
 * One principal's rights, always by the rules now in force. Topics and filters include the mount
 * point, and filters come without `$share/<name>/`. Answers given at once are reused until
 * `Broker.rulesChanged`; promised ones never are.
 */
export interface Permissions {
  mayPublish(topic: string): Awaitable<boolean>;
  mayReceive(topic: string): Awaitable<boolean>;
  maySubscribe(filter: string): Awaitable<boolean>;
  mayUnsubscribe(filter: string): Awaitable<boolean>;
  /** Whether a will that may not be published refuses the CONNECT, or is only dropped. */
  readonly refusesForbiddenWill: boolean;
  /** Each message's check is promised and keeps its order, so the next ones may start before it ends. */
  readonly asksEachTime?: boolean;
}

/** A PUBLISH to `$CONTROL/...` that `mayPublish` allowed. It is never routed or retained. */
export interface ControlRequest {
  readonly principal: Principal;
  readonly topic: string;
  readonly payload: Buffer;
  /** Sends to the requester alone, if subscribed: on its Response Topic, else on `<topic>/response`. */
  reply(payload: Buffer): void;
}

export interface Access {
  login(request: LoginRequest): Awaitable<LoginStep>;
  /** Undefined leaves every topic open except `$CONTROL`, at no cost. Also asked for restored sessions. */
  permissionsFor(principal: Principal): Permissions | undefined;
  /** The client's next packets, and this one's acknowledgement, wait for it. False when nothing serves the topic. */
  control(request: ControlRequest): Awaitable<boolean>;
}
