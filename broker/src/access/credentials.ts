import { Reason } from '../mqtt/reason.js';
import type { Awaitable, LoginRequest } from '../session/access.js';
import type { AccessExtension } from './extension.js';
import type { Gate } from './gate.js';
import type { Catalog } from './groups/catalog.js';
import { failedLogin, type Outcome, type Proof, refusal, WRONG_CREDENTIALS } from './outcome.js';
import type { Directory, PasswordChecker } from './passwords/directory.js';
import { SCRAM, SCRAM_PLUS, startScram } from './passwords/scram.js';
import { andThen } from './waiting.js';

const ANONYMOUS: Proof = { kind: 'proof', source: 'anonymous', username: undefined };
const NAME_REQUIRED = failedLogin(Reason.notAuthorized, 'a user name is required');
const NO_PASSWORD = Buffer.alloc(0);

export interface Verifiers {
  readonly catalog: Catalog;
  readonly passwords: PasswordChecker;
  readonly plugins: AccessExtension | undefined;
  storedScramSecret(): Promise<Buffer>;
}

/** Finds out who a client is. The first provider that can judge its credentials decides. */
export function prove(request: LoginRequest, gate: Gate, verifiers: Verifiers): Awaitable<Outcome> {
  const { username, method, peer } = request;
  const { enabled, allow_anonymous } = gate.settings;
  let byPlugin: (() => Promise<Outcome>) | undefined;
  if (method !== undefined) {
    const isOffered =
      method === 'JWT' ? gate.tokens : (method === SCRAM || method === SCRAM_PLUS) && gate.directory;
    if (!isOffered) byPlugin = verifiers.plugins?.methodFor(request);
    if (!isOffered && !byPlugin) {
      return (enabled ? failedLogin : refusal)(
        Reason.badAuthenticationMethod,
        'unknown authentication method',
      );
    }
  }
  if (peer.provenUsername !== undefined) {
    return { kind: 'proof', source: 'certificate', username: peer.provenUsername };
  }
  if (method !== undefined) return byPlugin?.() ?? proveByMethod(request, gate, verifiers);
  if (username === undefined) return allow_anonymous || !enabled ? ANONYMOUS : NAME_REQUIRED;
  // A name that nothing checked proves nothing.
  if (!enabled)
    return andThen(verifiers.plugins?.authenticate(request, username), (outcome) => outcome ?? ANONYMOUS);
  return proveByPassword(request, username, gate, verifiers);
}

async function proveByMethod(request: LoginRequest, gate: Gate, verifiers: Verifiers): Promise<Outcome> {
  if (request.method === 'JWT' && gate.tokens) {
    const { data, password, current, username } = request;
    const token = current ? data : (data ?? password);
    return gate.tokens.verify(token?.toString() ?? '', current?.username ?? username);
  }
  return startScram(request, {
    find: (name) =>
      gate.usesGroups && verifiers.catalog.resolve(name) ? undefined : gate.directory?.find(name),
    decoySecret: gate.scramSecret ?? (await verifiers.storedScramSecret()),
    requireChannelBinding: gate.settings.scram_require_channel_binding,
  });
}

function proveByPassword(
  request: LoginRequest,
  name: string,
  gate: Gate,
  verifiers: Verifiers,
): Awaitable<Outcome> {
  const { catalog, passwords } = verifiers;
  const password = request.password ?? NO_PASSWORD;
  const check = (
    directories: (Directory | undefined)[],
    proof: Proof & { username: string },
  ): Awaitable<Outcome> => {
    const present = directories.filter((directory) => directory !== undefined);
    const matches = passwords.check(present, proof.username, password, () => request.isAbandoned());
    return andThen(matches, (isRight) => (isRight ? proof : WRONG_CREDENTIALS));
  };
  // Tokens come first, or the time that one takes would tell which names are stored.
  if (gate.tokens?.isToken(password.toString())) return gate.tokens.verify(password.toString(), name);
  const stored = gate.usesGroups ? catalog.resolve(name) : undefined;
  if (stored) return check([catalog, gate.directory], { kind: 'proof', source: 'stored', ...stored });
  const byService = gate.http?.login(request, name);
  if (byService !== undefined) return byService;
  const isStranger = gate.dynsec === undefined && gate.directory?.find(name) === undefined;
  return andThen(isStranger ? verifiers.plugins?.authenticate(request, name) : undefined, (outcome) => {
    if (outcome?.kind === 'proof') return outcome;
    // This also runs after a plugin's refusal, whose speed would tell which names the directory lacks.
    const own = check([gate.directory, gate.usesGroups ? catalog : undefined], {
      kind: 'proof',
      source: 'directory',
      username: name,
    });
    return andThen(own, (checked) => outcome ?? checked);
  });
}

/** Why someone who proved an identity may not be connected, at login or at any time after. */
export function objectionTo(
  proof: Proof,
  clientId: string,
  gate: Gate,
  catalog: Catalog,
): string | undefined {
  const { source, username, vhost = '' } = proof;
  if (username === undefined) return undefined;
  if (source !== 'stored' && gate.usesGroups && catalog.resolve(username)) {
    return 'the name belongs to a stored user';
  }
  const account = (source === 'stored' ? catalog : gate.directory)?.find(username);
  if (account === undefined)
    return source === 'stored' || source === 'directory' ? 'the user was removed' : undefined;
  if (account.disabled) return 'the user is disabled';
  if (source === 'stored' && !catalog.permission(vhost, username)) {
    return 'the user has no permission entry for the vhost';
  }
  return (account.clientid ?? clientId) === clientId ? undefined : 'the user must use its own client id';
}
