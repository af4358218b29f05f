// The types of wit/plugin.wit, as the transpiled bindings pass them.

export const WORLD = 'mercurio:plugin@0.2.0';
export const HOST_INTERFACE = 'mercurio:plugin/host';

/** The functions of `guest` after `init`, by their names in the bindings and in the WIT file. */
export const HOOK_NAMES = {
  onMessage: 'on-message',
  authorize: 'authorize',
  authorizeControl: 'authorize-control',
  authenticate: 'authenticate',
  authStep: 'auth-step',
  onEvent: 'on-event',
  onTick: 'on-tick',
  onControl: 'on-control',
} as const;

export type Hook = keyof typeof HOOK_NAMES;
export const HOOKS = Object.keys(HOOK_NAMES) as readonly Hook[];

export const QOS_NAMES = ['at-most-once', 'at-least-once', 'exactly-once'] as const;
export const ACCESS_NAMES = ['read', 'write', 'subscribe'] as const;
export const LEVELS = ['trace', 'debug', 'info', 'warn', 'error'] as const;

export type Qos = (typeof QOS_NAMES)[number];
export type TopicAccess = (typeof ACCESS_NAMES)[number];
export type Level = (typeof LEVELS)[number];
export type Verdict = 'allow' | 'deny' | 'defer';
export type Pairs = readonly (readonly [string, string])[];

export interface ClientInfo {
  readonly clientId: string;
  readonly username?: string | undefined;
  readonly peer?: string | undefined;
  readonly connection?: {
    readonly listener: string;
    readonly protocolVersion: number;
    readonly tls: boolean;
    readonly certificate: string | undefined;
    readonly mountPoint: string | undefined;
  };
}

export interface GuestMessage {
  readonly topic: string;
  readonly payload: Uint8Array;
  readonly qos: Qos;
  readonly retain: boolean;
  readonly payloadIsUtf8: boolean;
  readonly messageExpiry: number | undefined;
  readonly contentType: string | undefined;
  readonly responseTopic: string | undefined;
  readonly correlationData: Uint8Array | undefined;
  readonly userProperties: Pairs;
}

export type GuestEvent =
  | { tag: 'connected'; val: ClientInfo }
  | { tag: 'disconnected'; val: { client: ClientInfo; reason: number | undefined } }
  | { tag: 'subscribed'; val: { client: ClientInfo; filter: string; qos: Qos } }
  | { tag: 'unsubscribed'; val: { client: ClientInfo; filter: string } }
  | { tag: 'session-expired'; val: { clientId: string; mountPoint: string | undefined } };

export type AuthResult =
  | { tag: 'continue'; val: { data: Uint8Array; state: Uint8Array } }
  | { tag: 'success'; val: { username?: string; data?: Uint8Array } }
  | { tag: 'failed'; val: { reason: number; reasonString?: string } };

export interface Registration {
  readonly hooks: Readonly<Record<Exclude<Hook, 'authStep'>, boolean>>;
  readonly authMethods: readonly string[];
}

export interface Guest {
  /** Throws the string that the plugin gave as its error. */
  init(config: Pairs): Registration;
  authenticate(client: ClientInfo, username: string, password: Uint8Array): Verdict;
  authStep(client: ClientInfo, method: string, state?: Uint8Array, data?: Uint8Array): AuthResult;
  authorize(client: ClientInfo, topic: string, access: TopicAccess): Verdict;
  authorizeControl(client: ClientInfo, topic: string): Verdict;
  onMessage(
    client: ClientInfo,
    message: GuestMessage,
  ): { tag: 'keep' } | { tag: 'drop' } | { tag: 'replace'; val: GuestMessage };
  onEvent(event: GuestEvent): void;
  onTick(): void;
  onControl(client: ClientInfo, path: string, payload: Uint8Array): Uint8Array | undefined;
}

export function registers({ hooks, authMethods }: Registration, hook: Hook): boolean {
  return hook === 'authStep' ? authMethods.length > 0 : hooks[hook];
}
