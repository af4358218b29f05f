import { z } from 'zod';
import { addressMatcher } from '../../listeners/address.js';
import { DISCONNECT_REASONS, isFailure, Reason } from '../../mqtt/reason.js';
import { isTrusted } from '../../session/access.js';
import { type Session, sessionKey } from '../../session/session.js';
import { clipped } from '../../session/visits.js';
import { AdminError } from '../command.js';
import type { CommandContext, ServingContext } from '../context.js';
import { sortedPage } from '../sorted-page.js';
import {
  ClientViews,
  clientDetailSchema,
  clientSchema,
  departureSchema,
  departureView,
  visitOf,
} from './client-views.js';
import { action, query } from './define.js';
import { PAGE, TOTAL, vhostField } from './fields.js';
import { durably, vhostNamed } from './state.js';

const oneClient = z.strictObject({
  clientid: z.string(),
  vhost: vhostField,
  mountpoint: z.string().optional().describe('Needed when the id is in use under several; "" for none'),
});

const search = z.strictObject({
  ...PAGE,
  clientidPrefix: z.string().default(''),
  search: z
    .string()
    .max(1024)
    .optional()
    .describe('Part of the client id, user name or address, in any case'),
  username: z.string().optional(),
  address: z
    .union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()], { error: 'is no IP address or CIDR block' })
    .optional(),
  mountpoint: z.string().optional(),
  vhost: z.string().optional().describe('Every vhost without it'),
});

interface Searched {
  readonly clientId: string;
  readonly username: string | undefined;
  readonly vhost: string | undefined;
  readonly mountPoint: string;
}

/** `addressOf` is only called when the search needs it. */
function matcher<Item>(
  serving: ServingContext,
  wanted: z.output<typeof search>,
  addressOf: (item: Item) => string | undefined,
): (who: Searched, item: Item) => boolean {
  const { clientidPrefix, username, mountpoint, vhost } = wanted;
  if (vhost !== undefined) vhostNamed(serving, vhost);
  const isInBlock = wanted.address === undefined ? undefined : addressMatcher([wanted.address]);
  const part = wanted.search?.toLowerCase();
  const hasPart = (text: string | undefined): boolean => text?.toLowerCase().includes(part ?? '') === true;
  return (who, item): boolean => {
    if (!who.clientId.startsWith(clientidPrefix) || (mountpoint ?? who.mountPoint) !== who.mountPoint)
      return false;
    if (username !== undefined && username !== who.username) return false;
    if (vhost !== undefined && vhost !== (who.vhost ?? vhost)) return false;
    if (part && !hasPart(who.clientId) && !hasPart(who.username) && !hasPart(addressOf(item))) return false;
    const address = isInBlock && addressOf(item);
    return isInBlock === undefined || (address !== undefined && isInBlock(address));
  };
}

/** The sessions that lists show: not those of bridges, nor that of the client that asks. */
export function* clientSessions({ serving, caller }: CommandContext): Generator<Session> {
  // A copy, or a client that connects again meanwhile would be met twice.
  for (const session of [...serving().broker.services.sessions.all()]) {
    if (!isTrusted(session.principal) && session.key !== caller.sessionKey) yield session;
  }
}

function sessionsCalled({ serving, config }: CommandContext, wanted: z.output<typeof oneClient>): Session[] {
  const { clientid: clientId, vhost, mountpoint } = wanted;
  const { sessions } = serving().broker.services;
  const configured = new Set(['', ...config.listeners.map(({ mount_point = '' }) => mount_point)]);
  return (mountpoint === undefined ? [...configured] : [mountpoint])
    .flatMap((mountPoint) => sessions.get(sessionKey({ vhost, mountPoint, clientId })) ?? [])
    .filter(({ principal }) => !isTrusted(principal));
}

/** Says what became of a client that is not there, since that is what its operator wants to know. */
function whereabouts(context: CommandContext, wanted: z.output<typeof oneClient>): string {
  const { vhosts, services } = context.serving().broker;
  const elsewhere = [...vhosts.all()].find(
    ({ name }) => sessionsCalled(context, { ...wanted, vhost: name })[0],
  );
  if (elsewhere !== undefined) return `; there is one in the vhost ${JSON.stringify(elsewhere.name)}`;
  const id = clipped(wanted.clientid);
  const last = services.departures.oldestFirst().findLast(({ clientId }) => clientId === id);
  if (last === undefined) return '';
  const secondsAgo = Math.round((Date.now() - last.atMs) / 1000);
  return `; it ${last.vhost === undefined ? 'was refused' : 'left'} ${secondsAgo} s ago: ${last.cause}`;
}

function findSession(context: CommandContext, wanted: z.output<typeof oneClient>): Session {
  vhostNamed(context.serving(), wanted.vhost);
  const found = sessionsCalled(context, wanted);
  if (found.length > 1) {
    const mountPoints = found.map(({ principal }) => JSON.stringify(principal.mountPoint)).join(', ');
    throw new AdminError(
      'invalidArgument',
      `the id is in use under the mount points ${mountPoints}; name one`,
    );
  }
  if (found[0] !== undefined) return found[0];
  const problem = `there is no client ${JSON.stringify(wanted.clientid)}${whereabouts(context, wanted)}`;
  throw new AdminError('notFound', problem);
}

export const CLIENT_COMMANDS = {
  listClients: query({
    summary: 'Lists clients and offline sessions: by id, or with the deepest queues or most drops first.',
    args: search.extend({
      connected: z.boolean().optional(),
      sort: z.enum(['clientid', 'queued', 'dropped']).default('clientid'),
    }),
    result: z.object({ ...TOTAL, clients: z.array(clientSchema) }),
    async run(context, args) {
      const { services } = context.serving().broker;
      const matches = matcher(context.serving(), args, (session: Session) => visitOf(session)?.address);
      const rankOf = {
        clientid: (): number => 0,
        queued: ({ mailbox }: Session): number => mailbox.backlog.queue.length,
        dropped: ({ principal }: Session): number =>
          services.runtime.losses.tallies.get(principal)?.dropped ?? 0,
      }[args.sort];
      const { totalCount, entries } = await sortedPage(
        clientSessions(context),
        (session) =>
          args.connected !== (session.occupant === undefined) && matches(session.principal, session)
            ? { key: session.key, rank: rankOf(session), session }
            : undefined,
        args,
      );
      const sessions = entries.map(({ session }) => session);
      const views = new ClientViews(services, sessions);
      return { totalCount, clients: sessions.map((session) => views.summary(session)) };
    },
  }),
  getClient: query({
    summary: 'Shows one client with its subscriptions, traffic and drops.',
    args: oneClient,
    result: clientDetailSchema,
    run(context, wanted) {
      const session = findSession(context, wanted);
      return new ClientViews(context.serving().broker.services, [session]).detail(session);
    },
  }),
  listDisconnects: query({
    summary: 'Lists the latest disconnects and refused logins with their reasons, newest first.',
    args: search,
    result: z.object({ ...TOTAL, disconnects: z.array(departureSchema) }),
    async run({ serving }, args) {
      const matches = matcher(serving(), args, ({ address }: { address: string | undefined }) => address);
      const { totalCount, entries } = await sortedPage(
        serving().broker.services.departures.oldestFirst().entries(),
        ([rank, departure]) => (matches(departure, departure) ? { key: '', rank, departure } : undefined),
        args,
      );
      return { totalCount, disconnects: entries.map(({ departure }) => departureView(departure)) };
    },
  }),
  disconnectClient: action({
    summary: 'Closes the connection of a client. A lasting session stays.',
    args: oneClient.extend({
      sendWill: z.boolean().default(true),
      reasonCode: z
        .int()
        .refine(
          (code) => (code === Reason.success || isFailure(code)) && DISCONNECT_REASONS.includes(code),
          'is not a reason that a server may give in DISCONNECT',
        )
        .default(Reason.administrativeAction),
    }),
    run(context, { sendWill, reasonCode, ...wanted }) {
      const { occupant } = findSession(context, wanted);
      if (occupant === undefined) throw new AdminError('notFound', 'the client is not connected');
      const cause = `disconnected by ${context.caller.name}`;
      return durably(context.serving(), () => occupant.disconnect(reasonCode, cause, sendWill));
    },
  }),
  deleteSession: action({
    summary: 'Deletes a session with its subscriptions, queue and will.',
    args: oneClient.extend({
      disconnect: z.boolean().default(false).describe('Also if its client is connected'),
    }),
    run(context, { disconnect, ...wanted }) {
      const session = findSession(context, wanted);
      if (session.occupant !== undefined && !disconnect) {
        throw new AdminError('conflict', 'the client is connected; ask to disconnect it too');
      }
      const { sessions } = context.serving().broker.services;
      return durably(context.serving(), () =>
        sessions.evict(session, `session deleted by ${context.caller.name}`),
      );
    },
  }),
};
