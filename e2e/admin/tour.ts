import { expect } from 'vitest';
import { ADMINISTRATIVE, as, BANNED, loginCode, PERSISTENT } from '../access/support.js';
import { type TestBroker, until } from '../support/index.js';

/** Runs one command, given both as a command line and by name with arguments. Rejects with its error code. */
export type Ask = (line: string, command: string, args?: object) => Promise<Record<string, unknown>>;

const DEVICE = as('dev');

async function users(broker: TestBroker, ask: Ask) {
  const [username, vhost] = ['dev', 'acme'];
  const create = () =>
    ask('user add dev --password first --vhost /', 'addUser', { username, password: 'first', vhosts: ['/'] });
  await create();
  await expect(create()).rejects.toThrow('conflict');
  await ask('user modify dev --password dev-secret --tag fleet', 'modifyUser', {
    ...{ username, password: 'dev-secret' },
    tags: ['fleet'],
  });
  await ask('vhost add acme', 'addVhost', { vhost });
  await ask('vhost add-user acme dev', 'addVhostUser', { vhost, username });
  expect([await loginCode(broker, DEVICE), await loginCode(broker, as('acme:dev'))]).toEqual([0, 0]);
  expect(await ask('user list --prefix d', 'listUsers', { usernamePrefix: 'd' })).toEqual({
    totalCount: 1,
    users: [{ username, tags: ['fleet'], clientid: null, vhosts: ['/', vhost], fromFile: false }],
  });
  expect(await ask('vhost list --offset 1', 'listVhosts', { offset: 1 })).toEqual({
    totalCount: 2,
    vhosts: [{ name: vhost, groups: 1, fromFile: false }],
  });
}

async function groups(_broker: TestBroker, ask: Ask) {
  const group = { vhost: 'acme', group: 'fleet' };
  const rule = { identifier: 'own', pattern: 'd/{client_id}/#', read: true, write: false };
  const explain = (access: string) =>
    ask(`explain --user dev --client-id d1 --vhost acme ${access} d/d1/x`, 'explainAccess', {
      ...{ username: 'dev', clientid: 'd1', vhost: 'acme' },
      ...{ access, topic: 'd/d1/x' },
    });
  await ask('group delete default --vhost acme', 'deleteGroup', { ...group, group: 'default' });
  await ask('group add fleet --vhost acme', 'addGroup', group);
  await ask('group add-member fleet dev --vhost acme', 'addGroupMember', { ...group, username: 'dev' });
  await ask('group set-rule fleet own read d/{client_id}/# --vhost acme', 'setGroupRule', {
    ...group,
    ...rule,
  });
  expect(await ask('group list --vhost acme', 'listGroups', { vhost: 'acme' })).toMatchObject({
    groups: [{ name: 'fleet', members: 1, rules: 1 }],
    inForce: true,
  });
  expect(await ask('user show dev', 'getUser', { username: 'dev' })).toMatchObject({
    groups: [{ name: 'fleet' }],
  });
  expect(await explain('read')).toEqual({
    allowed: true,
    because: expect.stringContaining('fleet, rule own'),
  });
  expect(await explain('write')).toMatchObject({ allowed: false });

  const definitions = await ask('definitions export', 'exportDefinitions');
  const show = () => ask('group show fleet --vhost acme', 'getGroup', group);
  await ask('group remove-rule fleet own --vhost acme', 'removeGroupRule', { ...group, identifier: 'own' });
  await ask('group remove-member fleet dev --vhost acme', 'removeGroupMember', { ...group, username: 'dev' });
  expect(await show()).toMatchObject({ members: [], rules: [] });
  await ask('definitions import -', 'importDefinitions', { definitions });
  expect(await show()).toMatchObject({ members: ['dev'], rules: [rule] });
}

async function clients(broker: TestBroker, ask: Ask) {
  const will = { topic: 'gone', payload: Buffer.from('d1'), qos: 0, retain: false } as const;
  const device = await broker.connect({ ...DEVICE, ...PERSISTENT, clientId: 'd1', keepalive: 300, will });
  const watcher = await broker.connect({ ...DEVICE, clientId: 'watcher', version: 4 });
  await broker.connect(as('acme:dev', { clientId: 'd1' }));
  await device.subscribe('orders/#', { qos: 1, nl: true, properties: { subscriptionIdentifier: 7 } });
  await watcher.subscribe('gone');
  await watcher.publish('orders/0', 'first', { qos: 1 });
  await device.receive();
  await device.ping();
  const terms = { qos: 1, noLocal: true, retainAsPublished: false, subscriptionIdentifier: 7 };
  expect(await ask('client show d1', 'getClient', { clientid: 'd1' })).toMatchObject({
    ...{ username: 'dev', vhost: '/', connected: true, address: '127.0.0.1', protocolVersion: 5 },
    ...{
      keepAlive: 300,
      cleanStart: false,
      sessionExpiry: 60,
      willPending: true,
      messagesIn: 0,
      messagesOut: 1,
    },
    ...{
      bytesIn: expect.toSatisfy((bytes) => bytes > 50),
      bytesOut: expect.toSatisfy((bytes) => bytes > 20),
    },
    subscriptions: [{ filter: 'orders/#', ...terms }],
  });
  expect(await ask('subscription list --prefix ord', 'listSubscriptions', { filterPrefix: 'ord' })).toEqual({
    totalCount: 1,
    subscriptions: [{ filter: 'orders/#', subscribers: 1 }],
  });
  expect(await ask('subscription subscribers orders/#', 'getSubscribers', { filter: 'orders/#' })).toEqual({
    totalCount: 1,
    subscribers: [{ clientid: 'd1', mountpoint: '', ...terms }],
  });
  const deleteSession = () => ask('client delete-session d1 --yes', 'deleteSession', { clientid: 'd1' });
  await expect(deleteSession()).rejects.toThrow('conflict');

  await ask('client disconnect d1 --reason-code 0x89', 'disconnectClient', {
    clientid: 'd1',
    reasonCode: 0x89,
  });
  await device.expectClose(0x89);
  expect(await watcher.receivePayloads(1)).toEqual(['d1']);
  for (const order of [1, 2, 3]) await watcher.publish(`orders/${order}`, 'x', { qos: 1 });
  const reason = expect.stringMatching(/^disconnected by (admin|uid=\d+)$/);
  expect(
    await ask('client list --sort dropped --count 1', 'listClients', { sort: 'dropped', count: 1 }),
  ).toMatchObject({
    clients: [{ clientid: 'd1', connected: false, queued: 2, dropped: 1, lastDisconnect: { reason } }],
  });
  expect(
    await ask('client disconnects --prefix d1', 'listDisconnects', { clientidPrefix: 'd1' }),
  ).toMatchObject({
    disconnects: [{ clientid: 'd1', refused: false, reason }],
  });
  await deleteSession();
  expect(await ask('client list --prefix d1', 'listClients', { clientidPrefix: 'd1' })).toMatchObject({
    clients: [{ vhost: 'acme' }],
  });

  const ban = { type: 'clientid', value: 'watch', prefix: true };
  await ask('ban add clientid watch --prefix --duration 99 --reason noisy', 'addBan', {
    ...ban,
    ...{ duration: 99, reason: 'noisy' },
  });
  await watcher.waitForClose();
  expect(await loginCode(broker, { clientId: 'watch-2' })).toBe(BANNED);
  expect(await ask('ban list', 'listBans')).toMatchObject({ bans: [{ ...ban, reason: 'noisy' }] });
  await ask('ban remove clientid watch --prefix', 'removeBan', ban);
  expect(await loginCode(broker, { clientId: 'watch-2' })).toBe(0);
}

async function retained(broker: TestBroker, ask: Ask) {
  const vhost = 'acme';
  const device = await broker.connect(as('acme:dev', { clientId: 'd2' }));
  await device.subscribe('d/d2/#');
  await ask('topic publish d/d2/état ôn -r -q 1 --vhost acme', 'publishMessage', {
    ...{ vhost, topic: 'd/d2/état', payload: 'ôn' },
    ...{ qos: 1, retain: true },
  });
  expect(await device.receivePayloads(1)).toEqual(['ôn']);
  const summary = { topic: 'd/d2/état', qos: 1, size: 3, expiresIn: null, preview: 'ôn' };
  expect(await ask('retained list', 'listRetained')).toEqual({ totalCount: 0, messages: [] });
  expect(await ask('retained list d/+/# --vhost acme', 'listRetained', { vhost, filter: 'd/+/#' })).toEqual({
    totalCount: 1,
    messages: [summary],
  });
  expect(await ask('topic list d --vhost acme', 'listTopics', { vhost, parent: 'd' })).toMatchObject({
    topics: [{ topic: 'd/d2', below: 1, retained: null }],
  });
  const show = () =>
    ask('retained show d/d2/état --vhost acme', 'getRetained', { vhost, topic: 'd/d2/état' });
  expect(await show()).toMatchObject({ payload: 'ôn', qos: 1 });
  expect(await ask('retained delete # --vhost acme --yes', 'deleteRetained', { vhost, filter: '#' })).toEqual(
    {
      deleted: 1,
    },
  );
  await expect(show()).rejects.toThrow('notFound');

  const publisher = await broker.connect(DEVICE);
  const watching = ask('topic watch live/+ -C 1', 'watchMessages', { filter: 'live/+' });
  await Promise.race([
    watching,
    until(async () => (await publisher.publish('live/1', 'now', { qos: 1 })) === 0),
  ]);
  expect(await watching).toMatchObject({ topic: 'live/1', payload: 'now', size: 3 });

  await ask('vhost remove-user acme dev', 'removeVhostUser', { vhost, username: 'dev' });
  await device.expectClose(ADMINISTRATIVE);
  await ask('vhost delete acme --yes', 'deleteVhost', { vhost });
  await expect(ask('group list --vhost acme', 'listGroups', { vhost })).rejects.toThrow('notFound');
  await ask('user delete dev', 'deleteUser', { username: 'dev' });
  await publisher.expectClose(ADMINISTRATIVE);
}

async function brokerItself(broker: TestBroker, ask: Ask) {
  expect(await ask('broker info', 'getBrokerInfo')).toMatchObject({
    ...{ role: 'active', storage: 'memory' },
    stats: { 'publish/messages/dropped/queue_full': 1 },
  });
  expect(await ask('broker config', 'getConfig')).toMatchObject({
    server: { max_queued_messages: 2 },
    bridges: [{ username: 'spoke', password: '<redacted>' }],
  });
  const level = 'info,session=debug';
  expect(await ask(`broker log-level ${level}`, 'setLogLevel', { level })).toEqual({ level });
  await expect(ask('broker log-level loud', 'setLogLevel', { level: 'loud' })).rejects.toThrow(
    'invalidArgument',
  );
  expect(await ask('broker log-level', 'getLogLevel')).toEqual({ level });
  expect((await ask('broker reload', 'reload')).items).toContainEqual({
    ...{ item: 'definitions-file', ok: true },
    path: broker.path('definitions.json'),
  });
  expect(await ask('listener list', 'listListeners')).toMatchObject({
    listeners: [{ address: `127.0.0.1:${broker.port}`, protocol: 'mqtt', tls: false, mountPoint: null }],
  });
  expect(await ask('bridge list', 'listBridges')).toMatchObject({
    bridges: [{ name: 'hub', connected: false, lastError: expect.stringContaining('ECONNREFUSED') }],
  });
  expect(await ask('plugin list', 'listPlugins')).toMatchObject({
    plugins: [{ name: 'permission-groups', kind: 'builtin', hooks: ['authenticate', 'authorize'] }],
  });
}

/** Uses each command and checks its effect on real clients. Each part builds on those before it. */
export async function tour(broker: TestBroker, ask: Ask) {
  for (const part of [users, groups, clients, retained, brokerItself]) await part(broker, ask);
}
