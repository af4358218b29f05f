import { allow, type Decision } from '../topics/authority.js';
import { type Placeholders, type Rule, RuleTree, type Subject } from '../topics/rule-tree.js';
import { ANONYMOUS, BRIDGE_USER_PREFIX, EVERY_USER } from './definitions.js';
import type { Group } from './layer.js';

type Right = 'read' | 'write';

/** One pattern, with every group that grants it. */
interface SharedRule extends Rule {
  readonly grants: Map<Group, Decision>;
}

const PLACEHOLDERS: Placeholders = { pattern: /^(\{client_id\}|\{username\})$/, clientId: '{client_id}' };

/** Up to this many groups with one pattern are asked in turn. With more, the user's own are looked up. */
const FEW_GROUPS = 8;

/** The member names that a client goes by. */
function namesOf({ username }: Subject): string[] {
  if (username === undefined) return [ANONYMOUS];
  if (username.startsWith(BRIDGE_USER_PREFIX)) return [username];
  return username === ANONYMOUS ? [EVERY_USER] : [username, EVERY_USER];
}

function treeOf(groups: readonly Group[], right: Right): RuleTree<SharedRule> {
  const byPattern = new Map<string, SharedRule>();
  for (const group of groups) {
    for (const { identifier, pattern, [right]: isGranted } of group.rules.values()) {
      if (!isGranted) continue;
      const grant = allow(`group ${group.name}, rule ${identifier}: ${right} ${pattern}`);
      const shared = byPattern.get(pattern) ?? { ...grant, filter: pattern, grants: new Map() };
      byPattern.set(pattern, shared);
      shared.grants.set(group, grant);
    }
  }
  return new RuleTree([...byPattern.values()], PLACEHOLDERS);
}

/** The rules of one vhost's groups. A check costs no more with a group for each device than with one for all. */
export class VhostRules {
  private readonly groups: readonly Group[];
  private readonly trees: Record<Right, RuleTree<SharedRule>>;
  private groupsByMember: Map<string, Group[]> | undefined;
  /** What `accepts` found last, kept here so that a check makes no closure. */
  private found: Decision | undefined;

  constructor(groups: readonly Group[]) {
    this.groups = groups;
    this.trees = { read: treeOf(groups, 'read'), write: treeOf(groups, 'write') };
  }

  grant(subject: Subject, right: Right, topic: string): Decision | undefined {
    return this.trees[right].find(topic, subject, this.accepts) && this.found;
  }

  membersChanged(): void {
    this.groupsByMember = undefined;
  }

  private readonly accepts = ({ grants }: SharedRule, subject: Subject): boolean => {
    for (const name of namesOf(subject)) {
      const own = grants.size > FEW_GROUPS ? this.groupsOf(name) : undefined;
      for (const group of own !== undefined && own.length < grants.size ? own : grants.keys()) {
        this.found = grants.get(group);
        if (this.found !== undefined && group.members.has(name)) return true;
      }
    }
    return false;
  };

  private groupsOf(name: string): readonly Group[] {
    if (this.groupsByMember === undefined) {
      this.groupsByMember = new Map();
      for (const group of this.groups) {
        for (const member of group.members) {
          const own = this.groupsByMember.get(member) ?? [];
          this.groupsByMember.set(member, own);
          own.push(group);
        }
      }
    }
    return this.groupsByMember.get(name) ?? [];
  }
}
