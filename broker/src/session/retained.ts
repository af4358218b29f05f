import { type RetainedCursor, RetainedTree } from '../routing/retained-tree.js';
import { COST } from './memory.js';
import type { Message, Publication } from './message.js';
import { isSysTopic } from './rules.js';
import type { Runtime } from './runtime.js';
import { Timer } from './timers.js';

/** The broker writes its `$SYS` topics afresh at each start, so they are neither counted nor stored. */
function isOwnFigure(message: Pick<Message, 'publisher' | 'topic'>): boolean {
  return message.publisher === undefined && isSysTopic(message.topic);
}

/** One vhost's retained messages, with their limits, expiry and stored copies. */
export class RetainedMessages {
  private readonly vhost: string;
  private readonly runtime: Runtime;
  private readonly tree = new RetainedTree<Message>();
  private readonly expiries = new Map<Message, Timer>();

  constructor(vhost: string, runtime: Runtime) {
    this.vhost = vhost;
    this.runtime = runtime;
  }

  match(filter: string): RetainedCursor<Message> {
    return this.tree.match(filter);
  }

  firstLevels(): Iterable<string> {
    return this.tree.firstLevels();
  }

  *stored(): Generator<Message> {
    for (const message of this.tree.values()) if (!isOwnFigure(message)) yield message;
  }

  /** Whether retaining it would add a topic beyond `max_retained_messages`. */
  isOverQuota(publication: Publication): boolean {
    const { stats, settings } = this.runtime;
    if (stats.retainedMessages < (settings.max_retained_messages ?? Infinity)) return false;
    return this.addsTopic(publication);
  }

  addsTopic(publication: Publication): boolean {
    return publication.payloadLength > 0 && this.tree.get(publication.topic) === undefined;
  }

  wouldGrow(publication: Publication): boolean {
    const size = publication.topicLength + publication.propertiesLength + publication.payloadLength;
    return publication.payloadLength > 0 && size > (this.tree.get(publication.topic)?.size ?? 0);
  }

  /** An empty payload clears the topic [MQTT-3.3.1-6]. */
  apply(publication: Publication): void {
    if (publication.payloadLength === 0) this.delete(publication.topic);
    else this.set(publication.topic, publication.keep());
  }

  set(topic: string, message: Message): void {
    const { memory, timers, stats, commits } = this.runtime;
    const { nodeCount } = this.tree;
    const replaced = this.tree.set(topic, message);
    memory.charge((this.tree.nodeCount - nodeCount) * COST.treeNode + message.topicLength);
    memory.hold(message);
    if (replaced !== undefined) this.forget(replaced);
    if (message.expiresAtMs !== undefined) {
      const timer = new Timer({ timerFired: (): void => this.delete(topic) });
      this.expiries.set(message, timer);
      timers.set(timer, message.expiresAtMs - Date.now());
    }
    if (isOwnFigure(message)) return;
    stats.retainedMessages++;
    commits.change()?.saveRetained(this.vhost, message);
  }

  delete(topic: string): void {
    const { memory, commits } = this.runtime;
    const { nodeCount } = this.tree;
    const removed = this.tree.delete(topic);
    const key = `retained\0${this.vhost}\0${topic}`;
    if (removed === undefined) {
      commits.requireRemoval(key);
      return;
    }
    memory.charge((this.tree.nodeCount - nodeCount) * COST.treeNode);
    this.forget(removed);
    if (!isOwnFigure(removed)) commits.noteRemoval(key);
  }

  private forget(message: Message): void {
    const { memory, timers, stats, commits } = this.runtime;
    memory.release(message);
    memory.charge(-message.topicLength);
    timers.cancel(this.expiries.get(message));
    this.expiries.delete(message);
    if (isOwnFigure(message)) return;
    stats.retainedMessages--;
    commits.change()?.removeRetained(this.vhost, message);
  }
}
