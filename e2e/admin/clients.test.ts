import { createConnection } from 'node:net';
import { expect, test } from 'vitest';
import { apiOf, as, command, PERSISTENT } from '../access/support.js';
import { describePostgres, newSqlite } from '../storage/databases.js';
import { freePort, RawClient, sharedBroker, startBroker, until } from '../support/index.js';
import { ADMIN_FILES, adminConfig, ctlOf, SOCKET } from './support.js';

const TOPIC = '$CONTROL/broker/v1';

const mounted = await freePort();
const broker = sharedBroker(() => adminConfig({ listeners: [{ port: mounted, mount_point: 'site/' }] }), {
  files: ADMIN_FILES,
});
const ask = (name: string, args: object = {}) => apiOf(broker).post(`/commands/${name}`, args);
const failure = async (name: string, args: object) =>
  (await apiOf(broker).call('POST', `/commands/${name}`, args)).body.reason;

test('an id under several mount points must be told apart', async () => {
  const [plain, tenant] = [
    await broker.connect({ clientId: 'twin' }),
    await broker.connect({ clientId: 'twin', port: mounted }),
  ];
  await tenant.subscribe('$share/g/a');

  expect(await failure('disconnectClient', { clientid: 'twin' })).toContain('"", "site/"');
  expect(await ask('getSubscribers', { filter: '$share/g/site/a' })).toMatchObject({
    subscribers: [{ clientid: 'twin', mountpoint: 'site/' }],
  });
  await ask('disconnectClient', { clientid: 'twin', mountpoint: '' });
  await plain.expectClose(0x98);
  expect(await ask('getClient', { clientid: 'twin' })).toMatchObject({
    mountpoint: 'site/',
    lastDisconnect: null,
  });
});

test('says why a client is gone or was refused, though it left no session', async () => {
  const first = await broker.connect({ clientId: 'flapper' });
  await broker.connect({ clientId: 'flapper' });
  await first.waitForClose();
  await broker.tryConnect(as('nobody', { clientId: 'locked-out' }));

  expect((await ask('getClient', { clientid: 'flapper' })).lastDisconnect.reason).toBe('session taken over');
  expect(await failure('getClient', { clientid: 'locked-out' })).toMatch(
    /was refused \d+ s ago: wrong user name/,
  );
  expect(await ask('listDisconnects', { username: 'nobody', address: '127.0.0.0/8' })).toMatchObject({
    disconnects: [{ clientid: 'locked-out', refused: true, vhost: null }],
  });
});

test('sendWill = false and deleting a session both keep the will back', async () => {
  const watcher = await broker.connect();
  await watcher.subscribe('will');
  const will = { topic: 'will', payload: Buffer.from('x') };
  const clients = [
    await broker.connect({ clientId: 'w1', will }),
    await broker.connect({ clientId: 'w2', will, ...PERSISTENT }),
  ];

  await ask('disconnectClient', { clientid: 'w1', sendWill: false });
  await ask('deleteSession', { clientid: 'w2', disconnect: true });

  for (const client of clients) await client.expectClose(0x98);
  await watcher.expectNothing();
  expect((await broker.tryConnect({ clientId: 'w2', ...PERSISTENT })).sessionPresent).toBe(false);
});

test('explain minds mount points and $SYS, and agrees with what the broker does', async () => {
  await ask('addGroup', { group: 'wide' });
  await ask('addGroupMember', { group: 'wide', username: '$anonymous' });
  await ask('setGroupRule', { group: 'wide', identifier: 'sys', pattern: '$SYS/#', write: true });
  const [plain, tenant] = [await broker.connect(), await broker.connect({ port: mounted })];

  for (const [client, port] of [
    [plain, broker.port],
    [tenant, mounted],
  ] as const) {
    for (const topic of ['a', '$SYS/x', '$other']) {
      const { allowed } = await ask('explainAccess', { access: 'write', topic, listener: `tcp:${port}` });
      expect(allowed, `${port} ${topic}`).toBe((await client.publish(topic, '', { qos: 1 })) !== 0x87);
    }
  }
});

test('pages of many retained topics fit together, and show properties and what is not text', async () => {
  const publisher = await broker.connect();
  const topics = Array.from({ length: 5000 }, (_, index) => `many/${(index * 7919) % 5000}`);
  publisher.send(
    ...topics.map((topic) => publisher.publishPacket(topic, `x${'é'.repeat(40)}`, { retain: true })),
  );
  const properties = { contentType: 'a/b', messageExpiryInterval: 99, correlationData: Buffer.from('c') };
  await publisher.publish('binary', Buffer.of(0xff), { qos: 1, retain: true, properties });

  const pages = await Promise.all(
    [0, 1000, 2000, 3000, 4000].map((offset) =>
      ask('listRetained', { filter: 'many/#', offset, count: 1000 }),
    ),
  );

  expect(pages.flatMap(({ messages }) => messages.map(({ topic }: { topic: string }) => topic))).toEqual(
    topics.sort(),
  );
  expect(pages[0].messages[0]).toMatchObject({ size: 81, preview: `x${'é'.repeat(31)}` });
  expect(await ask('getRetained', { topic: 'binary' })).toMatchObject({
    payloadBase64: '/w==',
    expiresIn: expect.toSatisfy((seconds) => seconds > 0 && seconds <= 99),
    properties: { contentType: 'a/b', correlationDataBase64: 'Yw==' },
  });
  expect((await ask('listTopics')).topics).toMatchObject([
    { topic: '$SYS' },
    { topic: 'binary', below: 0, retained: { preview: null } },
    { topic: 'many', below: 5000 },
  ]);
  expect(await ask('deleteRetained', { filter: 'many/+' })).toEqual({ deleted: 5000 });
  expect(await broker.metric('retained_messages')).toBe(1);
});

test('$CONTROL answers in order, to the requester alone, and runs nothing of a bad envelope', async () => {
  const connect = async () => {
    const socket = createConnection(broker.path(SOCKET.socket));
    const client = await new RawClient(socket).connect();
    await client.subscribe(`${TOPIC}/response`);
    return client;
  };
  const [asker, other, stranger] = [await connect(), await connect(), await broker.connect()];

  expect(
    await command(asker, TOPIC, { command: 'nope', correlationData: 1 }, { command: 'getLogLevel' }),
  ).toEqual([
    { command: 'nope', correlationData: 1, code: 'invalidArgument', error: 'unknown command' },
    { command: 'getLogLevel', data: { level: 'info' } },
  ]);
  const tooMany = Array.from({ length: 101 }, () => ({ command: 'addVhost', vhost: 'never' }));
  expect(await command(asker, TOPIC, ...tooMany)).toMatchObject([{ command: '', code: 'invalidArgument' }]);
  expect((await ask('listVhosts')).totalCount).toBe(1);
  await other.expectNothing();
  expect(await stranger.publish(TOPIC, '{"commands":[]}', { qos: 1 })).toBe(0x87);

  const watches = await command(
    asker,
    TOPIC,
    ...Array.from({ length: 17 }, () => ({ command: 'watchMessages' })),
  );
  expect(watches.pop()).toMatchObject({ code: 'unavailable' });
  await command(
    asker,
    TOPIC,
    ...watches.map(({ data }: { data: object }) => ({ command: 'closeStream', ...data })),
  );
  expect(await command(asker, TOPIC, { command: 'readStream', ...watches[0].data })).toMatchObject([
    { code: 'notFound' },
  ]);
  await until(async () => (await ask('listClients', { clientidPrefix: 'mercurio-admin-' })).totalCount === 0);
});

test('a deletion is answered only once it is stored', async () => {
  const database = await newSqlite();
  const own = await startBroker(await adminConfig({ storage: database.storage }), { files: ADMIN_FILES });
  const device = await own.connect({ clientId: 'kept', ...PERSISTENT });
  await device.publish('kept', 'x', { qos: 1, retain: true });
  await device.disconnect();
  const api = apiOf(own);
  const release = await database.block();
  let answers = 0;

  const deletions = [
    api.post('/commands/deleteRetained', { filter: '#' }),
    api.post('/commands/deleteSession', { clientid: 'kept' }),
  ].map((deletion) => deletion.then(() => answers++));
  await until(async () => (await own.metric('sessions')) + (await own.metric('retained_messages')) === 0);
  await api.get('/commands/getBrokerInfo');
  expect(answers).toBe(0);
  await release();
  await Promise.all(deletions);

  await own.restart('SIGKILL');
  expect([await own.metric('sessions'), await own.metric('retained_messages')]).toEqual([0, 0]);
});

describePostgres('a standby', (newDatabase) => {
  test('tells its role on the admin socket, takes no message there, and serves all once active', async () => {
    const storage = { ...(await newDatabase()).storage, standby: true };
    const active = await startBroker({ storage });
    const standby = await startBroker(await adminConfig({ storage }), {
      files: ADMIN_FILES,
      waitForReady: false,
    });
    await standby.waitForLog('standing by');
    const ctl = ctlOf(standby);

    expect(await ctl.json('broker info')).toMatchObject({ role: 'standby', storage: 'postgres' });
    expect(await ctl.text('broker config')).toContain('url = "<redacted>"');
    expect(await ctl('client list')).toMatchObject({
      code: 1,
      stderr: 'Error: this broker is a standby, not serving\n',
    });
    expect((await ctl('pub -t a -m lost')).code).toBe(1);
    expect(await apiOf(standby).status('GET', '/commands/getBrokerInfo')).toBe(503);

    await active.stop();
    await standby.waitForLog('ready');
    expect(await ctl.json('client list')).toEqual({ totalCount: 0, clients: [] });
  });
});
