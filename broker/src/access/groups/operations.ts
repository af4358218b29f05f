import { AdminError } from '../../admin/command.js';
import { DEFAULT_VHOST } from '../../session/access.js';
import { hashPassword } from '../passwords/hash.js';
import type { Catalog } from './catalog.js';
import { userOf } from './definition-entries.js';
import { DEFAULT_GROUP, type Grant, type RuleDefinition, type UserDefinition } from './definitions.js';
import { definitionOf, type Entry, entriesOfGroup, type Group, removalOf, type User } from './layer.js';

/** A class of its own, because the HTTP API answers it differently from other missing things. */
export class UnknownVhost extends AdminError {
  constructor(vhost: string) {
    super('notFound', `there is no vhost ${JSON.stringify(vhost)}`);
  }
}

export function ownedByFile({ kind, key }: Entry): AdminError {
  const what = kind === 'member' || kind === 'rule' ? `group ${key[1]}` : `${kind} ${key.at(-1)}`;
  return new AdminError('conflict', `the ${what} belongs to definitions_file; change it there`);
}

function found<T>(value: T | undefined, what: string, name: string): T {
  if (value === undefined) throw new AdminError('notFound', `there is no ${what} ${JSON.stringify(name)}`);
  return value;
}

/** The entries that remove a stored group. For `default`, they also keep the first one from coming back. */
export function groupRemoval(catalog: Catalog, vhost: string, name: string): Entry[] {
  const group = catalog.stored.group(vhost, name);
  const entries = group ? entriesOfGroup(definitionOf(group)).map(removalOf) : [];
  return name === DEFAULT_GROUP
    ? [...entries, { kind: 'no-default-group', key: [vhost], value: true }]
    : entries;
}

/** What an administrator can do to the catalog, over any interface. A `put` says whether it made something new. */
export class Operations {
  private readonly catalog: Catalog;

  constructor(catalog: Catalog) {
    this.catalog = catalog;
  }

  user(name: string): User {
    return found(this.catalog.find(name), 'user', name);
  }

  vhost(vhost: string): string {
    if (!this.catalog.hasVhost(vhost)) throw new UnknownVhost(vhost);
    return vhost;
  }

  permission(vhost: string, user: string): Grant {
    return found(this.catalog.permission(this.vhost(vhost), user), 'permission entry for', user);
  }

  group(vhost: string, name: string): Group {
    return found(this.catalog.group(this.vhost(vhost), name), 'permission group', name);
  }

  async putUser(definition: UserDefinition): Promise<boolean> {
    const { name, password, password_hash } = definition;
    const hash = password === undefined ? undefined : await hashPassword(password);
    return this.change({ kind: 'user', key: [name] }, () => {
      const old = this.catalog.find(name);
      if (old === undefined && password === undefined && password_hash === undefined) {
        throw new AdminError('invalidArgument', 'a new user needs password or password_hash');
      }
      return [old === undefined, [{ kind: 'user', key: [name], value: userOf(definition, hash, old) }]];
    });
  }

  deleteUser(name: string): Promise<boolean> {
    const entry: Entry = { kind: 'user', key: [name] };
    return this.change(entry, () => {
      this.user(name);
      return [false, [entry, ...this.catalog.stored.entriesNaming(name)]];
    });
  }

  putVhost(vhost: string): Promise<boolean> {
    const entry: Entry = { kind: 'vhost', key: [vhost], value: true };
    return this.change(entry, () => (this.catalog.hasVhost(vhost) ? [false, []] : [true, [entry]]));
  }

  deleteVhost(vhost: string): Promise<boolean> {
    return this.change({ kind: 'vhost', key: [vhost] }, () => {
      if (this.vhost(vhost) === DEFAULT_VHOST)
        throw new AdminError('conflict', 'the vhost / cannot be deleted');
      const within = [...this.catalog.stored.entries()].filter(
        ({ kind, key }) => kind !== 'user' && key[0] === vhost,
      );
      return [false, within.map(removalOf)];
    });
  }

  putPermission(vhost: string, user: string, grant: Grant): Promise<boolean> {
    const entry: Entry = { kind: 'permission', key: [vhost, user], value: grant };
    return this.change(entry, () => {
      this.vhost(vhost);
      this.user(user);
      return [!this.catalog.permission(vhost, user), [entry]];
    });
  }

  deletePermission(vhost: string, user: string): Promise<boolean> {
    const entry: Entry = { kind: 'permission', key: [vhost, user] };
    return this.change(entry, () => {
      this.permission(vhost, user);
      return [false, [entry]];
    });
  }

  putGroup(vhost: string, name: string): Promise<boolean> {
    const entry: Entry = { kind: 'group', key: [vhost, name], value: true };
    return this.change(entry, () =>
      this.catalog.group(this.vhost(vhost), name) ? [false, []] : [true, [entry]],
    );
  }

  deleteGroup(vhost: string, name: string): Promise<boolean> {
    return this.change({ kind: 'group', key: [vhost, name] }, () => {
      this.group(vhost, name);
      return [false, groupRemoval(this.catalog, vhost, name)];
    });
  }

  putMember(vhost: string, group: string, username: string): Promise<boolean> {
    return this.changeInGroup({ kind: 'member', key: [vhost, group, username], value: true });
  }

  deleteMember(vhost: string, group: string, username: string): Promise<boolean> {
    return this.changeInGroup({ kind: 'member', key: [vhost, group, username] });
  }

  putRule(vhost: string, group: string, rule: RuleDefinition): Promise<boolean> {
    return this.changeInGroup({ kind: 'rule', key: [vhost, group, rule.identifier], value: rule });
  }

  deleteRule(vhost: string, group: string, identifier: string): Promise<boolean> {
    return this.changeInGroup({ kind: 'rule', key: [vhost, group, identifier] });
  }

  private changeInGroup(entry: Extract<Entry, { kind: 'member' | 'rule' }>): Promise<boolean> {
    const [vhost, name, item] = entry.key;
    return this.change(entry, () => {
      const group = this.group(vhost, name);
      const exists = (entry.kind === 'member' ? group.members : group.rules).has(item);
      if (entry.value === undefined) found(exists || undefined, entry.kind, item);
      const isStored = this.catalog.stored.group(vhost, name) !== undefined;
      return [!exists, isStored ? [entry] : [...entriesOfGroup(definitionOf(group)), entry]];
    });
  }

  private async change(target: Entry, plan: () => [isNew: boolean, entries: Entry[]]): Promise<boolean> {
    let isNew = false;
    await this.catalog.change(() => {
      if (this.catalog.file.defines(target)) throw ownedByFile(target);
      const [created, entries] = plan();
      isNew = created;
      return entries;
    });
    return isNew;
  }
}
