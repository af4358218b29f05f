import { DEFAULT_VHOST } from '../../session/access.js';
import { type Definitions, storedHash, type UserDefinition } from './definitions.js';
import { type Entry, entriesOfGroup, type User } from './layer.js';

/** `passwordHash` is the hash made of the definition's `password`. Absent fields keep what `old` has. */
export function userOf(definition: UserDefinition, passwordHash: string | undefined, old?: User): User {
  const { password_hash, hashing_algorithm, tags, client_id } = definition;
  const givenHash = password_hash ? storedHash(password_hash, hashing_algorithm) : undefined;
  return {
    hash: passwordHash ?? (password_hash === undefined ? old?.hash : givenHash),
    tags: tags ?? old?.tags ?? [],
    clientid: client_id === undefined ? old?.clientid : client_id || undefined,
  };
}

export interface Surroundings {
  hasUser(name: string): boolean;
  hasVhost(vhost: string): boolean;
  hashOfPassword(name: string, password: string): string | undefined;
  fault(path: readonly PropertyKey[], problem: string): Error;
}

/** The entries that definitions stand for. Throws if they name a user or vhost that exists nowhere. */
export function entriesOf(definitions: Definitions, around: Surroundings): Entry[] {
  const { users, permissions, mqtt_permissions: groups } = definitions;
  const userNames = new Set(users.map(({ name }) => name));
  const vhosts = new Set(definitions.vhosts.map(({ name }) => name));
  for (const [list, items] of Object.entries({ permissions, mqtt_permissions: groups ?? [] })) {
    for (const [index, item] of items.entries()) {
      if (!vhosts.has(item.vhost) && !around.hasVhost(item.vhost)) {
        throw around.fault([list, index, 'vhost'], `${JSON.stringify(item.vhost)} is not among the vhosts`);
      }
      if ('user' in item && !userNames.has(item.user) && !around.hasUser(item.user)) {
        throw around.fault([list, index, 'user'], `${JSON.stringify(item.user)} is not among the users`);
      }
    }
  }
  const newVhosts = [...vhosts].filter((vhost) => vhost !== DEFAULT_VHOST && !around.hasVhost(vhost));
  return [
    ...users.map((user): Entry => {
      const hash = user.password === undefined ? undefined : around.hashOfPassword(user.name, user.password);
      return { kind: 'user', key: [user.name], value: userOf(user, hash) };
    }),
    ...newVhosts.map((vhost): Entry => ({ kind: 'vhost', key: [vhost], value: true })),
    ...permissions.map(
      ({ user, vhost, ...value }): Entry => ({ kind: 'permission', key: [vhost, user], value }),
    ),
    ...(groups ?? []).flatMap(entriesOfGroup),
  ];
}
