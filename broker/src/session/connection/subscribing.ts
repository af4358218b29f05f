import { PacketType, type Subscribe, type SubscriptionRequest, type Unsubscribe } from '../../mqtt/packet.js';
import { malformed, Reason, violation } from '../../mqtt/reason.js';
import { hasTooManyLevels, type ParsedFilter, parseFilter } from '../../mqtt/topic.js';
import type { Awaitable } from '../access.js';
import type { Runtime } from '../runtime.js';
import type { Session } from '../session.js';
import type { Subscription } from '../subscription.js';
import type { Input } from './input.js';
import type { Link } from './link.js';

/** The last of the memory is kept for sessions with fewer subscriptions than this. */
const MODEST_SUBSCRIPTIONS = 32;

/** A logged-in client, as SUBSCRIBE and UNSUBSCRIBE need it. */
export interface Subscriber {
  readonly session: Session;
  readonly link: Link;
  readonly isBridge: boolean;
}

interface Wish {
  readonly request: SubscriptionRequest;
  readonly parsed: ParsedFilter;
}

function parse(filter: string): ParsedFilter {
  const parsed = parseFilter(filter);
  if (parsed === undefined) throw malformed('a topic filter is empty, or misplaces a wildcard or share name');
  return parsed;
}

/** Gives the reason to refuse a filter for, or success. */
function check({ request, parsed }: Wish, session: Session, runtime: Runtime): Awaitable<number> {
  const filter = session.principal.mountPoint + parsed.filter;
  const isTooLong = Buffer.byteLength(request.filter) > runtime.settings.max_topic_filter_length;
  if (isTooLong || hasTooManyLevels(filter)) {
    runtime.losses.warn(
      'refused a filter: it is too long or too deep',
      session.principal,
      'max_topic_filter_length',
    );
    return Reason.topicFilterInvalid;
  }
  const toReason = (isAllowed: boolean): number => (isAllowed ? Reason.success : Reason.notAuthorized);
  const answer = runtime.rules.maySubscribe(session, filter);
  return typeof answer === 'boolean' ? toReason(answer) : answer.then(toReason);
}

function hasRoomForMore(session: Session, { settings, memory, losses }: Runtime): boolean {
  if (session.subscriptions.size >= settings.max_subscriptions) {
    losses.warn('refused a subscription: the session has too many', session.principal, 'max_subscriptions');
    return false;
  }
  const isShort = session.subscriptions.size < MODEST_SUBSCRIPTIONS ? memory.isFull : memory.isScarce;
  if (isShort) losses.refusedForMemory('refused a subscription: memory is short', session.principal);
  return !isShort;
}

function grant(
  client: Subscriber,
  packet: Subscribe,
  wishes: Wish[],
  checks: number[],
  runtime: Runtime,
): void {
  const { session, link, isBridge } = client;
  const identifier = packet.properties.subscriptionIdentifiers?.[0];
  const replayed: Subscription[] = [];
  const reasons = wishes.map(({ request, parsed }, index) => {
    if (checks[index] !== Reason.success) return checks[index] as number;
    const isNew = !session.subscriptions.has(request.filter);
    if (isNew && !hasRoomForMore(session, runtime)) return Reason.quotaExceeded;
    const isShared = parsed.share !== undefined;
    const subscription = session.subscribe(request.filter, parsed, {
      qos: Math.min(request.qos, runtime.settings.max_qos),
      noLocal: request.noLocal || (isBridge && !isShared),
      retainAsPublished: request.retainAsPublished || isBridge,
      identifier,
    });
    if (!isShared && (request.retainHandling === 0 || (request.retainHandling === 1 && isNew))) {
      replayed.push(subscription);
    }
    runtime.hooks?.notice(session.principal, {
      kind: 'subscribed',
      filter: request.filter,
      qos: subscription.qos,
    });
    return subscription.qos;
  });
  link.answer(
    link.encode({ type: PacketType.suback, packetId: packet.packetId, reasons }),
    runtime.commits.required,
  );
  for (const subscription of replayed) session.replay(subscription, link.lastHeldTicket);
  session.mailbox.pump();
}

export function subscribe(client: Subscriber, packet: Subscribe, input: Input, runtime: Runtime): void {
  const wishes = packet.requests.map((request) => ({ request, parsed: parse(request.filter) }));
  if (wishes.some(({ request, parsed }) => request.noLocal && parsed.share !== undefined)) {
    throw violation('a shared subscription asks for No Local');
  }
  const checks = wishes.map((wish) => check(wish, client.session, runtime));
  const settled = checks.every((each) => typeof each === 'number') ? checks : Promise.all(checks);
  input.after(settled, (reasons) => grant(client, packet, wishes, reasons, runtime));
}

export function unsubscribe(client: Subscriber, packet: Unsubscribe, input: Input, runtime: Runtime): void {
  const { session, link } = client;
  const { packetId, filters } = packet;
  const checks = filters.map((filter) =>
    runtime.rules.mayUnsubscribe(session, session.principal.mountPoint + parse(filter).filter),
  );
  input.after(checks.every((each) => typeof each === 'boolean') ? checks : Promise.all(checks), (allowed) => {
    const reasons = filters.map((filter, index) => {
      if (!allowed[index]) return Reason.notAuthorized;
      if (!session.unsubscribe(filter)) return Reason.noSubscriptionExisted;
      runtime.hooks?.notice(session.principal, { kind: 'unsubscribed', filter });
      return Reason.success;
    });
    link.answer(link.encode({ type: PacketType.unsuback, packetId, reasons }), runtime.commits.required);
  });
}
