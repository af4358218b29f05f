import { deserialize } from 'node:v8';
import { failedLogin, type Outcome, type Proof, refusal, WRONG_CREDENTIALS } from '../access/outcome.js';
import { CONNACK_REASONS, isFailure, Reason } from '../mqtt/reason.js';
import type { LoginRequest } from '../session/access.js';
import { Result } from './exchange.js';
import type { Plugin } from './plugin.js';
import { type Caller, FAILED } from './pool/call.js';
import type { AuthResult } from './world.js';

/** The most that MQTT's Binary Data or a string holds. It bounds the state that a login keeps, too. */
const MAX_FIELD_BYTES = 65_535;

function proof({ name }: Plugin, username: string | undefined): Proof {
  if (username === undefined) return { kind: 'proof', source: 'anonymous', username };
  return { kind: 'proof', source: 'plugin', username, realm: `plugin:${name}` };
}

function undecided({ name }: Plugin): Outcome {
  return refusal(Reason.serverUnavailable, `the plugin ${name} could not check it`);
}

/** Undefined when every plugin defers. */
export async function authenticate(
  plugins: readonly Plugin[],
  caller: Caller,
  request: LoginRequest,
  username: string,
): Promise<Outcome | undefined> {
  const password = request.password ?? new Uint8Array();
  for (const plugin of plugins) {
    const { result } = await plugin.ask(caller, 'authenticate', [caller.client, username, password], request);
    if (result === FAILED) return undecided(plugin);
    if (result === Result.allow) return proof(plugin, username);
    if (result === Result.deny) return WRONG_CREDENTIALS;
  }
  return undefined;
}

function fitsInPackets({ val }: AuthResult): boolean {
  const fits = (field: unknown): boolean =>
    field instanceof Uint8Array
      ? field.length <= MAX_FIELD_BYTES
      : typeof field !== 'string' || (Buffer.byteLength(field) <= MAX_FIELD_BYTES && !field.includes('\0'));
  return Object.values(val).every(fits);
}

/** One step of enhanced authentication. A challenge leads to the next. */
export async function authStep(
  plugin: Plugin,
  caller: Caller,
  request: LoginRequest,
  state: Uint8Array | undefined,
  data: Uint8Array | undefined,
): Promise<Outcome> {
  const { output } = await plugin.ask(
    caller,
    'authStep',
    [caller.client, request.method ?? '', state, data],
    request,
  );
  if (output === undefined) return undecided(plugin);
  const step: AuthResult = deserialize(output);
  if (!fitsInPackets(step)) {
    plugin.pool.countFailure('invalid', `auth-step gave over ${MAX_FIELD_BYTES} bytes, or text with U+0000`);
    return undecided(plugin);
  }
  if (step.tag === 'continue') {
    const next = (answer: Buffer | undefined): Promise<Outcome> =>
      authStep(plugin, caller, request, step.val.state, answer);
    return { kind: 'challenge', data: Buffer.from(step.val.data), next };
  }
  if (step.tag === 'success') {
    const { username, data: last } = step.val;
    return { ...proof(plugin, username), ...(last && { data: Buffer.from(last) }) };
  }
  const { reason, reasonString } = step.val;
  const stated = isFailure(reason) && CONNACK_REASONS.includes(reason) ? reason : Reason.notAuthorized;
  return { ...failedLogin(stated, `the plugin ${plugin.name} refused it`), reasonString };
}
