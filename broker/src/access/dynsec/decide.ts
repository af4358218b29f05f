import { type Action, type Decision, deny, isControlPublish } from '../topics/authority.js';
import {
  indexRules,
  type Placeholders,
  type Rule,
  type Rules,
  RuleTree,
  type Subject,
} from '../topics/rule-tree.js';
import { type Acl, type DefaultType, type Role, roleNamesOf, type State } from './state.js';

interface RankedRule extends Rule {
  /** The lowest rank among the rules that match decides. */
  readonly rank: number;
}

interface ActionRules {
  readonly literals: ReadonlyMap<string, RankedRule>;
  /** The literals again, as the filters that they are. */
  readonly literalFilters: RuleTree<RankedRule>;
  readonly patterns: Rules<RankedRule>;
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
const OUT_OF_REACH = deny('no ACL matches, and the client may subscribe to no filter that matches the topic');

function filled(filter: string, { clientId, username = '' }: Subject): string {
  return filter.replace(/(?<=^|\/)%[cu](?=\/|$)/g, (placeholder) =>
    placeholder === '%c' ? clientId : username,
  );
}

function compile(rolename: string, role: Role, type: DefaultType, mosquittoOrder: boolean): ActionRules {
  const literals = new Map<string, RankedRule>();
  const patterns: RankedRule[] = [];
  for (const [index, acl] of role.acls.entries()) {
    if (!acl.acltype.startsWith(type)) continue;
    const rule = { filter: acl.topic, allowed: acl.allow, because: describe(rolename, acl), rank: index };
    if (!acl.acltype.endsWith('Literal')) patterns.push(rule);
    else if (!literals.has(acl.topic)) literals.set(acl.topic, mosquittoOrder ? { ...rule, rank: -1 } : rule);
  }
  const literalFilters = new RuleTree([...literals.values()].filter(({ allowed }) => allowed));
  return { literals, literalFilters, patterns: indexRules(patterns, PLACEHOLDERS) };
}

function describe(rolename: string, { acltype, topic, allow, priority }: Acl): string {
  return `role ${rolename}: ${acltype} ${topic} ${allow ? 'allow' : 'deny'}, priority ${priority}`;
}

function firstMatch(
  { literals, patterns }: ActionRules,
  topic: string,
  subject: Subject,
): Decision | undefined {
  let first = literals.size === 0 ? undefined : literals.get(topic);
  const outranks = (rule: RankedRule): boolean => first === undefined || rule.rank < first.rank;
  patterns.denials.find(topic, subject, (denial) => {
    if (outranks(denial)) first = denial;
    return false;
  });
  return patterns.grants.find(topic, subject, outranks) ?? first;
}

interface CompiledRole {
  readonly name: string;
  readonly role: Role;
  readonly byAction: Map<Action, ActionRules>;
}

/** Keyed by the role's record, which is replaced whenever the role changes. */
const compiledRoles = new WeakMap<Role, CompiledRole>();

/** Decides topics by one state, which must not change afterwards. */
export class Decider {
  readonly state: State;
  /** At most one entry for each client of the state, and one for anonymous clients. */
  private readonly rolesByUser = new Map<string | undefined, readonly CompiledRole[]>();

  constructor(state: State) {
    this.state = state;
  }

  decide(subject: Subject, action: Action, topic: string): Decision {
    const { username } = subject;
    const roles = this.rolesByUser.get(username) ?? this.findRoles(username);
    if ('allowed' in roles) return roles;
    for (const compiled of roles) {
      const { name, role } = compiled;
      if (action === 'subscribe' && !role.allowwildcardsubs && /[+#]/.test(topic)) {
        return deny(`role ${name}: allowwildcardsubs is false`);
      }
      const decision = firstMatch(this.rulesOf(compiled, action), topic, subject);
      if (decision !== undefined) return decision;
    }
    if (isControlPublish(action, topic)) return CONTROL_CLOSED;
    const type = TYPES[action];
    const allowed = this.state.defaults[type];
    if (allowed && action === 'receive' && !this.maySubscribeToIt(subject, roles, topic)) return OUT_OF_REACH;
    return { allowed, because: `no ACL matches, so the default for ${type} decides` };
  }

  /** Receiving is open by default, so a stored subscription would otherwise outlive the right to make it. */
  private maySubscribeToIt(subject: Subject, roles: readonly CompiledRole[], topic: string): boolean {
    const isGranted = (filter: string): boolean => this.decide(subject, 'subscribe', filter).allowed;
    if (isGranted(topic) || (!topic.startsWith('$') && isGranted('#'))) return true;
    return roles.some((role) => {
      const { literalFilters, patterns } = this.rulesOf(role, 'subscribe');
      return (
        literalFilters.find(topic, subject, ({ filter }) => isGranted(filter)) ??
        patterns.grants.find(topic, subject, ({ filter }) => isGranted(filled(filter, subject)))
      );
    });
  }

  private rulesOf({ name, role, byAction }: CompiledRole, action: Action): ActionRules {
    let rules = byAction.get(action);
    if (rules === undefined) {
      rules = compile(name, role, TYPES[action], this.state.mosquittoOrder);
      byAction.set(action, rules);
    }
    return rules;
  }

  private findRoles(username: string | undefined): readonly CompiledRole[] | Decision {
    const names = roleNamesOf(this.state, username);
    if (names === undefined) return NO_CLIENT;
    if (username !== undefined && this.state.clients.get(username)?.disabled) return DISABLED;
    const roles = names.map((name) => {
      const role = this.state.roles.get(name) as Role;
      const compiled = compiledRoles.get(role) ?? { name, role, byAction: new Map() };
      compiledRoles.set(role, compiled);
      return compiled;
    });
    this.rolesByUser.set(username, roles);
    return roles;
  }
}
