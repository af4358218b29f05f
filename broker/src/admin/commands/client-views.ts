import { z } from 'zod';
import type { Services } from '../../session/connection/channel.js';
import { NEVER_EXPIRES, type Session } from '../../session/session.js';
import type { Subscription } from '../../session/subscription.js';
import { clipped, type Departure, type Visit } from '../../session/visits.js';
import { toUnixSeconds, unixSeconds } from './fields.js';

const unstored = 'Null for a session that has been away since before the broker started';

export const termsSchema = z.object({
  qos: z.int(),
  noLocal: z.boolean(),
  retainAsPublished: z.boolean(),
  subscriptionIdentifier: z.int().optional(),
});

export const clientSchema = z.object({
  clientid: z.string(),
  username: z.string().nullable(),
  vhost: z.string(),
  mountpoint: z.string(),
  connected: z.boolean(),
  address: z.string().nullable(),
  listener: z.string(),
  protocolVersion: z.int().nullable().describe(unstored),
  connectedSince: unixSeconds.optional(),
  disconnectedSince: unixSeconds.optional(),
  lastDisconnect: z.object({ at: unixSeconds, reason: z.string() }).nullable(),
  subscriptions: z.int(),
  queued: z.int(),
  inflight: z.int(),
  dropped: z.int(),
});

export const clientDetailSchema = clientSchema.extend({
  subscriptions: z.array(termsSchema.extend({ filter: z.string() })),
  keepAlive: z.int().nullable().describe(unstored),
  cleanStart: z.boolean().nullable().describe(unstored),
  sessionExpiry: z.int(),
  sessionExpiresIn: z.int().optional(),
  willPending: z.boolean(),
  messagesIn: z.int(),
  messagesOut: z.int(),
  bytesIn: z.int(),
  bytesOut: z.int(),
  queuedBytes: z.int(),
  droppedByCause: z.record(z.string(), z.int()),
});

export const departureSchema = z.object({
  at: unixSeconds,
  clientid: z.string(),
  username: z.string().nullable(),
  vhost: z.string().nullable().describe('Null for a refused client, whose names are only what it claimed'),
  mountpoint: z.string(),
  address: z.string().nullable(),
  listener: z.string(),
  refused: z.boolean(),
  reason: z.string(),
});

export function termsOf(subscription: Subscription): z.output<typeof termsSchema> {
  const { qos, noLocal, retainAsPublished, identifier } = subscription;
  return { qos, noLocal, retainAsPublished, subscriptionIdentifier: identifier };
}

export function visitOf({ occupant, lastVisit }: Session): Visit | undefined {
  return occupant?.visit?.() ?? lastVisit;
}

export function departureView(departure: Departure): z.output<typeof departureSchema> {
  const {
    atMs,
    clientId,
    username = null,
    vhost = null,
    mountPoint,
    address = null,
    listener,
    cause,
  } = departure;
  const who = { clientid: clientId, username, vhost, mountpoint: mountPoint, address, listener };
  return { at: toUnixSeconds(atMs), ...who, refused: vhost === null, reason: cause };
}

/** Shows sessions as they are at the moment that it is made. */
export class ClientViews {
  private readonly services: Services;
  private readonly departuresById = new Map<string, Departure[]>();

  constructor(services: Services, sessions: readonly Session[]) {
    this.services = services;
    for (const { principal } of sessions) this.departuresById.set(clipped(principal.clientId), []);
    for (const departure of services.departures.oldestFirst()) {
      this.departuresById.get(departure.clientId)?.push(departure);
    }
  }

  summary(session: Session): z.output<typeof clientSchema> {
    const { principal, occupant, disconnectedAtMs, subscriptions, mailbox } = session;
    const visit = visitOf(session);
    return {
      clientid: principal.clientId,
      username: principal.username ?? null,
      vhost: principal.vhost,
      mountpoint: principal.mountPoint,
      connected: occupant !== undefined,
      address: visit?.address ?? null,
      listener: principal.listener,
      protocolVersion: visit?.version ?? null,
      connectedSince: occupant && visit && toUnixSeconds(visit.connectedAtMs),
      disconnectedSince: disconnectedAtMs && toUnixSeconds(disconnectedAtMs),
      lastDisconnect: this.lastDisconnect(session),
      subscriptions: subscriptions.size,
      queued: mailbox.backlog.queue.length,
      inflight: mailbox.backlog.window.size,
      dropped: this.services.runtime.losses.tallies.get(principal)?.dropped ?? 0,
    };
  }

  detail(session: Session): z.output<typeof clientDetailSchema> {
    const { sessions, wills, runtime } = this.services;
    const { disconnectedAtMs } = session;
    const visit = visitOf(session);
    const sessionExpiry = sessions.grantedExpiry(session.expirySeconds);
    const expires = disconnectedAtMs !== undefined && sessionExpiry !== NEVER_EXPIRES;
    return {
      ...this.summary(session),
      subscriptions: [...session.subscriptions].map(([filter, each]) => ({ filter, ...termsOf(each) })),
      keepAlive: visit?.keepAliveSeconds ?? null,
      cleanStart: visit?.cleanStart ?? null,
      sessionExpiry,
      sessionExpiresIn: expires
        ? Math.max(0, Math.ceil(sessionExpiry - (Date.now() - disconnectedAtMs) / 1000))
        : undefined,
      willPending: wills.has(session.key),
      messagesIn: visit?.messagesIn ?? 0,
      messagesOut: visit?.messagesOut ?? 0,
      bytesIn: visit?.bytesIn ?? 0,
      bytesOut: visit?.bytesOut ?? 0,
      queuedBytes: session.mailbox.backlog.queue.bytes,
      droppedByCause: { ...runtime.losses.tallies.get(session.principal)?.byCause },
    };
  }

  private lastDisconnect({ principal, lastVisit }: Session): { at: number; reason: string } | null {
    const last =
      lastVisit?.end ??
      this.departuresById
        .get(clipped(principal.clientId))
        ?.findLast(
          ({ vhost, mountPoint }) => vhost === principal.vhost && mountPoint === principal.mountPoint,
        );
    return last === undefined ? null : { at: toUnixSeconds(last.atMs), reason: last.cause };
  }
}
