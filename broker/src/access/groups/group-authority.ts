import type { Principal } from '../../session/access.js';
import { type Action, allow, type Decision, deny, type TopicAuthority } from '../topics/authority.js';
import type { Catalog } from './catalog.js';
import { VhostRules } from './vhost-rules.js';

/** The realm of the catalog's users. Any other is an outside identity. */
export const STORED_REALM = 'stored';

const EVERY_SUBSCRIPTION = allow('permission groups accept every subscription, and check each delivery');
const NO_RULE = deny("no rule of the user's permission groups grants it");
const NO_ENTRY = deny('the user has no permission entry for the vhost');
const NAME_TAKEN = deny('the name belongs to a stored user');

/** Topic access by permission groups: a client has the rules of all its groups in its vhost. */
export class GroupAuthority implements TopicAuthority {
  readonly refusesForbiddenWill = false;
  private readonly catalog: Catalog;
  private readonly byVhost = new Map<string, VhostRules>();
  private rulesVersion = 0;
  private membersVersion = 0;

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
    return this.rulesOf(vhost).grant(principal, action === 'publish' ? 'write' : 'read', topic) ?? NO_RULE;
  }

  private rulesOf(vhost: string): VhostRules {
    const { rulesVersion, membersVersion } = this.catalog;
    if (this.rulesVersion !== rulesVersion) this.byVhost.clear();
    if (this.membersVersion !== membersVersion) {
      for (const rules of this.byVhost.values()) rules.membersChanged();
    }
    this.rulesVersion = rulesVersion;
    this.membersVersion = membersVersion;
    let rules = this.byVhost.get(vhost);
    if (rules === undefined) {
      rules = new VhostRules(this.catalog.groups(vhost));
      this.byVhost.set(vhost, rules);
    }
    return rules;
  }
}
