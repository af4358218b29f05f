import { type BridgeSettings, clientIdOf, maxInflightOf } from '../config/sections/bridges.js';
import { BRIDGE_REALM, isTrusted, type Principal } from '../session/access.js';
import type { Services } from '../session/connection/channel.js';
import type { Session } from '../session/session.js';
import type { TopicMap } from './topic-map.js';

export const BRIDGE_LISTENER = 'bridge';

export function principalOf(settings: BridgeSettings): Principal {
  return {
    vhost: settings.vhost,
    username: undefined,
    realm: BRIDGE_REALM,
    clientId: clientIdOf(settings),
    listener: BRIDGE_LISTENER,
    mountPoint: '',
  };
}

/** Starts or takes up the bridge's session on this broker, subscribed to just its `out` topics. */
export function openLocalSession(settings: BridgeSettings, outbound: TopicMap, services: Services): Session {
  const server = services.runtime.settings;
  const session = services.sessions.reserve(principalOf(settings));
  const { mailbox, subscriptions, principal } = session;
  mailbox.backlog.queue.limits = {
    max_queued_messages: settings.max_queued_messages ?? server.max_queued_messages,
    max_queued_qos0_messages: server.max_queued_qos0_messages,
    max_queued_bytes: settings.max_queued_bytes ?? server.max_queued_bytes,
  };
  // A restore marks a client's window as perhaps sent, and ours may be larger. What it brings is still unchecked.
  for (const delivery of mailbox.backlog.deliveries().slice(0, maxInflightOf(settings))) {
    delivery.mayHaveArrived ||= delivery.qos === 1 && delivery.allowedAt === 0;
  }
  // No Local covers live messages; this also keeps the remote's retained ones from going back to it.
  mailbox.takesFrom = (publisher): boolean =>
    publisher?.via === undefined ||
    (settings.relay && !(isTrusted(publisher) && publisher.clientId === principal.clientId));

  const filters = new Set(outbound.rules.map(({ filter }) => filter));
  for (const filter of subscriptions.keys()) if (!filters.has(filter)) session.unsubscribe(filter);
  for (const { filter, qos } of outbound.rules) {
    const isNew = !subscriptions.has(filter);
    const terms = { qos, noLocal: true, retainAsPublished: true, identifier: undefined };
    const subscription = session.subscribe(filter, { share: undefined, filter }, terms);
    if (isNew) session.replay(subscription, 0);
  }
  return session;
}

/** Sends the retained messages of the `out` topics again, for a remote that may have lost them. */
export function replayRetained(session: Session): void {
  for (const subscription of session.subscriptions.values()) session.replay(subscription, 0);
}
