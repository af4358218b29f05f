import { checkTopicBytes, DOLLAR } from '../mqtt/topic.js';
import type { ShareGroup } from '../routing/share-group.js';
import type { FilterNode, Matches } from '../routing/subscription-tree.js';
import { TopicCache } from '../routing/topic-cache.js';
import type { Permissions } from './access.js';
import type { Publication } from './message.js';
import type { Rules } from './rules.js';
import type { Session } from './session.js';
import { Overlap, type Receiver, type Subscription } from './subscription.js';
import type { Vhost } from './vhost.js';

/** The cache starts afresh once its routes list this many receivers in all. */
const MAX_CACHED_RECEIVERS = 1_000_000;

const NOBODY: readonly never[] = [];

/** Who gets the messages of one topic. */
export class Route {
  /** Those who may read it. */
  receivers: readonly Receiver[] = NOBODY;
  /** Those whose read check must wait, and so runs in their own queue. */
  unchecked: readonly Receiver[] = NOBODY;
  denied: readonly Receiver[] = NOBODY;
  groups: readonly ShareGroup<Subscription>[] = NOBODY;
  /** The last publisher that was allowed, so that its next message needs no check. */
  writer: Permissions | undefined;
  readonly startsWithDollar: boolean;
  treeGeneration = 0;
  rulesGeneration = 0;
  filterCount = 0;

  constructor(startsWithDollar: boolean) {
    this.startsWithDollar = startsWithDollar;
  }

  get size(): number {
    return this.receivers.length + this.unchecked.length + this.denied.length + this.groups.length;
  }
}

let lastMark = 0;

/** Merges the subscriptions that belong to one session. */
function onePerSession(subscriptions: readonly Subscription[]): readonly Receiver[] {
  const mark = ++lastMark;
  let overlaps = false;
  for (const { session } of subscriptions) {
    overlaps ||= session.mark === mark;
    session.mark = mark;
  }
  if (!overlaps) return subscriptions;
  const bySession = new Map<Session, Subscription[]>();
  for (const subscription of subscriptions) {
    const own = bySession.get(subscription.session) ?? [];
    bySession.set(subscription.session, own);
    own.push(subscription);
  }
  return Array.from(bySession, ([session, own]) =>
    own.length > 1 ? new Overlap(session, own) : (own[0] as Receiver),
  );
}

function hasChangedSince(route: Route, { nodes, count }: Matches<Subscription>): boolean {
  for (let index = 0; index < count; index++) {
    if ((nodes[index] as FilterNode<Subscription>).changedAt > route.treeGeneration) return true;
  }
  return count !== route.filterCount;
}

const isMounted = (subscription: Subscription): boolean => subscription.prefixLength > 0;
const isChecked = (receiver: Receiver): boolean => receiver.session.permissions !== undefined;

/** Resolves topics to routes, and remembers the busy ones. */
export class Routes {
  private readonly rules: Rules;
  private readonly cache = new TopicCache<Route>();
  private cachedReceivers = 0;

  constructor(rules: Rules) {
    this.rules = rules;
  }

  /** Throws if the topic is not one that can be published to. */
  resolve(vhost: Vhost, publication: Publication): Route {
    const { topicSource, topicStart, topicEnd } = publication;
    const route = this.cache.get(topicSource, topicStart, topicEnd, vhost.scope);
    if (route === undefined) return this.resolveAnew(vhost, publication);
    const isCurrent =
      route.treeGeneration === vhost.subscriptions.generation &&
      route.rulesGeneration === this.rules.generation;
    if (!isCurrent) this.refresh(route, vhost, publication);
    return route;
  }

  private resolveAnew({ subscriptions }: Vhost, publication: Publication): Route {
    const { topicSource, topicStart, topicEnd } = publication;
    checkTopicBytes(topicSource, topicStart, topicEnd);
    const isKept = this.cache.admits(topicEnd - topicStart);
    const route = new Route(topicSource.view.getUint8(topicStart) === DOLLAR);
    this.fill(route, subscriptions.match(topicSource, topicStart, topicEnd), publication);
    route.treeGeneration = subscriptions.generation;
    if (isKept)
      this.weigh(route.size - (this.cache.set(topicSource, topicStart, topicEnd, route)?.size ?? 0));
    return route;
  }

  /** A change elsewhere in the tree costs one walk; only a change to a matching filter costs the checks. */
  private refresh(route: Route, { subscriptions }: Vhost, publication: Publication): void {
    const matches = subscriptions.match(
      publication.topicSource,
      publication.topicStart,
      publication.topicEnd,
    );
    if (route.rulesGeneration !== this.rules.generation || hasChangedSince(route, matches)) {
      const { size } = route;
      this.fill(route, matches, publication);
      this.weigh(route.size - size);
    }
    route.treeGeneration = subscriptions.generation;
  }

  private weigh(addedReceivers: number): void {
    this.cachedReceivers += addedReceivers;
    if (this.cachedReceivers <= MAX_CACHED_RECEIVERS) return;
    this.cache.clear();
    this.cachedReceivers = 0;
  }

  private fill(route: Route, { nodes, count }: Matches<Subscription>, publication: Publication): void {
    let subscriptions: readonly Subscription[] = NOBODY;
    let groups: ShareGroup<Subscription>[] | undefined;
    let combined: Subscription[] | undefined;
    for (let index = 0; index < count; index++) {
      const node = nodes[index] as FilterNode<Subscription>;
      if (subscriptions.length === 0) {
        subscriptions = node.unshared;
      } else {
        combined ??= subscriptions.slice();
        for (const subscription of node.unshared) combined.push(subscription);
      }
      if (node.groups === undefined) continue;
      groups ??= [];
      for (const group of node.groups.values()) groups.push(group);
    }
    subscriptions = combined ?? subscriptions;
    if (subscriptions.some(isMounted))
      subscriptions = subscriptions.filter((each) => each.covers(publication));
    route.receivers = combined === undefined ? subscriptions : onePerSession(subscriptions);
    route.unchecked = NOBODY;
    route.denied = NOBODY;
    route.groups = groups ?? NOBODY;
    route.writer = undefined;
    route.filterCount = count;
    route.rulesGeneration = this.rules.generation;
    if (route.receivers.some(isChecked)) this.checkReaders(route, publication);
  }

  private checkReaders(route: Route, publication: Publication): void {
    const allowed: Receiver[] = [];
    const unchecked: Receiver[] = [];
    const denied: Receiver[] = [];
    for (const receiver of route.receivers) {
      const { session } = receiver;
      const answer = session.permissions?.asksEachTime
        ? undefined
        : this.rules.mayReceive(session, publication);
      (answer === true ? allowed : answer === false ? denied : unchecked).push(receiver);
    }
    if (allowed.length === route.receivers.length) return;
    route.receivers = allowed;
    route.unchecked = unchecked;
    route.denied = denied;
  }
}
