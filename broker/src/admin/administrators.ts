import { randomBytes } from 'node:crypto';
import type { AccessControl } from '../access/access-control.js';
import type { User } from '../access/groups/layer.js';
import { digest, sameBytes } from '../access/passwords/hash.js';
import { AdminError } from './command.js';

const TAG = 'administrator';

/** No login was given, or a wrong one. */
export class NotLoggedIn extends AdminError {
  constructor(problem: string) {
    super('notAuthorized', problem);
  }
}

export interface Caller {
  readonly authorization: string | undefined;
  readonly address: string | undefined;
  isAbandoned(): boolean;
}

/** Each user's last right password, so that a script pays for one slow hash. A change replaces the record. */
const lastRight = new WeakMap<User, Buffer>();
const MEMORY_KEY = randomBytes(32);

async function isRightPassword(
  control: AccessControl,
  name: string,
  password: Buffer,
  caller: Caller,
): Promise<boolean> {
  const user = control.catalog.find(name);
  const seal = digest('sha256', MEMORY_KEY, password);
  const remembered = user && lastRight.get(user);
  if (remembered && sameBytes(remembered, seal)) return true;
  const isRight = await control.passwords.check([control.catalog], name, password, caller.isAbandoned);
  if (isRight && user) lastRight.set(user, seal);
  return isRight;
}

function notLoggedIn({ catalog }: AccessControl): NotLoggedIn {
  const hasAdministrator = [catalog.file, catalog.stored].some(({ users }) => {
    for (const { tags } of users.values()) if (tags.includes(TAG)) return true;
    return false;
  });
  return new NotLoggedIn(
    hasAdministrator
      ? 'log in as an administrator, with Basic authentication'
      : `there is no administrator yet: put a user with "tags": "${TAG}" in [auth.permission_groups] definitions_file`,
  );
}

/** Gives the name of the administrator whose Basic credentials these are, or throws. */
export async function authenticate(control: AccessControl, caller: Caller): Promise<string> {
  const { authorization = '', address } = caller;
  const credentials = Buffer.from(/^Basic +(\S+)$/i.exec(authorization)?.[1] ?? '', 'base64');
  const colon = credentials.indexOf(':');
  // A browser first asks with no login, so that is no failure.
  if (colon === -1) throw notLoggedIn(control);
  const username = credentials.subarray(0, colon).toString();
  const refuseBanned = (): void => {
    if (control.bans.find({ username, address, clientid: undefined }, false))
      throw new AdminError('notAuthorized', 'banned');
  };
  refuseBanned();
  const isRight = await isRightPassword(control, username, credentials.subarray(colon + 1), caller);
  refuseBanned();
  if (!isRight) {
    control.loginFailed(address);
    throw notLoggedIn(control);
  }
  if (!control.catalog.find(username)?.tags.includes(TAG))
    throw new AdminError('notAuthorized', `needs the ${TAG} tag`);
  return username;
}
