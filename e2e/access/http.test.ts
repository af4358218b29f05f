import { EventEmitter, once } from 'node:events';
import { expect, test } from 'vitest';
import { Authority } from '../support/certificates.js';
import { connectPacket, startBroker, until } from '../support/index.js';
import {
  as,
  BAD_LOGIN,
  BUSY,
  command,
  loginCode,
  NOT_AUTHORIZED,
  passwordFile,
  reload,
  startService,
  topicsReceived,
} from './support.js';

test('user_url decides by status, over mutual TLS, and anything but an answer refuses', async () => {
  const authority = new Authority();
  const { cert, key } = authority.issue('broker');
  const statuses: Record<string, number> = { alice: 204, wrong: 401, broken: 500, moved: 302, many: 429 };
  const service = await startService((_path, { username }) => statuses[username as string], {
    ...authority.issue(),
    ca: authority.cert,
    requestCert: true,
  });
  const http = {
    user_url: `${service.url}/user`,
    timeout_seconds: 2,
    ca_path: 'ca',
    cert_path: 'cert',
    key_path: 'key',
  };
  const broker = await startBroker(
    { auth: { enabled: true, http } },
    { files: { ca: authority.cert, cert, key } },
  );

  expect(await loginCode(broker, as('alice', { clientId: 'c"1' }))).toBe(0);
  expect(service.requests).toEqual([
    { path: '/user', body: { username: 'alice', password: 'alice-secret', clientid: 'c"1' } },
  ]);
  const codes = await Promise.all(
    ['wrong', 'broken', 'moved', 'silent', 'many'].map((name) => loginCode(broker, as(name))),
  );
  expect(codes).toEqual([BAD_LOGIN, 0x88, 0x88, 0x88, BUSY]);
  statuses.alice = 403;
  expect(await loginCode(broker, as('alice', { clientId: 'c"1' }))).toBe(BAD_LOGIN);
  await reload(broker, { ca: new Authority('Another').cert });
  expect(await loginCode(broker, as('alice'))).toBe(0x88);
});

test('acl_url judges each action, and its answers last for cache_seconds but its failures do not', async () => {
  const statuses: Record<string, number> = {
    'a/secret 1': 403,
    'closed 2': 403,
    'closed 4': 403,
    'flaky 2': 503,
  };
  const service = await startService((_path, { topic, acc }) => statuses[`${topic} ${acc}`] ?? 200);
  const broker = await startBroker({ auth: { http: { acl_url: service.url, cache_seconds: 3 } } });
  const client = await broker.connect({ clientId: 'c1' });
  const publish = (topic: string) => client.publish(topic, '', { qos: 1 });
  expect([await client.subscribe('$share/g/closed'), await client.subscribe('a/#')]).toEqual([
    NOT_AUTHORIZED,
    0,
  ]);
  expect(service.requests[0]?.body).toEqual({ username: null, clientid: 'c1', topic: 'closed', acc: 4 });
  expect([await publish('closed'), await publish('flaky')]).toEqual([NOT_AUTHORIZED, NOT_AUTHORIZED]);
  statuses['flaky 2'] = 200;
  expect(await publish('flaky')).toBeLessThan(0x80);

  const topics = ['a/1', 'a/secret', 'a/2', 'a/1', 'a/1', 'a/3'];
  client.send(...topics.map((topic) => client.publishPacket(topic)));
  await until(() => client.inbox.length === 5);
  expect(await topicsReceived(client)).toEqual(topics.filter((topic) => topic !== 'a/secret'));
  expect(
    service.requests
      .filter(({ body }) => body.topic === 'a/1')
      .map(({ body }) => body.acc)
      .sort(),
  ).toEqual([1, 2]);

  statuses['a/1 2'] = 403;
  await until(async () => (await publish('a/1')) === NOT_AUTHORIZED);
  await publish('$CONTROL/broker/v1');
  expect(service.requests.at(-1)?.body.acc).toBe(8);
});

test('a superuser passes the ACL file and may use $CONTROL', async () => {
  const statuses: Record<string, number> = { root: 200, alice: 403, unlucky: 500 };
  const service = await startService((path, { username }) =>
    path === '/user' ? 200 : statuses[username as string],
  );
  const http = { user_url: `${service.url}/user`, superuser_url: `${service.url}/super` };
  const broker = await startBroker(
    { auth: { enabled: true, http, acl_file: 'acl' } },
    { files: { acl: 'pattern own/%u' } },
  );
  const outcomes = async (name: string) => {
    const client = await broker.connect(as(name));
    return [await client.subscribe(`own/${name}`), await client.subscribe('other')];
  };
  expect(await outcomes('root')).toEqual([0, 0]);
  expect(await outcomes('alice')).toEqual([0, NOT_AUTHORIZED]);
  expect(await outcomes('unlucky')).toEqual([0, NOT_AUTHORIZED]);

  const root = await broker.connect(as('root'));
  await root.subscribe('$CONTROL/broker/v1/response');
  expect(await command(root, '$CONTROL/broker/v1', { command: 'listBans' })).toMatchObject([
    { data: { totalCount: 0 } },
  ]);
  expect(
    service.requests.filter(({ path, body }) => path === '/super' && body.username === 'root'),
  ).toHaveLength(1);
});

test('acl_url does not restrict a superuser', async () => {
  const service = await startService((path, { username }) =>
    path === '/user' || (path === '/super' && username === 'root') ? 200 : 403,
  );
  const { url } = service;
  const http = { user_url: `${url}/user`, superuser_url: `${url}/super`, acl_url: `${url}/acl` };
  const broker = await startBroker({ auth: { enabled: true, http } });
  const [root, alice] = [await broker.connect(as('root')), await broker.connect(as('alice'))];

  expect([await root.subscribe('t'), await alice.subscribe('t')]).toEqual([0, NOT_AUTHORIZED]);
});

test("neither a crowd of logins nor one client's filters hold up the checks of other traffic", async () => {
  const service = await startService((_path, { username, acc }) =>
    username === 'slow' || acc === 4 ? undefined : 200,
  );
  const http = { user_url: service.url, acl_url: service.url, timeout_seconds: 600 };
  const broker = await startBroker({ server: { plugin_timeout: 600 }, auth: { enabled: true, http } });
  const [alice, greedy] = [await broker.connect(as('alice')), await broker.connect(as('greedy'))];
  const subscriptions = Array.from({ length: 40 }, (_, index) => ({ topic: `t${index}`, qos: 0 as const }));
  greedy.send({ cmd: 'subscribe', messageId: 1, subscriptions });
  for (const _ of subscriptions) (await broker.open()).send(connectPacket(as('slow')));
  await until(() => service.requests.length >= 2 + 24 + 4);
  expect(await alice.publish('t', '', { qos: 1 })).toBeLessThan(0x80);
});

test('a user who is removed while its will is checked does not get in', async () => {
  const gate = new EventEmitter();
  const service = await startService(() => once(gate, 'open').then(() => 200));
  const auth = {
    enabled: true,
    password_file: 'passwd',
    http: { acl_url: service.url, timeout_seconds: 600 },
  };
  const broker = await startBroker(
    { server: { plugin_timeout: 600 }, auth },
    { files: { passwd: passwordFile('alice') } },
  );
  const code = loginCode(broker, as('alice', { will: { topic: 't', payload: Buffer.from('x') } }));
  await until(() => service.requests.length > 0);
  await reload(broker, { passwd: '' });
  gate.emit('open');
  expect(await code).toBe(NOT_AUTHORIZED);
});
