import { SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { connackCode, freePort, sharedBroker, startBroker, unique } from '../support/index.js';
import {
  ADMIN,
  ADMINISTRATIVE,
  apiOf,
  as,
  definitionsFile,
  ENTRY,
  groupsConfig,
  loginCode,
  NOT_AUTHORIZED,
  openTls,
  PERSISTENT,
  passwordFile,
  reload,
  topicsReceived,
} from './support.js';

const broker = sharedBroker(() => groupsConfig({}, { logging: { level: 'debug' } }), {
  files: definitionsFile(),
});
const api = apiOf(broker);

/** A vhost of the test's own. */
async function newVhost({ open = false } = {}) {
  const name = unique('v');
  const groups = `/mqtt/permission-groups/${name}`;
  await api.put(`/vhosts/${name}`);
  if (!open) await api.delete(`${groups}/default`);
  const admit = async (user: string, fields = {}) => {
    await api.put(`/users/${user}`, { password: `${user}-secret`, ...fields });
    await api.put(`/permissions/${name}/${user}`, ENTRY);
  };
  const join = async (user: string, options = {}) => {
    await admit(user);
    return broker.connect(as(`${name}:${user}`, options));
  };
  const group = async (groupName: string, member: string, rules: Record<string, object>) => {
    await api.put(`${groups}/${groupName}`);
    await api.put(`${groups}/${groupName}/members/${encodeURIComponent(member)}`);
    for (const [id, rule] of Object.entries(rules)) await api.put(`${groups}/${groupName}/rules/${id}`, rule);
  };
  return { name, groups, admit, join, group };
}

const READ_TELEMETRY = { pattern: 'devices/+/telemetry', read: true };

async function newFleet() {
  const fleet = await newVhost();
  await fleet.group('devices', '*', {
    telemetry: { pattern: 'devices/{client_id}/telemetry', write: true },
    commands: { pattern: 'devices/{client_id}/commands', read: true },
  });
  await fleet.group('backend', 'backend', { commands: { pattern: 'devices/+/commands', write: true } });
  return fleet;
}

describe.each([3, 4, 5] as const)('a fleet at protocol level %i', (version) => {
  const device = (id: string) => ({ clientId: id, version });

  test('a rule starts, stops and resumes delivery to a backend that stays subscribed', async () => {
    const fleet = await newFleet();
    const [backend, four] = [await fleet.join('backend', { version }), await fleet.join('d4', device('4'))];
    const readings = async () => {
      await four.publish('devices/4/telemetry');
      return topicsReceived(backend);
    };
    const rule = `${fleet.groups}/backend/rules/telemetry`;
    expect(await backend.subscribe('devices/+/telemetry')).toBe(0);
    expect(await readings()).toEqual([]);
    await api.put(rule, READ_TELEMETRY);
    expect(await readings()).toEqual(['devices/4/telemetry']);
    await api.delete(rule);
    expect(await readings()).toEqual([]);
    await api.put(rule, READ_TELEMETRY);
    expect(await readings()).toEqual(['devices/4/telemetry']);
  });

  test('each device gets only its own commands, even on #, and 4 is not 42', async () => {
    const fleet = await newFleet();
    const ids = ['4', '42', '7'];
    const backend = await fleet.join('backend', { version });
    const devices = await Promise.all(ids.map((id) => fleet.join(`d${id}`, device(id))));
    for (const each of devices) await each.subscribe('#');
    for (const id of ids) await backend.publish(`devices/${id}/commands`);
    expect(await Promise.all(devices.map(topicsReceived))).toEqual(
      ids.map((id) => [`devices/${id}/commands`]),
    );
    const refusal = await broker.waitForLog(
      ({ vhost, client, topic }) => vhost === fleet.name && client === '4' && topic === 'devices/42/commands',
    );
    expect(refusal).toMatchObject({ level: 'debug', msg: 'not authorized to receive' });
  });

  test('a forbidden publish is acknowledged, dropped, counted and logged, and the client stays', async () => {
    const fleet = await newFleet();
    await api.put(`${fleet.groups}/backend/rules/telemetry`, READ_TELEMETRY);
    const [backend, four] = [await fleet.join('backend'), await fleet.join('d4', device('4'))];
    await backend.subscribe('#');
    const before = await broker.dropped('not_authorized');
    const forbidden = `devices/${unique()}/telemetry`;
    for (const qos of [1, 2] as const)
      expect(await four.publish(forbidden, '', { qos })).toBe(version === 5 ? NOT_AUTHORIZED : 0);
    await four.publish('devices/4/telemetry');
    expect(await topicsReceived(backend)).toEqual(['devices/4/telemetry']);
    expect(await broker.dropped('not_authorized')).toBe(before + 2);
    expect((await broker.waitForLog(new RegExp(forbidden))).level).toBe('debug');
  });
});

test('a user has the rules of all its groups, and of no others', async () => {
  const vhost = await newVhost();
  for (const [name, member] of Object.entries({ a: '*', b: 'many', c: 'many', d: 'other' }))
    await vhost.group(name, member, { own: { pattern: name, read: true, write: true } });
  const client = await vhost.join('many');
  await client.subscribe('#');

  for (const topic of 'abcd') await client.publish(topic);

  expect(await topicsReceived(client)).toEqual(['a', 'b', 'c']);
});

test('a vhost starts open but for $ topics, and with no group nothing is allowed, even to an administrator', async () => {
  const vhost = await newVhost({ open: true });
  await api.put(`/permissions/${vhost.name}/admin`, ENTRY);
  const admin = await broker.connect(as(`${vhost.name}:admin`));
  for (const filter of ['#', '$private/#']) await admin.subscribe(filter);
  const echoed = async () => {
    for (const topic of ['a/b', 'c', '$private/x']) await admin.publish(topic);
    return topicsReceived(admin);
  };
  expect(await echoed()).toEqual(['a/b', 'c']);
  await api.put(`${vhost.groups}/default/rules/allow-all`, { pattern: 'a/#', read: true, write: true });
  expect(await echoed()).toEqual(['a/b']);
  await api.delete(`${vhost.groups}/default`);
  expect(await echoed()).toEqual([]);
});

test('{username} and a fixed client_id stop one device from posing as another', async () => {
  const fleet = await newVhost();
  await fleet.group('own', '*', { own: { pattern: 'users/{username}/#', write: true } });
  await fleet.admit('fixed', { client_id: 'd1' });
  expect(await loginCode(broker, as(`${fleet.name}:fixed`, { clientId: 'd2' }))).toBe(NOT_AUTHORIZED);
  const client = await broker.connect(as(`${fleet.name}:fixed`, { clientId: 'd1' }));
  expect(await client.publish('users/fixed/x', '', { qos: 1 })).toBeLessThan(0x80);
  expect(await client.publish('users/other/x', '', { qos: 1 })).toBe(NOT_AUTHORIZED);
  await api.put('/users/fixed', { client_id: 'd3' });
  await client.expectClose(ADMINISTRATIVE);
});

test('a forbidden will is dropped without refusing the client', async () => {
  const fleet = await newFleet();
  await api.put(`${fleet.groups}/backend/rules/telemetry`, READ_TELEMETRY);
  const backend = await fleet.join('backend');
  await backend.subscribe('#');
  for (const topic of ['devices/42/telemetry', 'devices/4/telemetry']) {
    await (await fleet.join('d4', { clientId: '4', will: { topic, payload: Buffer.from('x') } })).hangUp();
  }
  expect(await topicsReceived(backend)).toEqual(['devices/4/telemetry']);
});

test('vhosts share no message or client id, and a deleted one leaves nothing to its successor', async () => {
  const [one, two] = [await newVhost({ open: true }), await newVhost({ open: true })];
  const same = { clientId: 'same', ...PERSISTENT };
  const [first, second] = [await one.join('tenant', same), await two.join('tenant', same)];
  await first.publish('t', 'x', { retain: true });
  await second.subscribe('#');
  await second.expectNothing();

  await api.delete(`/vhosts/${one.name}`);
  await first.expectClose(ADMINISTRATIVE);
  await api.put(`/vhosts/${one.name}`);
  expect(await loginCode(broker, as(`${one.name}:tenant`))).toBe(NOT_AUTHORIZED);
  const successor = await one.join('tenant', same);
  expect(successor.connack.sessionPresent).toBe(false);
  await successor.subscribe('#');
  await successor.expectNothing();
  await api.delete('/users/tenant');
  await second.expectClose(ADMINISTRATIVE);
});

test('groups apply to outside identities, none of which can take a stored name', async () => {
  const secret = 'a secret of at least thirty-two bytes';
  const authority = new Authority();
  const port = await freePort();
  const auth = {
    allow_anonymous: true,
    password_file: 'passwd',
    jwt: { secret_file: 'secret', algorithms: ['HS256'] },
  };
  const listeners = [{ port, tls: { ...SERVER_TLS, ca_path: 'ca', identity_as_username: true } }];
  const group = (name: string, member: string, pattern: string) => ({
    name,
    vhost: '/',
    members: [member],
    rules: [{ identifier: 'r', pattern, write: true }],
  });
  const definitions = {
    users: [ADMIN],
    vhosts: [{ name: 'urn' }],
    mqtt_permissions: [group('all', '*', 'own/{username}'), group('guests', '$anonymous', 'lobby')],
  };
  const files = {
    ...definitionsFile(definitions),
    ...serverFiles(authority.issue()),
    ca: authority.cert,
    secret,
    passwd: passwordFile('00:1b:44'),
  };
  const own = await startBroker(await groupsConfig(auth, { listeners }), { files });
  const token = async (sub: string) => ({
    username: sub,
    password: await new SignJWT({ sub })
      .setProtectedHeader({ alg: 'HS256' })
      .setExpirationTime('1h')
      .sign(Buffer.from(secret)),
  });
  const holderOf = (name: string) => openTls(port, { ca: authority.cert, ...authority.issue(name) });
  const clients = {
    '00:1b:44': await own.connect(as('00:1b:44')),
    'urn:dev:1': await own.connect(await token('urn:dev:1')),
    $anonymous: await own.connect(await token('$anonymous')),
    sensor: await (await holderOf('sensor')).connect(),
    guest: await own.connect(),
  };
  for (const [name, client] of Object.entries(clients)) {
    const codes = [
      await client.publish(`own/${name}`, '', { qos: 1 }),
      await client.publish('lobby', '', { qos: 1 }),
    ];
    expect(
      codes.map((code) => code < 0x80),
      name,
    ).toEqual([name !== 'guest', name === 'guest']);
  }

  expect(await loginCode(own, await token('admin'))).toBe(NOT_AUTHORIZED);
  const enhanced = {
    authenticationMethod: 'JWT',
    authenticationData: Buffer.from((await token('urn:admin')).password),
  };
  expect(await loginCode(own, { properties: enhanced })).toBe(NOT_AUTHORIZED);
  expect(connackCode(await (await holderOf('admin')).tryConnect())).toBe(NOT_AUTHORIZED);
  await apiOf(own).put('/users/sensor', { password: 'x' });
  await clients.sensor.expectClose(ADMINISTRATIVE);
});

test('what definitions_file defines belongs to it', async () => {
  const all = {
    name: 'all',
    vhost: 'fleet',
    members: ['*'],
    rules: [{ identifier: 'r', pattern: '#', read: true, write: true }],
  };
  const bob = {
    users: [ADMIN, { name: 'bob', password: 'bob-secret' }],
    permissions: [{ user: 'bob', vhost: 'fleet' }],
  };
  const vhosts = [{ name: 'fleet' }];
  const own = await startBroker(await groupsConfig(), {
    files: definitionsFile({ ...bob, vhosts, mqtt_permissions: [all] }),
  });
  const { get, put, post, status } = apiOf(own);
  expect(await get('/mqtt/permission-groups')).toMatchObject([{ name: 'all' }]);
  const group = '/mqtt/permission-groups/fleet/all';
  for (const path of ['/users/bob', '/vhosts/fleet', '/permissions/fleet/bob', group, `${group}/rules/r`]) {
    expect(await status('DELETE', path), path).toBe(409);
  }
  expect([
    await status('PUT', `${group}/members/x`),
    await status('PUT', '/users/bob', { password: 'x' }),
  ]).toEqual([409, 409]);
  expect(await status('POST', '/definitions', { mqtt_permissions: [{ ...all, members: [] }] })).toBe(409);
  await post('/definitions', await get('/definitions'));
  await put('/users/carol', { password: 'x' });

  const client = await own.connect(as('fleet:bob'));
  await reload(own, definitionsFile({ ...bob, vhosts, mqtt_permissions: [{ ...all, vhost: 'typo' }] }));
  expect((await own.waitForLog(/reload failed/)).error).toMatch(
    /line \d+: mqtt_permissions\[0\].vhost: "typo" is not among/,
  );
  expect(await client.publish('t', '', { qos: 1 })).toBeLessThan(0x80);
  await reload(own, definitionsFile({ ...bob, vhosts, mqtt_permissions: [] }));
  expect(await client.publish('t', '', { qos: 1 })).toBe(NOT_AUTHORIZED);
  await reload(own, definitionsFile());
  await client.expectClose(ADMINISTRATIVE);
  expect(await get('/users')).toMatchObject([{ name: 'admin' }, { name: 'carol' }]);
  expect(await get('/mqtt/permission-groups')).toEqual([]);
});
