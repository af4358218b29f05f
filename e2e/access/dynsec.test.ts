import { mkdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  prepareBroker,
  type RawClient,
  run,
  runMercuriod,
  startBroker,
  type TestBroker,
  tempDir,
} from '../support/index.js';
import {
  ADMINISTRATIVE,
  as,
  BAD_LOGIN,
  command,
  loginCode,
  NOT_AUTHORIZED,
  PERSISTENT,
  pbkdf2Hash,
  reload,
  scram,
  topicsReceived,
} from './support.js';

const TOPIC = '$CONTROL/dynamic-security/v1';
const auth = { enabled: true, allow_anonymous: true, dynamic_security: 'state/dynsec.json' };
const grant = (acltype: string, topic: string, allow = true, priority = 0) => ({
  acltype,
  topic,
  allow,
  priority,
});
const user = (username: string, fields = {}) => ({
  username,
  password: pbkdf2Hash(`${username}-secret`),
  ...fields,
});

function stateFile({ clients = [], roles = [], ...rest }: { clients?: object[]; roles?: object[] } = {}) {
  const acls = ['#', '$CONTROL/#'].flatMap((topic) => [
    grant('publishClientSend', topic),
    grant('subscribePattern', topic),
  ]);
  const state = {
    clients: [user('admin', { roles: ['admin'] }), ...clients],
    roles: [{ rolename: 'admin', acls }, ...roles],
    ...rest,
  };
  return { 'state/dynsec.json': JSON.stringify(state, undefined, 1) };
}

async function adminOf(broker: TestBroker) {
  const client = await broker.connect(as('admin'));
  await client.subscribe(`${TOPIC}/response`);
  return { client, send: (...commands: object[]) => command(client, TOPIC, ...commands) };
}

const mayPublish = async (client: RawClient, topic: string) =>
  (await client.publish(topic, '', { qos: 1 })) < 0x80;

test("mosquitto_ctrl manages a broker that starts from mosquitto_ctrl's own file", async () => {
  const broker = await prepareBroker({ auth });
  mkdirSync(broker.path('state'));
  await run('mosquitto_ctrl', ['dynsec', 'init', broker.path('state/dynsec.json'), 'admin', 'admin-secret']);
  await broker.start();
  const ctrl = async (line: string) => {
    const login = ['-h', '127.0.0.1', '-p', String(broker.port), '-u', 'admin', '-P', 'admin-secret'];
    const { stdout, stderr } = await run('mosquitto_ctrl', [...login, 'dynsec', ...line.split(' ')]);
    expect(stderr).not.toMatch(/error/i);
    return stdout;
  };
  for (const line of [
    'createClient bob -p bob-secret',
    'setClientId bob bob-1',
    'createRole sensor',
    'addRoleACL sensor publishClientSend sensors/# allow',
    'addRoleACL sensor publishClientSend sensors/secret deny 5',
    'createGroup devices',
    'addGroupRole devices sensor 2',
    'addGroupClient devices bob',
    'setAnonymousGroup devices',
    'setDefaultACLAccess subscribe allow',
  ]) {
    await ctrl(line);
  }
  await broker.restart();

  expect(await ctrl('listClients')).toBe('admin\nbob\n');
  expect(await ctrl('getClient bob')).toMatch(/bob-1.*devices/s);
  expect(await ctrl('getRole sensor')).toMatch(/deny\s+: sensors\/secret \(priority: 5\)/);
  expect(await ctrl('getGroup devices')).toMatch(/sensor \(priority: 2\).*bob/s);
  expect(await ctrl('getAnonymousGroup')).toBe('devices\n');
  expect(await ctrl('getDefaultACLAccess')).toMatch(/^subscribe\s+: allow/m);
  expect(await loginCode(broker, as('bob'))).toBe(NOT_AUTHORIZED);
  const bob = await broker.connect(as('bob', { clientId: 'bob-1' }));
  expect([await mayPublish(bob, 'sensors/1'), await mayPublish(bob, 'sensors/secret')]).toEqual([
    true,
    false,
  ]);
  expect(await mayPublish(await broker.connect(), 'sensors/1')).toBe(true);

  await ctrl('disableClient bob');
  await bob.expectClose(ADMINISTRATIVE);
  expect(await loginCode(broker, as('bob', { clientId: 'bob-1' }))).toBe(NOT_AUTHORIZED);
});

test('a change of access disconnects those concerned, with no will, and nobody else', async () => {
  const roles = [{ rolename: 'writer', acls: [grant('publishClientSend', 'a/#')] }];
  const clients = [user('alice', { roles: ['writer'] }), user('bob')];
  const broker = await startBroker({ auth }, { files: stateFile({ roles, clients }) });
  const admin = await adminOf(broker);
  await admin.client.subscribe('a/#');
  const alice = await broker.connect(as('alice', { will: { topic: 'a/will', payload: Buffer.from('x') } }));
  const bob = await broker.connect(as('bob'));

  await admin.send({ command: 'modifyClient', username: 'alice', textname: 'Alice' });
  await alice.expectNothing();
  await admin.send({ command: 'addRoleACL', rolename: 'writer', ...grant('publishClientSend', 'b') });
  await alice.expectClose(ADMINISTRATIVE);
  expect(await topicsReceived(admin.client)).toEqual([]);

  await admin.send({
    command: 'setDefaultACLAccess',
    acls: ['publishClientSend', 'subscribe'].map((acltype) => ({ acltype, allow: true })),
  });
  expect([await mayPublish(bob, 'anything'), await mayPublish(bob, TOPIC)]).toEqual([true, false]);
  await bob.subscribe('x');
  await admin.send({ command: 'setDefaultACLAccess', acls: [{ acltype: 'unsubscribe', allow: false }] });
  expect(await bob.unsubscribe('x')).toBe(NOT_AUTHORIZED);

  await reload(broker, stateFile({ clients: [user('bob', { disabled: true })] }));
  await bob.expectClose(ADMINISTRATIVE);
});

test('a request that cannot be saved changes nothing, and a damaged file is not overwritten', async () => {
  const broker = await startBroker({ auth }, { files: stateFile() });
  const admin = await adminOf(broker);
  const create = [
    { command: 'createRole', rolename: 'r' },
    { command: 'createGroup', groupname: 'g' },
  ];
  const unsaved = create.map(({ command }) => ({
    command,
    error: expect.stringContaining('nothing was changed'),
  }));

  renameSync(broker.path('state'), broker.path('away'));
  expect(await admin.send(...create)).toEqual(unsaved);
  broker.writeFiles({ 'state/dynsec.json': '{\n"clients": [,\n' });
  expect(await admin.send(...create)).toEqual(unsaved);
  expect(readFileSync(broker.path('state/dynsec.json'), 'utf8')).toBe('{\n"clients": [,\n');
  expect(await admin.send({ command: 'getDetails' })).toMatchObject([
    { data: { roleCount: 1, groupCount: 0 } },
  ]);
  await broker.waitForLog(/line 2: not valid JSON/);
});

test('dynsec-init makes an administrator who can use SCRAM, and never overwrites', async () => {
  const broker = await prepareBroker({ auth: { ...auth, dynamic_security: 'dynsec.json' } });
  const init = () =>
    runMercuriod(['dynsec-init', '-f', broker.path('dynsec.json')], { stdin: 'admin-secret\n' });
  expect((await init()).code).toBe(0);
  expect(await init()).toMatchObject({ code: 1, stderr: expect.stringContaining('never overwritten') });
  await broker.start();
  expect((await scram(await broker.open(), { username: 'admin', password: 'admin-secret' })).code).toBe(0);
  const admin = await adminOf(broker);
  expect([await admin.client.subscribe('$SYS/#'), await admin.client.subscribe('#')]).toEqual([
    0,
    NOT_AUTHORIZED,
  ]);
  await admin.client.unsubscribe('$SYS/#');
  await admin.client.drain();
  await admin.send({ command: 'setClientPassword', username: 'admin', password: 'new' });
  expect(await loginCode(broker, as('admin'))).toBe(BAD_LOGIN);
  expect(statSync(broker.path('dynsec.json')).mode & 0o777).toBe(0o600);
});

test('dynsec-import says what it leaves out', async () => {
  const clients = [
    user('alice', { roles: [{ rolename: 'gone' }] }),
    { username: 'bob', encoded_password: '$9$x' },
  ];
  const dir = tempDir({ 'old.json': JSON.stringify({ defaultACLAccess: { subscribe: true }, clients }) });
  const { stdout } = await runMercuriod(['dynsec-import', 'old.json', 'new.json'], { cwd: dir });
  expect(stdout).toMatch(
    /^Not imported: client alice names "gone".*\nNot imported: the password of client bob.*\n$/,
  );
  expect(JSON.parse(readFileSync(join(dir, 'new.json'), 'utf8'))).toMatchObject({
    defaultAclAccess: { subscribe: true },
    clients: [{ username: 'alice', password: clients[0].password, roles: [] }, { username: 'bob' }],
  });
});

test('a subscribe right that is revoked stops a stored subscription and its queue', async () => {
  const roles = [
    { rolename: 'reader', acls: ['a/#', 'b/#'].map((topic) => grant('subscribePattern', topic)) },
  ];
  const broker = await startBroker(
    { auth },
    { files: stateFile({ roles, clients: [user('alice', { roles: ['reader'] })] }) },
  );
  const admin = await adminOf(broker);
  const device = as('alice', { clientId: 'd1', ...PERSISTENT });
  const alice = await broker.connect(device);
  for (const filter of ['a/#', 'b/#']) await alice.subscribe(filter, { qos: 1 });
  await alice.disconnect();
  await admin.client.publish('a/queued', '', { qos: 1 });
  await admin.send({ command: 'removeRoleACL', rolename: 'reader', ...grant('subscribePattern', 'a/#') });

  const back = await broker.connect(device);
  for (const topic of ['a/live', 'b/live']) await admin.client.publish(topic, '', { qos: 1 });
  expect(await topicsReceived(back)).toEqual(['b/live']);
});
