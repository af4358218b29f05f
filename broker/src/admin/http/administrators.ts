import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { AccessControl } from '../../access/access-control.js';
import { STORED_REALM } from '../../access/groups/group-authority.js';
import type { User } from '../../access/groups/layer.js';
import { digest, sameBytes } from '../../access/passwords/hash.js';
import type { Config } from '../../config/schema.js';
import { resolveListeners } from '../../config/sections/listeners.js';
import { Reason } from '../../mqtt/reason.js';
import { DEFAULT_VHOST, type Principal } from '../../session/access.js';
import { AdminError } from '../command.js';
import type { Caller, ServingContext } from '../context.js';
import { ADMINISTRATOR_TAG, BROKER_TOPIC } from '../names.js';

/** What topic rules see as the client id of an HTTP request. */
const CLIENT_ID = 'mercurio-api';
/** How long an outside provider's yes holds, so that a script or a console pays for few slow hashes. */
const REMEMBERED_MS = 5000;
const MAX_REMEMBERED = 1000;
const MEMORY_KEY = randomBytes(32);
const UNDECIDED: readonly number[] = [Reason.serverBusy, Reason.serverUnavailable];

/** No login was given, or a wrong one. */
export class NotLoggedIn extends AdminError {
  constructor(problem: string) {
    super('notAuthorized', problem);
  }
}

export interface Credentials {
  readonly username: string;
  readonly password: Buffer;
}

export interface Origin {
  readonly address: string | undefined;
  isAbandoned(): boolean;
}

function isTagged(user: User | undefined): boolean {
  return user?.tags.includes(ADMINISTRATOR_TAG) === true;
}

function hasTaggedUser({ catalog }: AccessControl): boolean {
  for (const { users } of [catalog.file, catalog.stored]) {
    for (const user of users.values()) if (isTagged(user)) return true;
  }
  return false;
}

/** Decides who may use `/api`: a stored user with the tag, or anyone who can log in and has a grant. */
export class Administrators {
  /** One listener for each `[auth]` table that checks logins. */
  private readonly listeners: string[];
  /** Each stored user's last right password. A change replaces the record. */
  private readonly lastRight = new WeakMap<User, Buffer>();
  private readonly remembered = new LRUCache<
    string,
    { principal: Principal; rules: object; generation: number }
  >({
    max: MAX_REMEMBERED,
    ttl: REMEMBERED_MS,
  });

  constructor(config: Config) {
    this.listeners = resolveListeners(config)
      .filter(({ auth }, index) => (index === 0 ? config.auth : auth)?.enabled)
      .map(({ name }) => name);
  }

  notLoggedIn({ access }: ServingContext): NotLoggedIn {
    if (hasTaggedUser(access)) return new NotLoggedIn('log in as an administrator');
    const other = this.listeners.length > 0 ? `. A user with a grant on ${BROKER_TOPIC} can log in too` : '';
    return new NotLoggedIn(
      `no user is tagged ${ADMINISTRATOR_TAG} yet: run "mercurioctl user add NAME --tag ${ADMINISTRATOR_TAG}" on the broker's host, or put one in definitions_file${other}`,
    );
  }

  /** Throws unless these are an administrator's credentials. */
  async admit(serving: ServingContext, credentials: Credentials, origin: Origin): Promise<Caller> {
    const { access } = serving;
    const { username } = credentials;
    const { address } = origin;
    const refuseBanned = (): void => {
      if (access.bans.find({ username, address, clientid: undefined }, false)) {
        throw new AdminError('notAuthorized', 'this user or address is banned');
      }
    };
    refuseBanned();
    const isStored = await this.isStoredUser(access, credentials, origin);
    const principals = isStored
      ? this.principalsOf(access, username)
      : await this.logIn(serving, credentials, origin);
    // Guesses that were under way when a ban began must all get one answer, right or wrong.
    refuseBanned();
    if (!isStored && principals.length === 0) {
      access.loginFailed(address);
      throw this.notLoggedIn(serving);
    }
    if (isStored && isTagged(access.catalog.find(username)))
      return { name: username, address, mayWrite: () => true };
    for (const principal of principals) {
      const mayWrite = async (topic: string): Promise<boolean> =>
        principal.vhost === DEFAULT_VHOST && (await access.explain(principal, 'publish', topic)).allowed;
      if (await mayWrite(BROKER_TOPIC)) return { name: principal.username ?? username, address, mayWrite };
    }
    throw new AdminError(
      'notAuthorized',
      `needs the ${ADMINISTRATOR_TAG} tag, or write access to ${BROKER_TOPIC}`,
    );
  }

  private async isStoredUser(
    access: AccessControl,
    credentials: Credentials,
    origin: Origin,
  ): Promise<boolean> {
    const { username, password } = credentials;
    const user = access.catalog.find(username);
    const seal = digest('sha256', MEMORY_KEY, password);
    const remembered = user && this.lastRight.get(user);
    if (remembered && sameBytes(remembered, seal)) return true;
    if (user === undefined && this.remembered.has(this.keyOf(credentials))) return false;
    const isRight = await access.passwords.check([access.catalog], username, password, origin.isAbandoned);
    if (isRight && user) this.lastRight.set(user, seal);
    return isRight;
  }

  /** Elsewhere the name may be another person's, whose rights a stored user must not get. */
  private principalsOf(access: AccessControl, username: string): Principal[] {
    return this.listeners
      .flatMap((listener) => access.principalFor(username, CLIENT_ID, listener) ?? [])
      .filter(({ realm }) => realm === STORED_REALM);
  }

  private keyOf({ username, password }: Credentials): string {
    return digest('sha256', MEMORY_KEY, `${JSON.stringify(username)}${password.toString('hex')}`).toString(
      'hex',
    );
  }

  /** Tries the logins of MQTT clients, with no address, so that one request counts as one failure. */
  private async logIn(
    serving: ServingContext,
    credentials: Credentials,
    origin: Origin,
  ): Promise<Principal[]> {
    const { rules } = serving.broker.services.runtime;
    const { generation } = rules;
    const key = this.keyOf(credentials);
    const known = this.remembered.get(key);
    if (known?.rules === rules && known.generation === generation) return [known.principal];
    for (const listener of this.listeners) {
      const step = await rules.access.login({
        ...{ ...credentials, listener, clientId: CLIENT_ID, clientIdAssigned: false, version: 5 },
        ...{ method: undefined, data: undefined, current: undefined, isAbandoned: origin.isAbandoned },
        peer: { address: undefined, port: undefined, acceptedAtMs: performance.now() },
      });
      if (step.kind === 'refused' && UNDECIDED.includes(step.reason))
        throw new AdminError('unavailable', step.cause);
      if (step.kind !== 'accepted' || step.identity.username === undefined) continue;
      const principal = { ...step.identity, clientId: CLIENT_ID, listener, mountPoint: '' };
      this.remembered.set(key, { principal, rules, generation });
      return [principal];
    }
    return [];
  }
}
