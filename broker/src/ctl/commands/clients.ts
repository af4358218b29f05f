import { type Command, InvalidArgumentError } from 'commander';
import { clientFacts, protocolName } from '../../admin/client-words.js';
import { ago } from '../../admin/durations.js';
import { type Cell, details, table } from '../tables.js';
import { addRemote, PAGE, type Parameter, VHOST } from './define.js';
import { confirm, YES } from './questions.js';

const MOUNT_POINT: Parameter<'mountpoint'> = {
  usage: '--mount-point <prefix>',
  field: 'mountpoint',
  help: 'the mount point of its listener; "" for none',
};

const ONE_CLIENT = [{ usage: '<id>', field: 'clientid', help: 'the client id' }, VHOST, MOUNT_POINT] as const;

const SEARCH = [
  { usage: '--prefix <text>', field: 'clientidPrefix', help: 'ids that start with this' },
  { usage: '--search <text>', field: 'search', help: 'ids, users or addresses that hold this' },
  { usage: '--user <name>', field: 'username', help: 'clients of this user' },
  { usage: '--address <address>', field: 'address', help: 'from this IP address or CIDR block' },
  { ...VHOST, help: 'in this vhost (default: all)' },
  MOUNT_POINT,
  ...PAGE,
] as const;

export const TERMS: Record<string, (terms: Terms) => Cell> = {
  QOS: ({ qos }) => qos,
  'NO LOCAL': ({ noLocal }) => noLocal,
  'RETAIN AS PUBLISHED': ({ retainAsPublished }) => retainAsPublished,
  IDENTIFIER: ({ subscriptionIdentifier }) => subscriptionIdentifier,
};

interface Terms {
  readonly qos: number;
  readonly noLocal: boolean;
  readonly retainAsPublished: boolean;
  readonly subscriptionIdentifier?: number | undefined;
}

interface Placed {
  readonly vhost?: string | null;
  readonly mountpoint: string;
}

/** Most brokers have one vhost and no mount point, and their tables need no such columns. */
export function placeColumns(rows: readonly Placed[]): Record<string, (row: Placed) => Cell> {
  return {
    ...(rows.some(({ vhost }) => (vhost ?? '/') !== '/') && { VHOST: ({ vhost }: Placed): Cell => vhost }),
    ...(rows.some(({ mountpoint }) => mountpoint) && {
      'MOUNT POINT': ({ mountpoint }: Placed): Cell => mountpoint,
    }),
  };
}

function reasonCode(written: string): number {
  if (/^(\d+|0x[\da-f]+)$/i.test(written)) return Number(written);
  throw new InvalidArgumentError('It must be a number, such as 152 or 0x98.');
}

export function addClientCommands(program: Command): void {
  const client = program.command('client').description('see and disconnect clients, and delete sessions');
  addRemote(client, 'listClients', {
    name: 'list',
    summary: 'list clients and offline sessions',
    parameters: [
      { usage: '--connected', field: 'connected', help: 'only those connected now', conflicts: ['offline'] },
      { usage: '--offline', field: 'connected', value: false, help: 'only sessions whose client is away' },
      {
        usage: '--sort <column>',
        field: 'sort',
        help: 'the order',
        choices: ['clientid', 'queued', 'dropped'],
      },
      ...SEARCH,
    ],
    show: ({ clients }) =>
      table(clients, {
        'CLIENT ID': (row) => row.clientid,
        ...placeColumns(clients),
        USER: (row) => row.username,
        STATE: (row) => (row.connected ? 'connected' : 'offline'),
        SINCE: (row) => ago(row.connectedSince ?? row.disconnectedSince),
        ADDRESS: (row) => row.address,
        MQTT: (row) => protocolName(row.protocolVersion),
        SUBS: (row) => row.subscriptions,
        QUEUED: (row) => row.queued,
        INFLIGHT: (row) => row.inflight,
        DROPPED: (row) => row.dropped,
        'LAST DISCONNECT': (row) => row.lastDisconnect?.reason,
      }),
  });
  addRemote(client, 'getClient', {
    name: 'show',
    summary: 'show one client with its subscriptions, traffic and drops',
    parameters: ONE_CLIENT,
    show: (data) =>
      `${details({ 'Client id': data.clientid, ...clientFacts(data) })}\n${
        data.subscriptions.length === 0
          ? 'It has no subscriptions.\n'
          : table(data.subscriptions, { SUBSCRIPTION: (row) => row.filter, ...TERMS })
      }`,
  });
  addRemote(client, 'listDisconnects', {
    name: 'disconnects',
    summary: 'list the latest disconnects and refused logins, with their reasons',
    parameters: SEARCH,
    show: ({ disconnects }) =>
      table(disconnects, {
        WHEN: (row) => ago(row.at),
        'CLIENT ID': (row) => row.clientid,
        ...placeColumns(disconnects),
        USER: (row) => row.username,
        ADDRESS: (row) => row.address,
        REASON: (row) => (row.refused ? `refused: ${row.reason}` : row.reason),
      }),
  });
  addRemote(client, 'disconnectClient', {
    name: 'disconnect',
    summary: "close a client's connection",
    parameters: [
      ...ONE_CLIENT,
      { usage: '--no-will', field: 'sendWill', value: false, help: 'do not publish its will' },
      {
        usage: '--reason-code <code>',
        field: 'reasonCode',
        help: 'for MQTT 5 (default: 0x98)',
        parse: reasonCode,
      },
    ],
  });
  addRemote(client, 'deleteSession', {
    name: 'delete-session',
    summary: 'delete a session with its subscriptions, queue and will',
    parameters: [
      ...ONE_CLIENT,
      { usage: '--disconnect', field: 'disconnect', help: 'also if it is connected' },
      YES,
    ],
    prepare: (fields) => confirm(fields, `delete the session of ${JSON.stringify(fields.clientid)}`),
  });
}
