import { type Action, type Decision, deny, isControlPublish } from '../topics/authority.js';
import { type Placeholders, type Rule, RuleTree, type Subject } from '../topics/rule-tree.js';
import { type Acl, type DefaultType, type Role, roleNamesOf, type State } from './state.js';

interface RankedRule extends Rule {
  /** The lowest rank among the rules that match decides. */
  readonly rank: number;
}

interface ActionRules {
  readonly literals: ReadonlyMap<string, RankedRule>;
  readonly patterns: RuleTree<RankedRule>;
}

const PLACEHOLDERS: Placeholders = { pattern: /^(%[cu])$/, clientId: '%c' };

/** The name of each action's default, with which the names of its ACL types begin too. */
const TYPES: Readonly<Record<Action, DefaultType>> = {
  publish: 'publishClientSend',
  receive: 'publishClientReceive',
  subscribe: 'subscribe',
  unsubscribe: 'unsubscribe',
};

const NO_CLIENT = deny('dynamic security has no client of this name');
const DISABLED = deny('the client is disabled');
const CONTROL_CLOSED = deny('no ACL matches, and no default opens $CONTROL');

function compile(rolename: string, role: Role, type: DefaultType, mosquittoOrder: boolean): ActionRules {
  const literals = new Map<string, RankedRule>();
  const patterns: RankedRule[] = [];
  for (const [index, acl] of role.acls.entries()) {
    if (!acl.acltype.startsWith(type)) continue;
    const rule = { filter: acl.topic, allowed: acl.allow, because: describe(rolename, acl), rank: index };
    if (!acl.acltype.endsWith('Literal')) patterns.push(rule);
    else if (!literals.has(acl.topic)) literals.set(acl.topic, mosquittoOrder ? { ...rule, rank: -1 } : rule);
  }
  return { literals, patterns: new RuleTree(patterns, PLACEHOLDERS) };
}

function describe(rolename: string, { acltype, topic, allow, priority }: Acl): string {
  return `role ${rolename}: ${acltype} ${topic} ${allow ? 'allow' : 'deny'}, priority ${priority}`;
}

/** Keyed by the role's record, which is replaced whenever the role changes. */
const compiled = new WeakMap<Role, Partial<Record<Action, ActionRules>>>();

function rulesOf(state: State, rolename: string, role: Role, action: Action): ActionRules {
  let byAction = compiled.get(role);
  if (byAction === undefined) {
    byAction = {};
    compiled.set(role, byAction);
  }
  byAction[action] ??= compile(rolename, role, TYPES[action], state.mosquittoOrder);
  return byAction[action];
}

export function decide(state: State, subject: Subject, action: Action, topic: string): Decision {
  const rolenames = roleNamesOf(state, subject.username);
  if (rolenames === undefined) return NO_CLIENT;
  if (subject.username !== undefined && state.clients.get(subject.username)?.disabled) return DISABLED;
  const levels = topic.split('/');
  for (const rolename of rolenames) {
    const role = state.roles.get(rolename) as Role;
    if (action === 'subscribe' && !role.allowwildcardsubs && /[+#]/.test(topic)) {
      return deny(`role ${rolename}: allowwildcardsubs is false`);
    }
    const { literals, patterns } = rulesOf(state, rolename, role, action);
    let first = literals.get(topic);
    for (const rule of patterns.covering(levels, subject)) {
      if (first === undefined || rule.rank < first.rank) first = rule;
    }
    if (first !== undefined) return first;
  }
  if (isControlPublish(action, topic)) return CONTROL_CLOSED;
  const type = TYPES[action];
  return { allowed: state.defaults[type], because: `no ACL matches, so the default for ${type} decides` };
}
