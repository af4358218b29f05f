import { MAX_TOPIC_LEVELS } from '../../mqtt/topic.js';
import type { Decision } from './authority.js';

export interface Rule extends Decision {
  readonly filter: string;
}

/** The values that placeholders stand for. */
export interface Subject {
  readonly clientId: string;
  readonly username: string | undefined;
}

export interface Placeholders {
  /** Splits a level around its placeholders, which its one capture group matches. */
  readonly pattern: RegExp;
  /** The placeholder of the client id; any other stands for the user name. */
  readonly clientId: string;
}

interface Template<R> {
  /** Text at the even indexes, placeholders at the odd ones. */
  readonly parts: readonly string[];
  readonly node: Node<R>;
}

class Node<R> {
  literals: Map<string, Node<R>> | undefined;
  templates: Map<string, Template<R>> | undefined;
  anyLevel: Node<R> | undefined;
  /** The rules that end here, and those that end here with `#`. */
  exact: R[] | undefined;
  andBelow: R[] | undefined;
}

/** Picks among the rules that match. */
export type Accepts<R> = (rule: R, subject: Subject) => boolean;

interface Search<R> {
  readonly topic: string;
  readonly subject: Subject;
  readonly accepts: Accepts<R>;
}

export interface Rules<R extends Rule> {
  readonly grants: RuleTree<R>;
  readonly denials: RuleTree<R>;
}

/** Keeps grants apart from denials, so that a search of either can stop at its first match. */
export function indexRules<R extends Rule>(rules: readonly R[], placeholders?: Placeholders): Rules<R> {
  const treeOf = (allowed: boolean): RuleTree<R> =>
    new RuleTree(
      rules.filter((rule) => rule.allowed === allowed),
      placeholders,
    );
  return { grants: treeOf(true), denials: treeOf(false) };
}

/** Whether a value could make a rule reach beyond the one level that it is put in. */
function widens(value: string): boolean {
  return value === '' || /[+#/]/.test(value);
}

function isWildcard(level: string): boolean {
  return level === '+' || level === '#';
}

function pick<R>(rules: readonly R[] | undefined, { accepts, subject }: Search<R>): R | undefined {
  if (rules === undefined) return undefined;
  for (const rule of rules) if (accepts(rule, subject)) return rule;
  return undefined;
}

/**
 * Matches topic rules level by level, for every kind of ACL. A rule reaches a `$` topic only by
 * spelling out its first level. A name with `+`, `#` or `/` in it matches denials and never grants.
 */
export class RuleTree<R extends Rule> {
  private readonly rules: readonly R[];
  private readonly placeholders: Placeholders | undefined;
  // Built on first use, as most users of a large file are not connected.
  private built: Node<R> | undefined;

  constructor(rules: readonly R[], placeholders?: Placeholders) {
    this.rules = rules;
    this.placeholders = placeholders;
  }

  /** An accepted rule that matches a topic, or the whole of a filter. */
  find(topic: string, subject: Subject, accepts: Accepts<R>): R | undefined {
    return this.rules.length === 0 ? undefined : this.search(this.root(), 0, { topic, subject, accepts });
  }

  /** For each rule that overlaps a filter, the filter that the two have in common. */
  overlapsWith(filter: string, subject: Subject): Iterable<readonly string[]> {
    return this.overlaps(this.root(), [], filter.split('/'), subject);
  }

  private root(): Node<R> {
    if (this.built === undefined) {
      this.built = new Node();
      for (const rule of this.rules) this.insert(this.built, rule);
    }
    return this.built;
  }

  private insert(root: Node<R>, rule: R): void {
    let node = root;
    for (const level of rule.filter.split('/')) {
      if (level === '#') {
        node.andBelow ??= [];
        node.andBelow.push(rule);
        return;
      }
      node = this.childFor(node, level);
    }
    node.exact ??= [];
    node.exact.push(rule);
  }

  private childFor(node: Node<R>, level: string): Node<R> {
    if (level === '+') {
      node.anyLevel ??= new Node();
      return node.anyLevel;
    }
    const parts = this.placeholders === undefined ? [level] : level.split(this.placeholders.pattern);
    if (parts.length > 1) {
      const template = node.templates?.get(level) ?? { parts, node: new Node<R>() };
      node.templates = (node.templates ?? new Map()).set(level, template);
      return template.node;
    }
    const child = node.literals?.get(level) ?? new Node<R>();
    node.literals = (node.literals ?? new Map()).set(level, child);
    return child;
  }

  /** Undefined when the template needs a user name and the client has none. */
  private fill({ parts }: Template<R>, subject: Subject): { text: string; widened: boolean } | undefined {
    let text = parts[0] as string;
    let widened = false;
    for (let index = 1; index < parts.length; index += 2) {
      const value = parts[index] === this.placeholders?.clientId ? subject.clientId : subject.username;
      if (value === undefined) return undefined;
      widened ||= widens(value);
      text += value + parts[index + 1];
    }
    return { text, widened };
  }

  /** `start` is where the next level begins. The topic is never split, as most searches end early. */
  private search(node: Node<R>, start: number, search: Search<R>): R | undefined {
    const { topic } = search;
    const reserved = start === 0 && topic[0] === '$';
    let found = reserved ? undefined : pick(node.andBelow, search);
    if (found !== undefined) return found;
    if (start > topic.length) return pick(node.exact, search);
    const slash = topic.indexOf('/', start);
    const end = slash === -1 ? topic.length : slash;
    const level = topic.slice(start, end);
    const literal = node.literals?.get(level);
    if (literal !== undefined) found = this.search(literal, end + 1, search);
    if (found !== undefined || reserved || level === '#') return found;
    if (node.anyLevel !== undefined) found = this.search(node.anyLevel, end + 1, search);
    if (node.templates === undefined) return found;
    for (const template of node.templates.values())
      found ??= this.searchTemplate(template, start, level, search);
    return found;
  }

  private searchTemplate(
    template: Template<R>,
    start: number,
    level: string,
    search: Search<R>,
  ): R | undefined {
    const filled = this.fill(template, search.subject);
    if (!filled?.widened) {
      return filled?.text === level
        ? this.search(template.node, start + level.length + 1, search)
        : undefined;
    }
    if (this.rules[0]?.allowed) return undefined;
    const parts = filled.text.split('/', MAX_TOPIC_LEVELS + 1);
    const levels = search.topic.slice(start).split('/', parts.length);
    const fits =
      levels.length === parts.length && parts.every((part, at) => isWildcard(part) || part === levels[at]);
    return fits ? this.search(template.node, start + levels.join('/').length + 1, search) : undefined;
  }

  private *overlaps(
    node: Node<R>,
    path: readonly string[],
    rest: readonly string[],
    subject: Subject,
  ): Generator<readonly string[]> {
    const [level] = rest;
    const reserved = path.length === 0 && level?.startsWith('$');
    if (!reserved && node.andBelow) yield [...path, ...rest];
    if ((level === undefined || level === '#') && node.exact) yield path;
    if (level === undefined) return;
    const further = level === '#' ? rest : rest.slice(1);
    for (const [text, child] of this.childrenUnder(node, level, path.length === 0, subject)) {
      yield* this.overlaps(child, [...path, text], further, subject);
    }
  }

  /** The children that one level of a filter can reach, each with the level that they then share. */
  private *childrenUnder(
    node: Node<R>,
    level: string,
    atRoot: boolean,
    subject: Subject,
  ): Generator<[string, Node<R>]> {
    const isOrdinary = (text: string): boolean => !(atRoot && text.startsWith('$'));
    if (isWildcard(level)) {
      for (const entry of node.literals ?? []) if (isOrdinary(entry[0])) yield entry;
    } else {
      const literal = node.literals?.get(level);
      if (literal !== undefined) yield [level, literal];
    }
    if (node.anyLevel !== undefined && isOrdinary(level)) yield [level === '#' ? '+' : level, node.anyLevel];
    for (const template of node.templates?.values() ?? []) {
      const filled = this.fill(template, subject);
      if (filled === undefined || filled.widened || !isOrdinary(filled.text)) continue;
      if (isWildcard(level) || filled.text === level) yield [filled.text, template.node];
    }
  }
}
