import type { ControlRequest, LoginRequest } from '../session/access.js';
import type { Outcome } from './outcome.js';
import type { TopicAuthority } from './topics/authority.js';

/** The plugins, which get what no built-in check decides. */
export interface AccessExtension extends TopicAuthority {
  /** Undefined, at once or later, when no plugin has an opinion. */
  authenticate(request: LoginRequest, username: string): Promise<Outcome | undefined> | undefined;
  /** What starts the request's method of enhanced authentication, if a plugin offers it. */
  methodFor(request: LoginRequest): (() => Promise<Outcome>) | undefined;
  /** False when no plugin serves the topic. */
  control(request: ControlRequest): Promise<boolean>;
}
