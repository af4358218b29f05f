import { Reason } from '../mqtt/reason.js';
import type { Awaitable } from '../session/access.js';

/** Who a client has shown itself to be, before bans and the state of its account are considered. */
export interface Proof {
  readonly kind: 'proof';
  /** `directory` is the password file or dynamic security; `stored` the users of permission groups. */
  readonly source: 'anonymous' | 'certificate' | 'token' | 'http' | 'directory' | 'stored' | 'plugin';
  /** For a voucher whose users are not those of the listener. */
  readonly realm?: string;
  readonly username: string | undefined;
  readonly vhost?: string;
  readonly expiresAtMs?: number | undefined;
  /** The last message of enhanced authentication. */
  readonly data?: Buffer;
}

export interface Refusal {
  readonly kind: 'refused';
  readonly reason: number;
  readonly cause: string;
  /** Whether it counts toward `login_failure_attempts`. */
  readonly isClientsFault: boolean;
  readonly reasonString?: string | undefined;
}

export interface Challenge {
  readonly kind: 'challenge';
  readonly data: Buffer;
  next(data: Buffer | undefined): Awaitable<Outcome>;
}

export type Outcome = Proof | Refusal | Challenge;

export function failedLogin(reason: number, cause: string): Refusal {
  return { kind: 'refused', reason, cause, isClientsFault: true };
}

export function refusal(reason: number, cause: string): Refusal {
  return { kind: 'refused', reason, cause, isClientsFault: false };
}

export const WRONG_CREDENTIALS: Refusal = failedLogin(
  Reason.badUserNameOrPassword,
  'wrong user name or password',
);
