import { createHash } from 'node:crypto';
import { get } from 'node:https';
import { hashSync } from '@node-rs/bcrypt';
import { expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, sharedBroker, startBroker, until } from '../support/index.js';
import {
  ADMINISTRATIVE,
  apiOf,
  as,
  BAD_LOGIN,
  BANNED,
  definitionsFile,
  ENTRY,
  groupsConfig,
  loginCode,
  managementPort,
  reload,
} from './support.js';

const proxied = await freePort();
const config = {
  server: { login_failure_attempts: 3 },
  listeners: [{ port: proxied, proxy_protocol: true, proxy_from: ['127.0.0.1'] }],
};
const broker = sharedBroker(() => groupsConfig({ allow_anonymous: true }, config), {
  files: definitionsFile(),
});
const api = apiOf(broker);
const GROUPS = '/mqtt/permission-groups/%2f';

test('only an administrator gets in, and never from another web page', async () => {
  await api.put('/users/viewer', { password: 'v:1', tags: 'monitoring' });
  for (const login of ['admin:wrong', 'nobody:admin-secret', '']) {
    expect(await apiOf(broker, login).status('GET', '/users')).toBe(401);
  }
  const viewer = apiOf(broker, 'viewer:v:1');
  expect(await viewer.call('GET', '/users')).toMatchObject({
    status: 403,
    body: { error: 'access_refused' },
  });
  await api.put('/users/viewer', { tags: 'monitoring, administrator' });
  expect(await viewer.status('GET', '/users')).toBe(200);
  await api.put('/users/viewer', { password: 'changed' });
  expect(await viewer.status('GET', '/users')).toBe(401);
  expect(await api.status('POST', '/definitions', {}, { origin: 'https://elsewhere.example' })).toBe(403);
  expect(await broker.waitForLog('changed through the API')).toMatchObject({
    by: 'admin',
    path: '/api/users/viewer',
  });
});

test('answers with the statuses of LavinMQ', async () => {
  const steps = [
    ['PUT', `${GROUPS}/g`, undefined, 201],
    ['PUT', `${GROUPS}/g`, undefined, 204],
    ['PUT', `${GROUPS}/g`, { members: ['x'] }, 400],
    ['PUT', `${GROUPS}/bad%20name`, undefined, 400],
    ['PUT', '/mqtt/permission-groups/nowhere/g', undefined, 403],
    ['PUT', `${GROUPS}/missing/members/x`, undefined, 404],
    ['PUT', `${GROUPS}/g/members/%2A`, undefined, 201],
    ['PUT', `${GROUPS}/g/members/%2A`, undefined, 204],
    ['DELETE', `${GROUPS}/g/members/x`, undefined, 404],
    ['PUT', `${GROUPS}/g/rules/r-1`, { pattern: 'a' }, 201],
    ['PUT', `${GROUPS}/g/rules/r-1`, '\ufeff{"pattern": "ä/#", "read": true}', 204],
    ['PUT', `${GROUPS}/g/rules/r_1`, { pattern: 'a' }, 400],
    ['PUT', `${GROUPS}/g/rules/r`, { pattern: 'a/#/b' }, 400],
    ['PUT', `${GROUPS}/g/rules/r`, { pattern: 'dev-{client_id}' }, 400],
    ['PUT', `${GROUPS}/g/rules/r`, { pattern: 'a', read: 'yes' }, 400],
    ['PUT', `${GROUPS}/g/rules/r`, '{', 400],
    ['DELETE', `${GROUPS}/g/rules/r`, undefined, 404],
    ['PUT', '/users/new', {}, 400],
    ['PUT', '/users/new', { password_hash: 'AAAA' }, 400],
    ['PUT', '/users/%2A', { password: 'x' }, 400],
    ['PUT', '/permissions/%2f/admin', { read: '.*' }, 400],
    ['PUT', '/permissions/%2f/nobody', ENTRY, 404],
    ['DELETE', '/vhosts/%2f', undefined, 409],
    ['GET', '/users/%ff', undefined, 400],
    ['GET', '/nothing', undefined, 404],
  ] as const;
  for (const [method, path, body, status] of steps) {
    const failure = status < 400 ? null : { error: expect.any(String), reason: expect.any(String) };
    expect(await api.call(method, path, body), `${method} ${path}`).toEqual({ status, body: failure });
  }
  expect(await api.get(`${GROUPS}/g`)).toEqual({ name: 'g', vhost: '/', member_count: 1, rule_count: 1 });
  expect(await api.get(`${GROUPS}/g/members`)).toEqual([{ username: '*' }]);
  expect(await api.get(`${GROUPS}/g/rules`)).toEqual([
    { identifier: 'r-1', pattern: 'ä/#', read: true, write: false },
  ]);
  expect([await api.status('DELETE', `${GROUPS}/g`), await api.status('DELETE', `${GROUPS}/g`)]).toEqual([
    204, 404,
  ]);
});

test('lists filter, sort and page, and no pattern runs away', async () => {
  await api.post('/definitions', {
    vhosts: [{ name: 'paged' }],
    mqtt_permissions: ['a1', 'a2', 'a3', `${'b'.repeat(60)}-`].map((name) => ({ name, vhost: 'paged' })),
  });
  const list = '/mqtt/permission-groups/paged';
  expect(await api.get(`${list}?page=2&page_size=2&name=a&sort=name&sort_reverse=true&columns=name`)).toEqual(
    {
      items: [{ name: 'a1' }],
      filtered_count: 3,
      item_count: 1,
      page: 2,
      page_count: 2,
      page_size: 2,
      total_count: 4,
    },
  );
  expect(await api.get(`${list}?name=[23]$&use_regex=true`)).toMatchObject([{ name: 'a2' }, { name: 'a3' }]);
  expect(await api.get(`${list}?name=^(b*)*$&use_regex=true`)).toEqual([]);
  for (const query of ['page=0', 'sort=nope', 'name=(&use_regex=true']) {
    expect(await api.status('GET', `${list}?${query}`), query).toBe(400);
  }
});

test("LavinMQ's hashes log in, and an export rebuilds the same state elsewhere", async () => {
  const salted = (name: string) => {
    const hash = createHash(name).update('salt').update(`${name}-secret`).digest();
    return {
      name,
      password_hash: Buffer.concat([Buffer.from('salt'), hash]).toString('base64'),
      hashing_algorithm: `rabbit_password_hashing_${name}`,
    };
  };
  const users = [
    ...['sha256', 'sha512', 'md5'].map(salted),
    {
      name: 'bcrypt',
      password_hash: hashSync('bcrypt-secret', 4),
      hashing_algorithm: 'Bcrypt',
      tags: ['a', 'b'],
    },
    { name: 'plain', password: 'plain-secret' },
  ];
  const permissions = users.map(({ name }) => ({ user: name, vhost: 'moved', ...ENTRY }));
  const definitions = {
    lavinmq_version: '2.10.0',
    queues: [{ name: 'q' }],
    users,
    vhosts: [{ name: 'moved' }],
    permissions,
  };
  expect(
    await api.status('POST', '/definitions', {
      ...definitions,
      permissions: [{ user: 'x', vhost: 'moved' }],
    }),
  ).toBe(400);
  expect(await api.status('GET', '/users/md5')).toBe(404);
  await api.post('/definitions', definitions);
  await api.post('/definitions/moved', { mqtt_permissions: [{ name: 'extra', members: ['md5'] }] });
  expect(await api.get('/definitions/moved')).toMatchObject({
    mqtt_permissions: [{ name: 'extra', vhost: 'moved' }],
  });
  expect(await api.get('/users/md5/permissions')).toEqual([{ user: 'md5', vhost: 'moved', ...ENTRY }]);

  const exported = await api.get('/definitions');
  expect(JSON.stringify(exported)).not.toContain('-secret');
  const other = await startBroker(await groupsConfig(), { files: definitionsFile(exported) });
  expect(await apiOf(other).get('/definitions')).toEqual(exported);
  for (const { name } of users) {
    expect(await loginCode(other, as(`moved:${name}`)), name).toBe(0);
    expect(await loginCode(other, as(`moved:${name}`, { password: 'wrong' })), name).toBe(BAD_LOGIN);
  }
});

async function from(address: string) {
  const client = await broker.open(5, proxied);
  client.send(
    Buffer.from(
      address.includes(':') ? `PROXY TCP6 ${address} ::1 1 2\r\n` : `PROXY TCP4 ${address} 127.0.0.1 1 2\r\n`,
    ),
  );
  return client;
}

test('a ban drops its clients and refuses them until it is removed or runs out', async () => {
  const ban = { type: 'clientid', value: 'rogue-', prefix: true };
  const [rogue, bystander] = [
    await broker.connect({ clientId: 'rogue-1' }),
    await broker.connect({ clientId: 'rogue' }),
  ];
  await api.post('/commands/addBan', ban);
  await rogue.expectClose(ADMINISTRATIVE);
  await bystander.expectNothing();
  expect([
    await loginCode(broker, { clientId: 'rogue-2' }),
    await loginCode(broker, { clientId: 'rogue-2', version: 4 }),
  ]).toEqual([BANNED, 5]);
  await api.post('/commands/removeBan', ban);
  expect(await loginCode(broker, { clientId: 'rogue-2' })).toBe(0);

  const inside = await (await from('198.51.100.7')).connect();
  await api.post('/commands/addBan', { type: 'address', value: '198.51.100.0/24', duration: 1 });
  await inside.expectClose(ADMINISTRATIVE);
  await until(async () => (await (await from('198.51.100.7')).tryConnect()).reasonCode === 0);
});

test('failed logins ban an IPv6 /64, but not loopback or the clients already in', async () => {
  const connected = await (await from('2001:db8::99')).connect();
  for (const host of [1, 2, 3]) {
    expect((await (await from(`2001:db8::${host}`)).tryConnect(as('nobody'))).reasonCode).toBe(BAD_LOGIN);
    await broker.tryConnect(as('nobody'));
  }
  expect((await (await from('2001:db8::4')).tryConnect()).reasonCode).toBe(BANNED);
  await (await from('2001:db8:0:1::4')).connect();
  await connected.expectNothing();
  expect((await api.post('/commands/listBans')).bans).toMatchObject([
    { value: '2001:db8::/64', reason: expect.stringMatching(/^automatic: /) },
  ]);
  await api.post('/commands/removeBan', { type: 'address', value: '2001:db8::/64' });
  await (await from('2001:db8::4')).connect();
});

test('[management.tls] checks client certificates, and a broker with no administrator says how to make one', async () => {
  const authority = new Authority();
  const holder = authority.issue('operator');
  const management = { port: await freePort(), tls: { ...SERVER_TLS, ca_path: 'ca', crl_path: 'crl' } };
  const own = await startBroker(
    { management },
    { files: { ...serverFiles(authority.issue()), ca: authority.cert, crl: authority.crl() } },
  );
  const ask = (credentials: object) =>
    new Promise((resolve, reject) => {
      const options = {
        host: '127.0.0.1',
        port: managementPort(own),
        path: '/api/users',
        ca: authority.cert,
        agent: false,
      };
      get({ ...options, ...credentials }, (response) => response.toArray().then(String).then(resolve)).on(
        'error',
        reject,
      );
    });
  expect(await ask(holder)).toContain('definitions_file');
  await expect(ask({})).rejects.toThrow();
  await reload(own, { crl: authority.crl([holder]) });
  await expect(ask(holder)).rejects.toThrow();
});
