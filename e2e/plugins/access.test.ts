import { expect, test } from 'vitest';
import { hashPassword } from '../../broker/src/access/passwords/hash.js';
import { numbers, pending, persistent, subscriber } from '../protocol/helpers.js';
import { Authority } from '../support/certificates.js';
import {
  type ConnectOptions,
  connackCode,
  connectMqttJs,
  connectPacket,
  freePort,
  type RawClient,
  sharedBroker,
  unique,
  until,
} from '../support/index.js';
import { HOOK, scriptedPlugin } from './components.js';
import { CONTROL, codesFor, controller, entry, hear, NOT_AUTHORIZED, said } from './support.js';

const BAD_LOGIN = 0x86;
const CHECKS = HOOK.authenticate | HOOK.authorize;
const [guarded, ruled, lenient, certified, plain, watched] = [
  await freePort(),
  await freePort(),
  await freePort(),
  await freePort(),
  await freePort(),
  await freePort(),
];
const authority = new Authority();
const { cert, key } = authority.issue();
const tls = { enabled: true, cert_path: 'cert', key_path: 'key', ca_path: 'ca', identity_as_username: true };

const broker = sharedBroker(
  {
    plugins: [
      entry('undecided', CHECKS | CONTROL, {}, { instances: 2 }),
      entry('strict', CHECKS, { vote: '1' }),
      entry('lenient', CHECKS, { vote: '0' }),
      entry('watcher', HOOK.onEvent | HOOK.onTick),
    ],
    listeners: [
      { port: guarded, plugins: ['undecided'], auth: { enabled: true, password_file: 'passwd' } },
      { port: ruled, plugins: ['strict'], auth: { acl_file: 'acl' } },
      { port: lenient, plugins: ['undecided', 'lenient'], auth: { enabled: true } },
      { port: certified, plugins: ['strict'], tls },
      { port: plain, plugins: [] },
      { port: watched, plugins: ['watcher'], mount_point: 'tenant/' },
    ],
  },
  {
    files: {
      'script.wasm': await scriptedPlugin(),
      passwd: `alice:${await hashPassword('secret')}\n`,
      acl: 'topic vote\n',
      ...{ cert, key, ca: authority.cert },
    },
  },
);

async function loginCode(port: number, username: string, password: string, options: ConnectOptions = {}) {
  return connackCode(await broker.tryConnect({ port, username, password, ...options }));
}

/** The user name that plugins are told about a client, or `-`. */
async function userOf(client: RawClient) {
  await client.publish('tell', '', { qos: 1 });
  return (await hear(broker, new RegExp(`^authorize 1 ${client.clientId} `))).split(' ')[3];
}

test('authenticate allows or denies, and the first plugin that does not defer decides', async () => {
  const codes = [
    await loginCode(lenient, 'bob', 'right'),
    await loginCode(lenient, 'bob', 'wrong'),
    await loginCode(lenient, 'bob', 'vote'),
    await loginCode(broker.port, 'bob', 'vote'),
    await loginCode(broker.port, 'bob', 'wrong', { version: 4 }),
  ];
  expect(codes).toEqual([0, BAD_LOGIN, 0, BAD_LOGIN, 4]);
  await loginCode(lenient, 'zoë', 'right', { clientId: 'c9', version: 3 });
  expect(await hear(broker, /^authenticate c9/)).toMatch(
    new RegExp(`^authenticate c9 zoë 127.0.0.1:\\d+ 127.0.0.1:${lenient} 3 0 - - zoë$`),
  );
});

test('when all defer, credentials are refused where logins are required, and elsewhere prove nothing', async () => {
  expect(await loginCode(lenient, 'bob', 'unknown')).toBe(BAD_LOGIN);
  expect(await userOf(await broker.connect({ username: 'bob', password: 'unknown' }))).toBe('-');
  expect(await userOf(await broker.connect({ username: 'bob', password: 'right' }))).toBe('bob');
});

test('the password file decides about its own users, and leaves the others to the plugins', async () => {
  const codes = [
    await loginCode(guarded, 'alice', 'secret'),
    await loginCode(guarded, 'alice', 'right'),
    await loginCode(guarded, 'bob', 'right'),
    await loginCode(guarded, 'bob', 'secret'),
  ];
  expect(codes).toEqual([0, BAD_LOGIN, 0, BAD_LOGIN]);
});

test("a plugin's user cannot take the session of the password file's user of that name", async () => {
  const session = persistent();
  await broker.connect({ port: guarded, username: 'alice', password: 'secret', ...session });
  expect(await loginCode(lenient, 'alice', 'right', session)).toBe(NOT_AUTHORIZED);
});

test('a certificate overrides the credentials, and plugins are told its name', async () => {
  const { client } = await connectMqttJs(`mqtts://localhost:${certified}`, {
    ...authority.issue('device-7'),
    ca: authority.cert,
    clientId: 'd7',
    username: 'x',
    password: 'wrong',
  });
  await client.publishAsync('tell', '', { qos: 1 });
  expect(await hear(broker, /^authorize 1 d7/)).toMatch(/^authorize 1 d7 device-7 \S+ \S+ 5 1 device-7 -$/);
});

async function riddle(user: string, answer: string, port = lenient) {
  const client = await broker.open(5, port);
  const properties = (data: string) => ({
    authenticationMethod: 'RIDDLE',
    authenticationData: Buffer.from(data),
  });
  const solve = async () => {
    expect(await client.next('auth')).toMatchObject({
      reasonCode: 0x18,
      properties: properties('6 times 7?'),
    });
    client.send({ cmd: 'auth', reasonCode: 0x18, properties: properties(answer) });
    return client.next();
  };
  const connect = connectPacket({ properties: properties(user) });
  client.clientId = connect.clientId;
  client.send(connect);
  const again = (other: string) => {
    client.send({ cmd: 'auth', reasonCode: 0x19, properties: properties(other) });
    return solve();
  };
  return { client, again, connack: await solve() };
}

test('enhanced authentication runs in steps that carry state, at CONNECT and again later', async () => {
  const { client, connack, again } = await riddle('carol', '42');
  expect(connack).toMatchObject({
    cmd: 'connack',
    reasonCode: 0,
    properties: { authenticationData: Buffer.from('welcome') },
  });
  expect(await userOf(client)).toBe('carol');
  expect(await again('carol')).toMatchObject({ cmd: 'auth', reasonCode: 0 });
  expect(await again('mallory')).toMatchObject({ cmd: 'disconnect', reasonCode: NOT_AUTHORIZED });
});

test("a failed step gives the plugin's reason, if CONNACK has it, and a trap refuses", async () => {
  expect((await riddle('carol', '134')).connack).toMatchObject({
    reasonCode: BAD_LOGIN,
    properties: { reasonString: 'think again' },
  });
  expect((await riddle('carol', '0')).connack).toMatchObject({ reasonCode: NOT_AUTHORIZED });
  expect((await riddle('carol', 'trap')).connack).toMatchObject({ reasonCode: 0x88 });
  for (const [port, authenticationMethod] of [
    [lenient, 'OTHER'],
    [plain, 'RIDDLE'],
  ] as const)
    expect(connackCode(await broker.tryConnect({ port, properties: { authenticationMethod } }))).toBe(0x8c);
});

test('authorize decides each write, subscription and delivery, and topics are open when all defer', async () => {
  const reader = await subscriber(broker, '+/checked');
  expect(await reader.subscribe('no-subscribe/#')).toBe(NOT_AUTHORIZED);
  const topics = numbers(400).map(
    (index) => `${['open', 'no-write', 'no-read', 'vote'][Number(index) % 4]}/checked`,
  );
  const codes = await codesFor(
    await broker.connect(),
    topics.map((topic, index) => [topic, String(index)]),
  );
  expect(codes).toEqual(topics.map((_, index) => (index % 2 ? NOT_AUTHORIZED : 0)));
  expect(await reader.receivePayloads(100)).toEqual(numbers(100).map((index) => String(4 * Number(index))));
  await until(async () => (await broker.metric('messages_queued')) === 0);
  await reader.expectNothing();
  const will = { topic: 'no-write', payload: Buffer.from('') };
  expect(connackCode(await broker.tryConnect({ will }))).toBe(NOT_AUTHORIZED);
});

test('authorize is asked once for each message and each delivery, since no answer is reused', async () => {
  const topic = `tell/${unique()}`;
  const client = await subscriber(broker, topic, {}, { port: guarded, username: 'dan', password: 'right' });
  await codesFor(client, Array(20).fill([topic, '']));
  await client.receivePayloads(20);
  const asked = () =>
    said(broker).filter((text) => text.startsWith('authorize') && text.includes(client.clientId));
  await until(() => asked().length >= 41);
  expect(
    asked()
      .map((text) => text.split(' ')[1])
      .sort()
      .join(''),
  ).toBe(`${'0'.repeat(20)}${'1'.repeat(20)}2`);
});

test('a trap denies, and a login that traps is refused as unavailable', async () => {
  const client = await broker.connect();
  expect(
    await codesFor(client, [
      ['trap', ''],
      ['open', ''],
    ]),
  ).toEqual([NOT_AUTHORIZED, 0x10]);
  expect(await loginCode(lenient, 'bob', 'trap')).toBe(0x88);
});

test('an ACL file never defers, and the log says that the plugin behind it is not asked', async () => {
  const client = await broker.connect({ port: ruled });
  expect(
    await codesFor(client, [
      ['vote', ''],
      ['open', ''],
    ]),
  ).toEqual([0x10, NOT_AUTHORIZED]);
  expect(await broker.waitForLog(/never asked to authorize/)).toMatchObject({
    plugin: 'strict',
    listener: `tcp:${ruled}`,
  });
});

test('$CONTROL/<name>/... needs a grant, and its reply goes to the requester alone', async () => {
  const bystander = await subscriber(broker, 'reply');
  const control = await controller(broker, 'undecided');
  expect([await control('set/a/b', 'value'), await control('get/a/b')]).toEqual(['-', 'value']);
  expect(await bystander.publish('$CONTROL/undecided/get/a/b', '', { qos: 1 })).toBe(NOT_AUTHORIZED);
  expect(await pending(bystander)).toEqual([]);

  const admin = await subscriber(broker, '$CONTROL/undecided/#', {}, { clientId: 'admin' });
  const topics = ['undecided/silent', 'strict/get/a', 'nobody/get/a', 'undecided/trap', 'undecided/get/a/b'];
  const codes = await codesFor(
    admin,
    topics.map((topic) => [`$CONTROL/${topic}`, '']),
  );
  expect(codes).toEqual([0, NOT_AUTHORIZED, NOT_AUTHORIZED, NOT_AUTHORIZED, 0]);
  expect(await admin.receive()).toMatchObject({
    topic: '$CONTROL/undecided/get/a/b/response',
    payload: Buffer.from(' value'),
  });
});

test('events tell the life of a session in order', async () => {
  const session = { ...persistent(5, 1), port: watched, clientId: 'e1' };
  await subscriber(broker, '$share/g/a/#', { qos: 1 }, session);
  const second = await broker.connect(session);
  await second.unsubscribe('never');
  await second.unsubscribe('$share/g/a/#');
  await second.disconnect();
  await (await broker.connect({ ...session, version: 5 })).hangUp();
  await hear(broker, /^event 4 e1/);
  const client = `e1 - PEER 127.0.0.1:${watched} 5 0 - tenant/`;
  const events = said(broker).filter((text) => /^event \d e1 /.test(text));
  expect(events.map((text) => text.replace(/127\S+/, 'PEER'))).toEqual([
    `event 0 ${client}`,
    `event 2 ${client} $share/g/a/# 1`,
    `event 1 ${client} ${0x8e}`,
    `event 0 ${client}`,
    `event 3 ${client} $share/g/a/#`,
    `event 1 ${client} 0`,
    `event 0 ${client}`,
    `event 1 ${client}`,
    'event 4 e1 tenant/',
  ]);
});

test('only a plugin that registered on-tick gets ticks', async () => {
  await hear(broker, 'tick', broker.logs.length);
  const ticks = broker.logs.filter(({ text }) => text === 'tick');
  expect(new Set(ticks.map(({ plugin }) => plugin))).toEqual(new Set(['watcher']));
});
