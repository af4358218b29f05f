import type { Account } from '../passwords/directory.js';
import type { Grant, GroupDefinition, RuleDefinition } from './definitions.js';

export interface User extends Account {
  readonly tags: readonly string[];
}

export interface Group {
  readonly vhost: string;
  readonly name: string;
  readonly members: Set<string>;
  readonly rules: Map<string, RuleDefinition>;
}

/**
 * One stored fact, or its removal when there is no value. Members and rules are facts of their own,
 * so that adding one to a large group writes little.
 */
export type Entry =
  | { kind: 'user'; key: [name: string]; value?: User }
  | { kind: 'vhost'; key: [vhost: string]; value?: true }
  /** The vhost no longer gets the `default` group that it started with. */
  | { kind: 'no-default-group'; key: [vhost: string]; value?: true }
  | { kind: 'permission'; key: [vhost: string, user: string]; value?: Grant }
  | { kind: 'group'; key: [vhost: string, name: string]; value?: true }
  | { kind: 'member'; key: [vhost: string, group: string, username: string]; value?: true }
  | { kind: 'rule'; key: [vhost: string, group: string, identifier: string]; value?: RuleDefinition };

/** A group comes before its members and rules. */
export const KINDS = ['user', 'vhost', 'no-default-group', 'permission', 'group', 'member', 'rule'] as const;

export function removalOf(entry: Entry): Entry {
  return { ...entry, value: undefined };
}

export function entriesOfGroup({ vhost, name, members, rules }: GroupDefinition): Entry[] {
  return [
    { kind: 'group', key: [vhost, name], value: true },
    ...members.map((member): Entry => ({ kind: 'member', key: [vhost, name, member], value: true })),
    ...rules.map((rule): Entry => ({ kind: 'rule', key: [vhost, name, rule.identifier], value: rule })),
  ];
}

export function definitionOf({ vhost, name, members, rules }: Group): GroupDefinition {
  const sortedRules = [...rules.keys()].sort().map((identifier) => rules.get(identifier) as RuleDefinition);
  return { name, vhost, members: [...members].sort(), rules: sortedRules };
}

function putIn<V>(map: Map<string, V> | undefined, key: string, value: V | undefined): void {
  if (value === undefined) map?.delete(key);
  else map?.set(key, value);
}

function toggle(set: Set<string> | undefined, key: string, isPresent: true | undefined): void {
  if (isPresent) set?.add(key);
  else set?.delete(key);
}

function putNested<V>(maps: Map<string, Map<string, V>>, [outer, inner]: [string, string], value?: V): void {
  const map = maps.get(outer) ?? new Map<string, V>();
  putIn(map, inner, value);
  putIn(maps, outer, map.size > 0 ? map : undefined);
}

/** The users, vhosts and groups of one owner: the definitions file, or the store. */
export class Layer {
  readonly users = new Map<string, User>();
  readonly vhosts = new Set<string>();
  readonly withoutDefaultGroup = new Set<string>();
  /** These two are by vhost, then by name. */
  readonly permissions = new Map<string, Map<string, Grant>>();
  readonly groups = new Map<string, Map<string, Group>>();

  constructor(entries: Iterable<Entry> = []) {
    for (const entry of entries) this.apply(entry);
  }

  group(vhost: string, name: string): Group | undefined {
    return this.groups.get(vhost)?.get(name);
  }

  apply({ kind, key, value }: Entry): void {
    if (kind === 'user') putIn(this.users, key[0], value);
    else if (kind === 'vhost') toggle(this.vhosts, key[0], value);
    else if (kind === 'no-default-group') toggle(this.withoutDefaultGroup, key[0], value);
    else if (kind === 'permission') putNested(this.permissions, key, value);
    else if (kind === 'member') toggle(this.group(key[0], key[1])?.members, key[2], value);
    else if (kind === 'rule') putIn(this.group(key[0], key[1])?.rules, key[2], value);
    else
      putNested(
        this.groups,
        key,
        value && { vhost: key[0], name: key[1], members: new Set(), rules: new Map() },
      );
  }

  /** Whether it has the entry's user, vhost, permission or group. */
  defines({ kind, key }: Entry): boolean {
    if (kind === 'user') return this.users.has(key[0]);
    if (kind === 'vhost') return this.vhosts.has(key[0]);
    if (kind === 'permission') return this.permissions.get(key[0])?.has(key[1]) ?? false;
    return kind !== 'no-default-group' && this.group(key[0], key[1]) !== undefined;
  }

  *entries(): Generator<Entry> {
    for (const [name, value] of this.users) yield { kind: 'user', key: [name], value };
    for (const vhost of this.vhosts) yield { kind: 'vhost', key: [vhost], value: true };
    for (const vhost of this.withoutDefaultGroup)
      yield { kind: 'no-default-group', key: [vhost], value: true };
    for (const [vhost, grants] of this.permissions) {
      for (const [user, value] of grants) yield { kind: 'permission', key: [vhost, user], value };
    }
    for (const groups of this.groups.values()) {
      for (const group of groups.values()) yield* entriesOfGroup(definitionOf(group));
    }
  }

  /** The permissions and memberships that go when a user does, so that no later holder of the name gets them. */
  *entriesNaming(user: string): Generator<Entry> {
    for (const [vhost, grants] of this.permissions) {
      if (grants.has(user)) yield { kind: 'permission', key: [vhost, user] };
    }
    for (const groups of this.groups.values()) {
      for (const { vhost, name, members } of groups.values()) {
        if (members.has(user)) yield { kind: 'member', key: [vhost, name, user] };
      }
    }
  }
}
