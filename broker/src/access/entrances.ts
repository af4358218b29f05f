import { isDeepStrictEqual } from 'node:util';
import type { Config } from '../config/schema.js';
import type { AuthSettings } from '../config/sections/auth.js';
import { type ResolvedListener, resolveListeners } from '../config/sections/listeners.js';
import type { FileContext } from './files.js';
import { type Gate, loadGate, type Timing } from './gate.js';

/** A listener, as logins and topic checks see it. */
export interface Entrance {
  readonly gate: Gate;
  /** The realm of everyone but anonymous clients and stored users. */
  readonly realm: string;
  readonly usernameIsClientId: boolean;
}

export interface Entrances {
  readonly main: Entrance;
  readonly byListener: ReadonlyMap<string, Entrance>;
}

function vouchersOf(
  { password_file, dynamic_security, http, jwt }: AuthSettings,
  tls: ResolvedListener['tls'],
): unknown[] {
  const namingAuthority = tls?.identity_as_username || tls?.subject_as_username ? tls.ca_path : undefined;
  const issuer = jwt && [jwt.secret_file, jwt.public_key_file, jwt.jwks_url, jwt.issuer];
  return [password_file, dynamic_security, http?.user_url, issuer, namingAuthority];
}

/**
 * Listeners that use `[auth]`, or check logins against the same sources, share a realm and so their users' sessions.
 * It is named after the first of them, since a file may move without its users changing.
 */
export async function loadEntrances(
  config: Config,
  timing: Timing,
  context: FileContext,
): Promise<Entrances> {
  const main = { gate: await loadGate(config.auth, timing, context), realm: '', usernameIsClientId: false };
  const byListener = new Map<string, Entrance>();
  const listeners = resolveListeners(config);
  const realms = listeners
    .filter(({ auth }) => !auth)
    .map(({ tls }) => ({ realm: main.realm, vouchers: vouchersOf(config.auth, tls) }));
  for (const { name, auth, tls, use_username_as_clientid } of listeners) {
    const gate = auth ? await loadGate(auth, timing, context) : main.gate;
    const vouchers = vouchersOf(gate.settings, tls);
    const realm = realms.find((other) => isDeepStrictEqual(other.vouchers, vouchers))?.realm ?? name;
    realms.push({ realm, vouchers });
    byListener.set(name, { gate, realm, usernameIsClientId: use_username_as_clientid });
  }
  return { main, byListener };
}
