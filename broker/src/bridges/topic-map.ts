import type { BridgeTopic } from '../config/sections/bridges.js';
import { Bytes, copyBytes } from '../mqtt/bytes.js';
import type { PublishFrame } from '../mqtt/publish-frame.js';
import { DOLLAR, MAX_TOPIC_BYTES } from '../mqtt/topic.js';
import { SubscriptionTree } from '../routing/subscription-tree.js';
import { Publication } from '../session/message.js';

const carried = new Publication();

/** One entry of `[[bridges.topics]]`, in one direction. */
export interface TopicRule {
  readonly order: number;
  readonly qos: number;
  /** On the side where messages start. */
  readonly filter: string;
  /** On the side where they arrive. */
  readonly targetFilter: string;
  readonly renames: boolean;
  readonly cutBytes: number;
  readonly added: Bytes;
}

/** Whether some topic matches both filters, `$` aside. */
export function overlap(first: string, second: string): boolean {
  const [left, right] = [first.split('/'), second.split('/')];
  for (let level = 0; level < Math.max(left.length, right.length); level++) {
    const pair = [left[level], right[level]];
    if (pair.includes('#')) return true;
    if (pair.includes(undefined) || (pair[0] !== pair[1] && !pair.includes('+'))) return false;
  }
  return true;
}

/** Whether a topic that matches the rule's filter has a name on the other side. */
function fits({ renames, cutBytes, added, targetFilter }: TopicRule, frame: PublishFrame): boolean {
  if (!renames) return true;
  const keptBytes = frame.topicLength - cutBytes;
  const addedBytes = added.buffer.length;
  // `a/#` also matches `a`, which does not start with the prefix `a/`.
  if (keptBytes < 0 || keptBytes + addedBytes > MAX_TOPIC_BYTES) return false;
  if (addedBytes > 0) return true;
  // Cutting a prefix must not let a wildcard reach the `$` topics.
  return (
    keptBytes > 0 &&
    (frame.topicSource.view.getUint8(frame.topicStart + cutBytes) !== DOLLAR || targetFilter.startsWith('$'))
  );
}

/** The topics that a bridge carries in one direction, and their names on the other side. */
export class TopicMap {
  readonly rules: readonly TopicRule[];
  private readonly tree = new SubscriptionTree<TopicRule>();
  private renamed = Bytes.allocate(0);

  constructor(topics: readonly BridgeTopic[], direction: 'in' | 'out') {
    this.rules = topics
      .filter((topic) => topic.direction === direction || topic.direction === 'both')
      .map(({ pattern, qos, local_prefix, remote_prefix }, order) => {
        const [from, to] =
          direction === 'out' ? [local_prefix, remote_prefix] : [remote_prefix, local_prefix];
        return {
          order,
          qos,
          filter: from + pattern,
          targetFilter: to + pattern,
          renames: from !== to,
          cutBytes: Buffer.byteLength(from),
          added: new Bytes(Buffer.from(to)),
        };
      });
    for (const rule of this.rules) this.tree.add(rule.filter, undefined, rule);
  }

  /** The first rule that takes the frame's topic. */
  ruleFor(frame: PublishFrame): TopicRule | undefined {
    const { nodes, count } = this.tree.match(frame.topicSource, frame.topicStart, frame.topicEnd);
    let first: TopicRule | undefined;
    for (let index = 0; index < count; index++) {
      const rule = nodes[index]?.unshared[0] as TopicRule;
      if ((first === undefined || rule.order < first.order) && fits(rule, frame)) first = rule;
    }
    return first;
  }

  /** The message as the other side is to get it, until the next call. Undefined if no rule takes it. */
  carried(publication: Publication): Publication | undefined {
    const rule = this.ruleFor(publication);
    if (rule === undefined) return undefined;
    if (!rule.renames) return publication;
    this.rename(rule, publication, carried);
    carried.setContent(
      publication.source,
      publication.propertiesStart,
      publication.payloadStart,
      publication.end,
    );
    carried.publisher = publication.publisher;
    carried.hopTraceparent = publication.hopTraceparent;
    return carried;
  }

  /** Gives `target` the other side's name for the topic of `frame`, until the next call. */
  rename({ cutBytes, added }: TopicRule, frame: PublishFrame, target: PublishFrame): void {
    const size = frame.topicLength - cutBytes + added.buffer.length;
    if (size > this.renamed.buffer.length) this.renamed = Bytes.allocate(2 * size);
    const at = copyBytes(added, 0, added.buffer.length, this.renamed, 0);
    copyBytes(frame.topicSource, frame.topicStart + cutBytes, frame.topicEnd, this.renamed, at);
    target.setTopic(this.renamed, 0, size);
  }
}
