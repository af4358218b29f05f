import { beforeAll, expect, test } from 'vitest';
import { clientsIn, expectEcho } from './support/clients.js';
import { eventually } from './support/eventually.js';
import { resource, restrictedNamespace, secret } from './support/namespace.js';
import { inOperatorNamespace, leader } from './support/operator.js';

/** The kubelet by itself takes a minute or more to refresh a mounted Secret. */
const PROMISED_MS = 10_000;

const namespace = restrictedNamespace('users');
const clients = clientsIn(namespace);
const brokerRef = { name: 'fleet' };
const user = (name: string, spec: object = {}) => resource('MercurioUser', name, { brokerRef, ...spec });
const group = (name: string, spec: object) =>
  resource('MercurioPermissionGroup', name, { brokerRef, ...spec });
const connect = (name: string, options: object = {}) =>
  clients.connectAs(`${name}-credentials`, 'fleet', options);
const both = (pattern: string) => ({ pattern, read: true, write: true });
const fails = async (kind: string, name: string, Ready: string) =>
  (await namespace.reaches(kind, name, { Ready })).messages.Ready;
const definitions = async () => (await namespace.secretData('fleet-access-0'))['definitions.json'];
let firstPod: string;

beforeAll(async () => {
  await namespace.kubectl('apply', '-f', 'examples/kubernetes/device-fleet.yaml');
  await namespace.settled('fleet');
  await namespace.kubectl(
    'wait',
    '--for=condition=Ready',
    'mercuriousers,mercuriopermissiongroups',
    '--all',
    '--timeout=2m',
  );
  firstPod = await namespace.uid('Pod', 'fleet-0');
});

test('device-fleet.yaml keeps each device to its own topics and client id', async () => {
  const [sensor, backend] = [await connect('sensor-1', { clientId: 'sensor-1' }), await connect('backend')];
  await sensor.subscribe('#');
  await backend.subscribe('#');

  await backend.publish('commands/sensor-2/x', 'for another');
  await backend.publish('commands/sensor-1/x', 'reboot');
  await sensor.publish('telemetry/sensor-1/temperature', '21');

  await sensor.receives('reboot');
  await backend.receives('21');
  await expect(sensor.publish('telemetry/sensor-2/x', 'forged')).rejects.toThrow('Not authorized');
  await expect(connect('sensor-2', { clientId: 'sensor-1' })).rejects.toThrow('Not authorized');
});

test('a user is Ready only once it can log in, and in no group may do nothing', async () => {
  await namespace.apply(user('loner'));
  expect(await namespace.loaded('MercurioUser', 'loner')).toMatchObject({ secret: 'loner-credentials' });

  const loner = await connect('loner');

  await expect(loner.publish('telemetry/loner/x', 'no')).rejects.toThrow('Not authorized');
});

test('a rule is revoked from a connected client promptly, though users, groups and the broker are broken', async () => {
  await namespace.apply(
    group('readers', { rules: [both('news/#'), both('marker')] }),
    user('reader', { groups: ['readers'] }),
  );
  await namespace.loaded('MercurioUser', 'reader');
  const [reader, admin] = [await connect('reader'), await clients.admin('fleet')];
  await reader.subscribe('#');
  await admin.publish('news/1', 'before');
  await reader.receives('before');
  await namespace.apply(
    group('crooked', { rules: [both('a/#/b')] }),
    user('orphan', { passwordSecretRef: { name: 'absent' } }),
    user('impostor', { username: 'admin' }),
    user('stray', { brokerRef: { name: 'absent' } }),
  );
  await namespace.patch('MercurioBroker', 'fleet', {
    spec: { auth: { passwordFileSecretRef: { name: 'absent' } } },
  });
  expect(await fails('MercurioPermissionGroup', 'crooked', 'InvalidSpec')).toBe(
    'rules[0].pattern: is not a topic filter',
  );
  expect(await fails('MercurioUser', 'orphan', 'SecretNotFound')).toBe('there is no Secret absent');
  await fails('MercurioUser', 'impostor', 'UsernameTaken');
  await fails('MercurioUser', 'stray', 'BrokerNotFound');
  await namespace.degraded('fleet', 'SecretNotFound');

  await namespace.apply(group('readers', { rules: [both('marker')] }));
  await eventually(
    () => expect(reader.publish('news/probe', 'probe')).rejects.toThrow('Not authorized'),
    PROMISED_MS,
  );

  await admin.publish('news/2', 'after');
  await admin.publish('marker', 'end');
  await eventually(() =>
    expect(reader.payloads.filter((each) => each !== 'probe')).toEqual(['before', 'end']),
  );
  await namespace.patch('MercurioBroker', 'fleet', { spec: { auth: null } });
  await namespace.settled('fleet');
});

test('a password from a Secret is hashed once, follows the Secret, and appears nowhere else', async () => {
  const login = (password: string) => clients.connect('fleet', { username: 'Zoë', password });
  await namespace.apply(
    secret('chosen', { password: 'first-pässword\r\n' }),
    user('zoe', { username: 'Zoë', passwordSecretRef: { name: 'chosen' }, groups: ['devices'] }),
  );
  await namespace.loaded('MercurioUser', 'zoe');
  await login('first-pässword');
  const [before, { 'index.json': index }] = [
    await definitions(),
    await namespace.secretData('fleet-access-0'),
  ];

  await namespace.patch('Secret', 'chosen', { metadata: { labels: { touched: 'yes' } } });
  await eventually(async () =>
    expect((await namespace.secretData('fleet-access-0'))['index.json']).not.toBe(index),
  );
  expect(await definitions()).toBe(before);
  await namespace.apply(secret('chosen', { password: 'second-password' }));
  const connected = await eventually(() => login('second-password'));

  await expect(login('first-pässword')).rejects.toThrow('Bad User Name or Password');
  const shown = await Promise.all([
    namespace.kubectl('get', 'mercurio,configmaps,events,statefulsets,pods', '-ojson'),
    namespace.kubectl('logs', 'fleet-0'),
    inOperatorNamespace('logs', await leader()),
    definitions(),
  ]);
  const generated = await Promise.all(
    ['fleet-admin', 'backend-credentials'].map((name) => namespace.secretData(name)),
  );
  for (const password of ['first-p', 'second-password', ...generated.map((data) => data.password)]) {
    expect(shown.join().includes(password), password).toBe(false);
  }
  await namespace.delete('MercurioUser', 'zoe');
  await eventually(() => expect(connected.client.connected).toBe(false));
});

test('definitions work past the 1 MiB of one Secret', async () => {
  const names = Array.from({ length: 4 }, (_, index) => `crowd-${index}`);
  const members = (name: string) =>
    Array.from({ length: 3000 }, (_, index) => `${name}-${index}`.padEnd(120, '.'));
  await namespace.apply(
    ...names.map((name) => group(name, { members: members(name), rules: [both(`${name}/#`)] })),
  );
  await namespace.apply(user('latecomer', { groups: names }));
  await Promise.all(names.map((name) => namespace.loaded('MercurioPermissionGroup', name)));
  await namespace.loaded('MercurioUser', 'latecomer');

  const latecomer = await connect('latecomer');

  for (const name of names) await expectEcho(latecomer, `${name}/x`);
  const parts = (await namespace.list('Secret')).filter(({ metadata }) =>
    metadata.name.startsWith('fleet-access-'),
  );
  expect(parts.reduce((sum, { data }) => sum + atob(data['definitions.json']).length, 0)).toBeGreaterThan(
    2 ** 20,
  );
});

test('deleting the last group opens nothing, and none of this has restarted the broker', async () => {
  const backend = await connect('backend');

  await namespace.kubectl('delete', 'mercuriopermissiongroups', '--all');

  await eventually(() => expect(backend.publish('commands/x', 'no')).rejects.toThrow('Not authorized'));
  await expect(backend.publish('anything', 'no')).rejects.toThrow('Not authorized');
  await fails('MercurioUser', 'backend', 'GroupNotFound');
  const { metadata, status } = await namespace.get('Pod', 'fleet-0');
  expect([metadata.uid, status.containerStatuses[0].restartCount]).toEqual([firstPod, 0]);
});
