import type { Principal } from '../../session/access.js';
import { type Action, allow, type Decision, deny, type TopicAuthority } from '../topics/authority.js';
import { indexRules, type Placeholders, type Rule, type Rules, type Subject } from '../topics/rule-tree.js';
import type { Catalog } from './catalog.js';
import { ANONYMOUS, EVERY_USER } from './definitions.js';

/** The realm of the catalog's users. Any other is an outside identity. */
export const STORED_REALM = 'stored';

interface GroupRule extends Rule {
  readonly members: ReadonlySet<string>;
}

const PLACEHOLDERS: Placeholders = { pattern: /^(\{client_id\}|\{username\})$/, clientId: '{client_id}' };

const EVERY_SUBSCRIPTION = allow('permission groups accept every subscription, and check each delivery');
const NO_RULE = deny("no rule of the user's permission groups grants it");
const NO_ENTRY = deny('the user has no permission entry for the vhost');
const NAME_TAKEN = deny('the name belongs to a stored user');

function servesMember({ members }: GroupRule, { username }: Subject): boolean {
  if (username === undefined) return members.has(ANONYMOUS);
  return members.has(EVERY_USER) || (username !== ANONYMOUS && members.has(username));
}

/** Topic access by permission groups: a client has the rules of all its groups in its vhost. */
export class GroupAuthority implements TopicAuthority {
  readonly refusesForbiddenWill = false;
  private readonly catalog: Catalog;
  private readonly trees = new Map<string, Record<'read' | 'write', Rules<GroupRule>>>();
  private treesVersion = 0;

  constructor(catalog: Catalog) {
    this.catalog = catalog;
  }

  decide(principal: Principal, action: Action, topic: string): Decision {
    if (action === 'subscribe' || action === 'unsubscribe') return EVERY_SUBSCRIPTION;
    const { vhost, username, realm } = principal;
    // Offline sessions, wills and retained messages outlive the login that was checked.
    if (username !== undefined) {
      if (realm === STORED_REALM && !this.catalog.permission(vhost, username)) return NO_ENTRY;
      if (realm !== STORED_REALM && this.catalog.resolve(username)) return NAME_TAKEN;
    }
    const { read, write } = this.treesOf(vhost);
    return (action === 'publish' ? write : read).grants.find(topic, principal, servesMember) ?? NO_RULE;
  }

  private treesOf(vhost: string): Record<'read' | 'write', Rules<GroupRule>> {
    if (this.treesVersion !== this.catalog.rulesVersion) {
      this.trees.clear();
      this.treesVersion = this.catalog.rulesVersion;
    }
    let trees = this.trees.get(vhost);
    if (trees === undefined) {
      trees = { read: this.build(vhost, 'read'), write: this.build(vhost, 'write') };
      this.trees.set(vhost, trees);
    }
    return trees;
  }

  private build(vhost: string, right: 'read' | 'write'): Rules<GroupRule> {
    const rules = this.catalog.groups(vhost).flatMap(({ name, members, rules }) =>
      [...rules.values()]
        .filter((rule) => rule[right])
        .map(({ identifier, pattern }) => ({
          filter: pattern,
          allowed: true,
          because: `group ${name}, rule ${identifier}: ${right} ${pattern}`,
          members,
        })),
    );
    return indexRules(rules, PLACEHOLDERS);
  }
}
