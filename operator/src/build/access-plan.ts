import { byAge } from '../kube/objects.js';
import type { Broker, Group, User } from '../resources/kinds.js';
import { listenerUsesGroups } from './auth.js';
import {
  ADMIN_USERNAME,
  type Credential,
  groupItem,
  type Item,
  userItem,
  usernameOf,
} from './definitions.js';
import { asProblem, Problem } from './problem.js';

/** What is known of a password. While a new one is being hashed, the old one stays in force. */
export interface Password {
  readonly credential?: Credential;
  readonly isPending?: boolean;
  readonly problem?: Problem;
}

/** What becomes of a user or a group. One with a problem may still have an item, if that is safe. */
export interface Verdict<T = User | Group> {
  readonly resource: T;
  readonly item?: Item;
  readonly isPending?: boolean;
  readonly problem?: Problem;
}

function alone<T>(resource: T, judge: () => Omit<Verdict<T>, 'resource'>): Verdict<T> {
  try {
    return { resource, ...judge() };
  } catch (error) {
    return { resource, problem: asProblem(error) };
  }
}

function disuseOf({ spec }: Broker): Problem | undefined {
  if (spec.listeners.some((listener) => listenerUsesGroups(spec, listener))) return undefined;
  return new Problem('NotInUse', 'on every listener, an ACL file, dynamic security or HTTP decides instead');
}

/** A broken group is left out whole, since the edit that broke it may also have revoked something. */
export function judgeGroups(broker: Broker, groups: readonly Group[]): Verdict<Group>[] {
  const problem = disuseOf(broker);
  return groups.map((group) => alone(group, () => ({ item: groupItem(broker, group), problem })));
}

export function judgeUsers(
  broker: Broker,
  users: readonly User[],
  groups: readonly Verdict<Group>[],
  passwordOf: (user: User) => Password,
): Verdict<User>[] {
  const sound = new Map(
    groups.filter(({ item }) => item).map(({ resource }) => [resource.metadata.name, resource]),
  );
  const holders = new Map([[ADMIN_USERNAME, "the broker's own administrator"]]);
  const disuse = disuseOf(broker);
  const judge = (user: User): Omit<Verdict<User>, 'resource'> => {
    const holder = holders.get(usernameOf(user));
    if (holder) throw new Problem('UsernameTaken', `the user name belongs to ${holder}`);
    holders.set(usernameOf(user), `MercurioUser ${user.metadata.name}`);
    const { credential, isPending, problem } = passwordOf(user);
    const names = [...new Set(user.spec.groups)];
    const missing = names.find((name) => !sound.has(name));
    const memberships = names.flatMap((name) => sound.get(name) ?? []);
    const lack =
      missing === undefined
        ? undefined
        : new Problem('GroupNotFound', `the broker has no valid MercurioPermissionGroup ${missing}`);
    return {
      item: credential && userItem(broker, user, credential, memberships),
      isPending,
      problem: problem ?? lack ?? (user.spec.administrator ? undefined : disuse),
    };
  };
  return users.toSorted(byAge).map((user) => alone(user, () => judge(user)));
}
