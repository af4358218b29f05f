import type { ConfigError } from '../../config/error.js';
import { isValidFilter } from '../../mqtt/topic.js';
import type { Principal } from '../../session/access.js';
import { faultInLine, linesOf } from '../files.js';
import { type Action, allow, type Decision, deny, type TopicAuthority } from './authority.js';
import { type Placeholders, type Rule, RuleTree } from './rule-tree.js';

interface AclRule extends Rule {
  readonly read: boolean;
  readonly write: boolean;
}

/** Kept apart, so that a search stops at its first match and never walks rules of another kind. */
type Block = Record<'read' | 'write' | 'deny', RuleTree<AclRule>>;

const PLACEHOLDERS: Placeholders = { pattern: /(%[cu])/, clientId: '%c' };
const RULE_LINE = /^(topic|pattern)(?:\s+(read|write|readwrite|deny)(?=\s|$))?(?:\s+(.*))?$/s;

/** A topic level that no rule can name. */
const UNNAMED_LEVEL = '\0';

const anyRule = (): boolean => true;

const NO_RULE = deny('no rule of the ACL file grants it');
const NOTHING_READABLE = deny('the ACL file makes no topic under this filter readable');
const UNSUBSCRIBE = allow('an ACL file does not restrict unsubscribing');

/** The rules of a file in Mosquitto's ACL format. Any matching denial wins. */
export class AclFile implements TopicAuthority {
  readonly refusesForbiddenWill = true;
  /** Anonymous clients are under the key undefined. */
  private readonly users = new Map<string | undefined, Block>();
  private readonly patterns: Block;
  private deepestDenial = 0;

  constructor(file: string, text: string) {
    const patterns: AclRule[] = [];
    let block: AclRule[] = [];
    const blocks = new Map<string | undefined, AclRule[]>([[undefined, block]]);
    for (const [number, line] of linesOf(text)) {
      if (line.startsWith('#')) continue;
      const user = /^user\s+(.+)$/s.exec(line)?.[1];
      if (user !== undefined) {
        block = blocks.get(user) ?? [];
        blocks.set(user, block);
        continue;
      }
      const rule = parseRule(file, number, line);
      const rules = line.startsWith('pattern') ? patterns : block;
      rules.push(rule);
      // A denial typed with combining accents must still stop the topic that it looks like.
      const filter = rule.filter.normalize();
      if (!rule.allowed && filter !== rule.filter) rules.push({ ...rule, filter });
      if (!rule.allowed) this.deepestDenial = Math.max(this.deepestDenial, rule.filter.split('/').length);
    }
    for (const [user, rules] of blocks) this.users.set(user, blockOf(rules));
    this.patterns = blockOf(patterns, PLACEHOLDERS);
  }

  decide(principal: Principal, action: Action, topic: string): Decision {
    if (action === 'unsubscribe') return UNSUBSCRIBE;
    if (action === 'subscribe') return this.decideFilter(principal, topic);
    return this.decideTopic(principal, action === 'publish' ? 'write' : 'read', topic);
  }

  private decideTopic(principal: Principal, right: 'read' | 'write', topic: string): Decision {
    const own = this.users.get(principal.username);
    return (
      own?.deny.find(topic, principal, anyRule) ??
      this.patterns.deny.find(topic, principal, anyRule) ??
      own?.[right].find(topic, principal, anyRule) ??
      this.patterns[right].find(topic, principal, anyRule) ??
      NO_RULE
    );
  }

  private decideFilter(principal: Principal, filter: string): Decision {
    let refusal = NOTHING_READABLE;
    for (const rules of [this.users.get(principal.username), this.patterns]) {
      for (const overlap of rules?.read.overlapsWith(filter, principal) ?? []) {
        for (const levels of this.leastDeniedTopics(overlap)) {
          const decision = this.decideTopic(principal, 'read', levels.join('/'));
          if (decision.allowed) return decision;
          if (decision !== NO_RULE) refusal = decision;
        }
      }
    }
    return refusal;
  }

  /** One topic of each length under a filter. What denies all of these denies the whole filter. */
  private *leastDeniedTopics(filter: readonly string[]): Generator<readonly string[]> {
    const topic = filter
      .filter((level) => level !== '#')
      .map((level) => (level === '+' ? UNNAMED_LEVEL : level));
    if (topic.length > 0) yield topic;
    while (filter.at(-1) === '#' && topic.length <= this.deepestDenial) {
      topic.push(UNNAMED_LEVEL);
      yield topic;
    }
  }
}

function blockOf(rules: readonly AclRule[], placeholders?: Placeholders): Block {
  const treeOf = (belongs: (rule: AclRule) => boolean): RuleTree<AclRule> =>
    new RuleTree(rules.filter(belongs), placeholders);
  return {
    read: treeOf(({ read }) => read),
    write: treeOf(({ write }) => write),
    deny: treeOf(({ allowed }) => !allowed),
  };
}

function parseRule(file: string, number: number, line: string): AclRule {
  const fault = (problem: string): ConfigError => faultInLine(file, number, problem);
  const [, keyword, access = 'readwrite', filter] = RULE_LINE.exec(line) ?? [];
  if (keyword === undefined) {
    throw fault('expected `user NAME`, `topic [ACCESS] FILTER` or `pattern [ACCESS] FILTER`');
  }
  if (filter === undefined) throw fault('the topic filter is missing');
  if (!isValidFilter(filter)) {
    throw fault(`${JSON.stringify(filter)} is no topic filter: + and # must be whole levels, and # the last`);
  }
  return {
    filter,
    allowed: access !== 'deny',
    read: access.startsWith('read'),
    write: access.endsWith('write'),
    because: `${file}, line ${number}: ${keyword} ${access} ${filter}`,
  };
}
