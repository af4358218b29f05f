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

interface Walk<R> {
  readonly levels: readonly string[];
  readonly subject: Subject;
  readonly found: R[];
}

/** Whether a value could make a rule reach beyond the one level that it is put in. */
function widens(value: string): boolean {
  return value === '' || /[+#/]/.test(value);
}

function isWildcard(level: string): boolean {
  return level === '+' || level === '#';
}

function grants(rules: readonly Rule[] | undefined): boolean {
  return rules?.some((rule) => rule.allowed) ?? false;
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

  /** The rules that match a topic, or the whole of a filter, in no particular order. */
  covering(levels: readonly string[], subject: Subject): R[] {
    const found: R[] = [];
    this.collect(this.root(), 0, false, { levels, subject, found });
    return found;
  }

  /** For each granting rule that overlaps a filter, the filter that the two have in common. */
  grantedPartsOf(levels: readonly string[], subject: Subject): Iterable<readonly string[]> {
    return this.overlaps(this.root(), [], levels, subject);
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

  private collect(node: Node<R>, index: number, denialsOnly: boolean, walk: Walk<R>): void {
    const level = walk.levels[index];
    const reserved = index === 0 && level?.startsWith('$');
    if (node.andBelow !== undefined && !reserved) keep(node.andBelow, denialsOnly, walk.found);
    if (level === undefined) {
      if (node.exact !== undefined) keep(node.exact, denialsOnly, walk.found);
      return;
    }
    const literal = node.literals?.get(level);
    if (literal !== undefined) this.collect(literal, index + 1, denialsOnly, walk);
    if (reserved || level === '#') return;
    if (node.anyLevel !== undefined) this.collect(node.anyLevel, index + 1, denialsOnly, walk);
    if (node.templates === undefined) return;
    for (const template of node.templates.values()) {
      const filled = this.fill(template, walk.subject);
      if (filled?.widened) {
        const parts = filled.text.split('/', walk.levels.length + 1);
        const fits = parts.every((part, at) => isWildcard(part) || part === walk.levels[index + at]);
        const end = index + parts.length;
        if (fits && end <= walk.levels.length) this.collect(template.node, end, true, walk);
      } else if (filled?.text === level) {
        this.collect(template.node, index + 1, denialsOnly, walk);
      }
    }
  }

  private *overlaps(
    node: Node<R>,
    path: readonly string[],
    rest: readonly string[],
    subject: Subject,
  ): Generator<readonly string[]> {
    const [level] = rest;
    const reserved = path.length === 0 && level?.startsWith('$');
    if (!reserved && grants(node.andBelow)) yield [...path, ...rest];
    if ((level === undefined || level === '#') && grants(node.exact)) yield path;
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

function keep<R extends Rule>(rules: readonly R[], denialsOnly: boolean, found: R[]): void {
  for (const rule of rules) if (!(denialsOnly && rule.allowed)) found.push(rule);
}
