import type { Command } from 'commander';
import type { ResultOf } from '../../admin/commands/table.js';
import { ago, duration } from '../../admin/durations.js';
import { Exit, Failure } from '../failure.js';
import { aligned, details, table } from '../tables.js';
import { escapeControls } from '../terminal.js';
import { addRemote, addSubcommand, type Invocation, PAGE, report } from './define.js';

function showInfo({
  version,
  uptime,
  status,
  role,
  storage,
  database,
  stats,
}: ResultOf<'getBrokerInfo'>): string {
  const figures = Object.entries(stats).filter(([name]) => name !== 'uptime');
  return `${details({
    Version: version,
    Uptime: duration(uptime),
    Role: status === 'ok' ? role : `${role} (${status})`,
    Storage: storage === 'memory' ? storage : `${storage} (${database})`,
  })}\n${aligned(figures.sort(([first], [second]) => (first < second ? -1 : 1)).map(([name, value]) => [name, Number(value.toFixed(3))]))}`;
}

async function logLevel(invocation: Invocation): Promise<void> {
  const { control, args } = invocation;
  const data = (await control.call(
    args.level === undefined ? 'getLogLevel' : 'setLogLevel',
    args,
  )) as ResultOf<'getLogLevel'>;
  await report(data, invocation, ({ level }) => aligned([[level]]));
}

async function reload(invocation: Invocation): Promise<void> {
  const data = (await invocation.control.call('reload', {})) as ResultOf<'reload'>;
  await report(data, invocation, ({ items }) =>
    table(items, { ITEM: (row) => row.item, PATH: (row) => row.path, RESULT: (row) => row.error ?? 'ok' }),
  );
  const failed = data.items.filter(({ ok }) => !ok).map(({ item }) => item);
  if (failed.length > 0)
    throw new Failure(Exit.refused, `the old contents stay in force for: ${failed.join(', ')}`);
}

export function addBrokerCommands(program: Command): void {
  const broker = program
    .command('broker')
    .description('see the broker, set its log level and reload its files');
  addRemote(broker, 'getBrokerInfo', {
    name: 'info',
    summary: 'show the version, role and statistics',
    show: showInfo,
  });
  addRemote(broker, 'getConfig', {
    name: 'config',
    summary: 'show the configuration in force, with its secrets redacted',
    show: async (config) => escapeControls((await import('smol-toml')).stringify(config), '\n'),
  });
  const level = { usage: '[level]', field: 'level', help: 'such as debug, or info,session=debug' };
  addSubcommand(
    broker,
    { name: 'log-level', summary: 'show or set the log level', parameters: [level] },
    logLevel,
  );
  addSubcommand(broker, { name: 'reload', summary: 'read again all that SIGHUP does' }, reload);
}

export function addPartCommands(program: Command): void {
  addRemote(program.command('listener').description('see the listeners'), 'listListeners', {
    name: 'list',
    summary: 'list the MQTT listeners',
    parameters: PAGE,
    show: ({ listeners }) =>
      table(listeners, {
        NAME: (row) => row.name,
        ADDRESS: (row) => row.address ?? row.path,
        PROTOCOL: (row) => row.protocol,
        TLS: (row) => row.tls,
        'MOUNT POINT': (row) => row.mountPoint,
        CONNECTIONS: (row) => row.connections,
      }),
  });
  addRemote(program.command('bridge').description('see the bridges'), 'listBridges', {
    name: 'list',
    summary: 'list the bridges with their state',
    parameters: PAGE,
    show: ({ bridges }) =>
      table(bridges, {
        NAME: (row) => row.name,
        STATE: (row) => (row.connected ? 'connected' : 'down'),
        SINCE: (row) => ago(row.connectedSince ?? row.disconnectedSince),
        REMOTE: (row) => row.remoteAddress,
        QUEUED: (row) => row.queued,
        OUT: (row) => row.forwardedOut,
        IN: (row) => row.forwardedIn,
        DROPPED: (row) => row.dropped,
        ERROR: (row) => row.lastError,
      }),
  });
  addRemote(program.command('plugin').description('see the plugins'), 'listPlugins', {
    name: 'list',
    summary: 'list the access providers and plugins in use',
    parameters: PAGE,
    show: ({ plugins }) =>
      table(plugins, {
        NAME: (row) => row.name,
        KIND: (row) => row.kind,
        HOOKS: (row) => row.hooks,
        INTERFACE: (row) => row.interface,
        INSTANCES: (row) => row.instances,
        FAILURES: (row) => row.failures,
        'LAST ERROR': (row) => row.lastError,
      }),
  });
}
