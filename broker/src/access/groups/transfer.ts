import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { AdminError } from '../../admin/command.js';
import { hashPassword } from '../passwords/hash.js';
import type { Catalog } from './catalog.js';
import { entriesOf } from './definition-entries.js';
import { type Definitions, exportedHash, type Grant } from './definitions.js';
import { definitionOf, type Entry, Layer, type User } from './layer.js';
import { groupRemoval, ownedByFile } from './operations.js';

export function exportUser(name: string, { hash, tags, clientid }: User): object {
  return { name, ...exportedHash(hash), tags: tags.join(','), client_id: clientid };
}

export function exportUsers(catalog: Catalog): object[] {
  const users = catalog.users();
  return [...users.keys()].sort().map((name) => exportUser(name, users.get(name) as User));
}

export function exportPermissions(catalog: Catalog, vhosts = catalog.vhosts()): (Grant & { user: string })[] {
  return vhosts.flatMap((vhost) => {
    const grants = catalog.permissions(vhost);
    return [...grants.keys()].sort().map((user) => ({ user, vhost, ...(grants.get(user) as Grant) }));
  });
}

export function exportGroups(catalog: Catalog, vhosts = catalog.vhosts()): object[] {
  return vhosts.flatMap((vhost) => catalog.groups(vhost).map(definitionOf));
}

export function exportDefinitions(catalog: Catalog): object {
  return {
    users: exportUsers(catalog),
    vhosts: catalog.vhosts().map((name) => ({ name })),
    permissions: exportPermissions(catalog),
    mqtt_permissions: exportGroups(catalog),
  };
}

/** Leaves out what the definitions file already says, so that an export can be imported again. */
function outsideFile(entries: readonly Entry[], file: Layer): Entry[] {
  const imported = new Layer(entries);
  return entries.filter((entry) => {
    if (!file.defines(entry)) return true;
    const { kind, key } = entry;
    const valueIn = (layer: Layer): unknown => {
      if (kind === 'user') return layer.users.get(key[0]);
      if (kind === 'permission') return layer.permissions.get(key[0])?.get(key[1]);
      return kind === 'group' && layer.group(key[0], key[1]);
    };
    if (!isDeepStrictEqual(valueIn(imported), valueIn(file))) throw ownedByFile(entry);
    return false;
  });
}

/** Where nobody has changed a group yet, imported ones replace `default`, which would leave every topic open. */
function withdrawnDefaults({ stored }: Catalog, { vhosts, mqtt_permissions: groups }: Definitions): Entry[] {
  if (groups === undefined) return [];
  const named = new Set([...vhosts.map(({ name }) => name), ...groups.map(({ vhost }) => vhost)]);
  return [...named]
    .filter((vhost) => !stored.groups.has(vhost))
    .map((vhost) => ({ kind: 'no-default-group', key: [vhost], value: true }));
}

/** Adds and replaces, all or nothing. It deletes no user, vhost or stored group. */
export async function importDefinitions(catalog: Catalog, definitions: Definitions): Promise<void> {
  const hashes = new Map<string, string>();
  for (const { name, password } of definitions.users) {
    if (password !== undefined) hashes.set(name, await hashPassword(password));
  }
  await catalog.change(() => {
    const entries = entriesOf(definitions, {
      hasUser: (name) => catalog.find(name) !== undefined,
      hasVhost: (vhost) => catalog.hasVhost(vhost),
      hashOfPassword: (name) => hashes.get(name),
      fault: (path, problem) => new AdminError('invalidArgument', `${z.core.toDotPath(path)}: ${problem}`),
    });
    const changes = outsideFile(entries, catalog.file).flatMap((entry) =>
      entry.kind === 'group' ? [...groupRemoval(catalog, ...entry.key), entry] : [entry],
    );
    return [...withdrawnDefaults(catalog, definitions), ...changes];
  });
}
