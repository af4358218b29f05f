import { Bytes } from '../mqtt/bytes.js';
import { DOLLAR, SLASH } from '../mqtt/topic.js';
import { hashBytes } from './hash.js';
import { ShareGroup } from './share-group.js';

const NOBODY: readonly never[] = [];

/** One level of the filters that share a prefix, and the members whose filter ends here. */
export class FilterNode<Member> {
  readonly parent: FilterNode<Member> | undefined;
  /** The level's UTF-8 bytes, one to a character. */
  readonly level: string;
  readonly hash: number;
  /** Literal levels by hash, so that a topic is matched without decoding it. */
  children: Map<number, FilterNode<Member>> | undefined;
  /** The next sibling with the same hash. */
  collision: FilterNode<Member> | undefined;
  anyLevel: FilterNode<Member> | undefined;
  anyRest: FilterNode<Member> | undefined;
  members: Set<Member> | undefined;
  groups: Map<string, ShareGroup<Member>> | undefined;
  /** The tree's generation when the members here last changed. */
  changedAt = 0;
  private listed: readonly Member[] | undefined;

  constructor(parent: FilterNode<Member> | undefined, level: string, hash: number) {
    this.parent = parent;
    this.level = level;
    this.hash = hash;
  }

  /** The members outside groups, as one array that every matching topic reuses. */
  get unshared(): readonly Member[] {
    this.listed ??= this.members === undefined ? NOBODY : [...this.members];
    return this.listed;
  }

  get isSubscribed(): boolean {
    return this.members !== undefined || this.groups !== undefined;
  }

  markChanged(generation: number): void {
    this.changedAt = generation;
    this.listed = undefined;
  }

  child(view: DataView, start: number, end: number): FilterNode<Member> | undefined {
    let node = this.children?.get(hashBytes(view, start, end));
    while (node !== undefined && !node.isLevel(view, start, end)) node = node.collision;
    return node;
  }

  private isLevel(view: DataView, start: number, end: number): boolean {
    const { level } = this;
    if (level.length !== end - start) return false;
    for (let index = 0; index < level.length; index++) {
      if (level.charCodeAt(index) !== view.getUint8(start + index)) return false;
    }
    return true;
  }
}

/** The filters that matched one topic. Only the first `count` nodes are current. */
export interface Matches<Member> {
  readonly nodes: FilterNode<Member>[];
  count: number;
}

function levelEnd(view: DataView, start: number, end: number): number {
  let offset = start;
  while (offset < end && view.getUint8(offset) !== SLASH) offset++;
  return offset;
}

function unlink<Member>(siblings: Map<number, FilterNode<Member>>, node: FilterNode<Member>): void {
  let before = siblings.get(node.hash);
  if (before === node) {
    if (node.collision === undefined) siblings.delete(node.hash);
    else siblings.set(node.hash, node.collision);
    return;
  }
  while (before !== undefined && before.collision !== node) before = before.collision;
  if (before !== undefined) before.collision = node.collision;
}

/** The subscriptions of one vhost, by filter. */
export class SubscriptionTree<Member> {
  /** Rises with every change. */
  generation = 0;
  nodeCount = 0;
  private readonly root = new FilterNode<Member>(undefined, '', 0);
  private readonly matches: Matches<Member> = { nodes: [], count: 0 };

  add(filter: string, share: string | undefined, member: Member): FilterNode<Member> {
    const node = this.locate(filter);
    if (share === undefined) {
      node.members ??= new Set();
      node.members.add(member);
    } else {
      node.groups ??= new Map();
      const group = node.groups.get(share) ?? new ShareGroup<Member>();
      node.groups.set(share, group);
      group.add(member);
    }
    this.touch(node);
    return node;
  }

  remove(node: FilterNode<Member>, share: string | undefined, member: Member): void {
    if (share === undefined) {
      node.members?.delete(member);
      if (node.members?.size === 0) node.members = undefined;
    } else {
      const group = node.groups?.get(share);
      group?.remove(member);
      if (group?.members.length === 0) node.groups?.delete(share);
      if (node.groups?.size === 0) node.groups = undefined;
    }
    this.touch(node);
    this.prune(node);
  }

  /** Outdates what was resolved from this filter, and nothing else. */
  touch(node: FilterNode<Member>): void {
    node.markChanged(++this.generation);
  }

  group(filter: string, share: string): ShareGroup<Member> | undefined {
    const node = this.locate(filter);
    this.prune(node);
    return node.groups?.get(share);
  }

  /** The result is overwritten by the next call. */
  match({ view }: Bytes, start: number, end: number): Matches<Member> {
    this.matches.count = 0;
    // Filters that start with a wildcard never match a $ topic [MQTT-4.7.2-1].
    this.walk(this.root, view, start, end, view.getUint8(start) !== DOLLAR);
    return this.matches;
  }

  private walk(node: FilterNode<Member>, view: DataView, start: number, end: number, wild: boolean): void {
    const { matches } = this;
    if (wild && node.anyRest !== undefined) matches.nodes[matches.count++] = node.anyRest;
    if (start > end) {
      if (node.isSubscribed) matches.nodes[matches.count++] = node;
      return;
    }
    if (node.children === undefined && node.anyLevel === undefined) return;
    const stop = levelEnd(view, start, end);
    const child = node.child(view, start, stop);
    if (child !== undefined) this.walk(child, view, stop + 1, end, true);
    if (wild && node.anyLevel !== undefined) this.walk(node.anyLevel, view, stop + 1, end, true);
  }

  /** Finds a filter's node, adding the levels that are missing. */
  private locate(filter: string): FilterNode<Member> {
    const { buffer, view } = new Bytes(Buffer.from(filter));
    let node = this.root;
    for (let start = 0; start <= buffer.length; ) {
      const stop = levelEnd(view, start, buffer.length);
      const level = buffer.toString('latin1', start, stop);
      const known =
        level === '+' ? node.anyLevel : level === '#' ? node.anyRest : node.child(view, start, stop);
      node = known ?? this.attach(node, level, hashBytes(view, start, stop));
      start = stop + 1;
    }
    return node;
  }

  private attach(parent: FilterNode<Member>, level: string, hash: number): FilterNode<Member> {
    const node = new FilterNode(parent, level, hash);
    this.nodeCount++;
    if (level === '+') {
      parent.anyLevel = node;
    } else if (level === '#') {
      parent.anyRest = node;
    } else {
      parent.children ??= new Map();
      node.collision = parent.children.get(hash);
      parent.children.set(hash, node);
    }
    return node;
  }

  private prune(node: FilterNode<Member>): void {
    const { parent } = node;
    if (parent === undefined || node.isSubscribed || (node.children ?? node.anyLevel ?? node.anyRest)) return;
    this.nodeCount--;
    if (parent.anyLevel === node) parent.anyLevel = undefined;
    else if (parent.anyRest === node) parent.anyRest = undefined;
    else if (parent.children !== undefined) unlink(parent.children, node);
    if (parent.children?.size === 0) parent.children = undefined;
    this.prune(parent);
  }
}
