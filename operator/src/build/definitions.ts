import { z } from 'zod';
import {
  ANONYMOUS,
  type GroupDefinition,
  groupSchema,
} from '../../../broker/src/access/groups/definitions.js';
import { quickHash } from '../../../broker/src/access/passwords/hash.js';
import type { UserSpec } from '../resources/access.js';
import type { Broker, Group, User } from '../resources/kinds.js';
import type { TopicRule } from '../resources/schema.js';
import { digestOf } from './digest.js';
import { type Link, loginOf, rulesOf, vhostOf, vhostsOf } from './links.js';
import { Problem } from './problem.js';

export const ADMIN_USERNAME = 'admin';

/** A password's hash, and a stamp of the Secret that it was made from. */
export interface Credential {
  readonly hash: string;
  readonly source: string;
}

/** What one user, group or bridge adds to a broker's definitions. It depends on no other. */
export interface Item {
  readonly key: string;
  readonly user?: { name: string; password_hash: string; tags?: string[]; client_id?: string };
  readonly source?: string;
  /** Where the user may connect. */
  readonly vhosts?: readonly string[];
  /** Groups of one name add up, so a user brings its own memberships. */
  readonly groups: readonly GroupDefinition[];
}

export function usernameOf({ metadata, spec }: User): string {
  return spec.username ?? metadata.name;
}

export function userKey(username: string): string {
  return `user/${username}`;
}

/** The operator's own groups start with a capital, which no resource's name can. */
function groupNameOf({ metadata }: Group): string {
  return metadata.name.replaceAll('.', '_');
}

function checkedGroup(
  name: string,
  vhost: string,
  members: readonly string[],
  rules: readonly TopicRule[],
): GroupDefinition {
  const named = rules.map((rule, index) => ({ identifier: `rule-${index}`, ...rule }));
  const { data, error } = groupSchema.safeParse({ name, vhost, members, rules: named });
  if (data) return data;
  const { path, message } = error.issues[0] as z.core.$ZodIssue;
  throw new Problem('InvalidSpec', `${z.core.toDotPath(path)}: ${message}`);
}

function requireVhosts(broker: Broker, vhosts: readonly string[]): void {
  const known = vhostsOf(broker);
  const missing = vhosts.find((vhost) => !known.includes(vhost));
  if (missing) throw new Problem('VhostNotFound', `the broker has no vhost ${missing} in spec.vhosts`);
}

function loginItem(
  name: string,
  { hash, source }: Credential,
  { vhosts, clientId, administrator }: Pick<UserSpec, 'vhosts' | 'clientId' | 'administrator'>,
  groups: readonly GroupDefinition[],
): Item {
  const tags = administrator ? ['administrator'] : undefined;
  const user = { name, password_hash: hash, tags, client_id: clientId };
  return { key: userKey(name), user, source, vhosts: [...new Set(vhosts)], groups };
}

export function groupItem(broker: Broker, group: Group): Item {
  const { vhost, members = [], rules } = group.spec;
  requireVhosts(broker, [vhost]);
  return {
    key: `group/${group.metadata.name}`,
    groups: [checkedGroup(groupNameOf(group), vhost, members, rules)],
  };
}

/** `groups` are the sound ones among those that the user names. */
export function userItem(broker: Broker, user: User, credential: Credential, groups: readonly Group[]): Item {
  requireVhosts(broker, user.spec.vhosts);
  const members = [usernameOf(user)];
  const memberships = groups.map((group) => ({
    name: groupNameOf(group),
    vhost: group.spec.vhost,
    members,
    rules: [],
  }));
  return loginItem(usernameOf(user), credential, user.spec, memberships);
}

export function adminItem(broker: Broker, credential: Credential): Item {
  const vhosts = vhostsOf(broker);
  const rules = ['#', '$SYS/#'].map((pattern) => ({ pattern, read: true, write: pattern === '#' }));
  const groups = vhosts.map((vhost) => checkedGroup('Administrator', vhost, [ADMIN_USERNAME], rules));
  return loginItem(ADMIN_USERNAME, credential, { vhosts, administrator: true }, groups);
}

export function anonymousItem(rules: readonly TopicRule[]): Item {
  return { key: 'anonymous', groups: [checkedGroup('Anonymous', '/', [ANONYMOUS], rules)] };
}

export function linkItem(link: Link, sourceKey: Buffer): Item {
  const { username, password, clientId } = loginOf(link, sourceKey);
  const group = checkedGroup(`Bridge-${digestOf(username)}`, vhostOf(link), [username], rulesOf(link));
  const credential = { hash: quickHash(username, password), source: '' };
  return loginItem(username, credential, { vhosts: [group.vhost], clientId, administrator: false }, [group]);
}
