class TopicNode<Value> {
  readonly parent: TopicNode<Value> | undefined;
  readonly level: string;
  readonly depth: number;
  /** Orders siblings as their parent's map does. */
  readonly serial: number;
  children: Map<string, TopicNode<Value>> | undefined;
  value: Value | undefined;

  constructor(parent: TopicNode<Value> | undefined, level: string, serial: number) {
    this.parent = parent;
    this.level = level;
    this.depth = parent === undefined ? 0 : parent.depth + 1;
    this.serial = serial;
  }
}

function serialsFromRoot<Value>(leaf: TopicNode<Value>): number[] {
  const serials: number[] = [];
  for (let node = leaf; node.parent !== undefined; node = node.parent) serials.push(node.serial);
  return serials.reverse();
}

function find<Value>(root: TopicNode<Value>, topic: string): TopicNode<Value> | undefined {
  let node: TopicNode<Value> | undefined = root;
  for (const level of topic.split('/')) node = node?.children?.get(level);
  return node;
}

/** Walks the values under a filter a few at a time, seeing each topic's value of that moment. */
export class RetainedCursor<Value> {
  private readonly root: TopicNode<Value>;
  private readonly levels: readonly string[];
  private readonly stack: Iterator<TopicNode<Value>>[];
  private last: TopicNode<Value>;

  constructor(root: TopicNode<Value>, filter: string) {
    this.root = root;
    this.levels = filter.split('/');
    this.stack = [[root].values()];
    this.last = root;
  }

  get done(): boolean {
    return this.stack.length === 0;
  }

  /** The next value. Undefined when `done`, and also after `maxSteps` nodes without one. */
  next(maxSteps: number): Value | undefined {
    for (let step = 0; step < maxSteps && !this.done; step++) {
      const node: TopicNode<Value> | undefined = this.stack.at(-1)?.next().value;
      if (node === undefined) {
        this.stack.pop();
      } else if (this.enter(node) && node.value !== undefined) {
        return node.value;
      }
    }
    return undefined;
  }

  /** The value of a topic under the filter, if the cursor has yet to reach it. */
  ahead(topic: string): Value | undefined {
    const node = find(this.root, topic);
    if (node?.value === undefined || this.done) return undefined;
    const reached = serialsFromRoot(this.last);
    const path = serialsFromRoot(node);
    const fork = path.findIndex((serial, depth) => serial !== reached[depth]);
    return (path[fork] ?? 0) > (reached[fork] ?? 0) ? node.value : undefined;
  }

  /** Lines up a node's matching children, and tells whether the node itself matches. */
  private enter(node: TopicNode<Value>): boolean {
    const { levels } = this;
    this.last = node;
    // Filters that start with a wildcard never match a $ topic [MQTT-4.7.2-1].
    if (node.depth === 1 && node.level.startsWith('$') && levels[0] !== node.level) return false;
    const isUnderRest = levels.at(-1) === '#' && node.depth >= levels.length - 1;
    const level = isUnderRest ? '+' : levels[node.depth];
    if (level === '+' && node.children !== undefined) {
      this.stack.push(node.children.values());
    } else if (level !== undefined) {
      const child = node.children?.get(level);
      if (child !== undefined) this.stack.push([child].values());
    }
    return isUnderRest || level === undefined;
  }
}

/** The retained values of one vhost, by topic. */
export class RetainedTree<Value> {
  nodeCount = 0;
  private readonly root = new TopicNode<Value>(undefined, '', 0);
  private lastSerial = 0;

  get(topic: string): Value | undefined {
    return find(this.root, topic)?.value;
  }

  /** Returns the value that it replaces. */
  set(topic: string, value: Value): Value | undefined {
    let node = this.root;
    for (const level of topic.split('/')) node = node.children?.get(level) ?? this.attach(node, level);
    const replaced = node.value;
    node.value = value;
    return replaced;
  }

  /** Returns the value that it removes. */
  delete(topic: string): Value | undefined {
    let node = find(this.root, topic);
    if (node === undefined) return undefined;
    const removed = node.value;
    node.value = undefined;
    for (
      ;
      node.parent !== undefined && node.value === undefined && !node.children?.size;
      node = node.parent
    ) {
      node.parent.children?.delete(node.level);
      this.nodeCount--;
    }
    return removed;
  }

  match(filter: string): RetainedCursor<Value> {
    return new RetainedCursor(this.root, filter);
  }

  firstLevels(): Iterable<string> {
    return this.root.children?.keys() ?? [];
  }

  /** Every value, those of $ topics too. */
  *values(): Generator<Value> {
    for (const level of this.firstLevels()) {
      const cursor = this.match(`${level}/#`);
      for (let value = cursor.next(Infinity); value !== undefined; value = cursor.next(Infinity)) yield value;
    }
  }

  private attach(parent: TopicNode<Value>, level: string): TopicNode<Value> {
    // The level is a slice, which would keep its whole topic alive, uncounted.
    const ownLevel = Buffer.from(level).toString();
    const node = new TopicNode(parent, ownLevel, ++this.lastSerial);
    parent.children ??= new Map();
    parent.children.set(ownLevel, node);
    this.nodeCount++;
    return node;
  }
}
