import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clientsIn, PERSISTENT } from './support/clients.js';
import { api, OTHER_IMAGE } from './support/cluster.js';
import { eventually } from './support/eventually.js';
import { broker, resource, restrictedNamespace, secret } from './support/namespace.js';
import { scaleOperator } from './support/operator.js';
import { pairIn } from './support/pair.js';
import { DATABASE_PASSWORD, startPostgres } from './support/postgres.js';
import { startTraffic, type Traffic } from './support/traffic.js';

const PROMISED_GAP_MS = 5000;

const namespace = restrictedNamespace('pair');
const clients = clientsIn(namespace);
const { change, roles, kill } = pairIn(namespace);
const sleeper = { ...PERSISTENT, clientId: 'sleeper' };
const queued = Array.from({ length: 100 }, (_, index) => String(index));
let uri: string;
let traffic: Traffic;

beforeAll(async () => {
  uri = await startPostgres(namespace, 'pair-db');
  await namespace.kubectl('apply', '-f', 'examples/kubernetes/standby-pair.yaml');
  await namespace.settled('pair');
  const admin = await clients.admin('pair', sleeper);
  await admin.subscribe('queued');
  await admin.client.endAsync();
  const publisher = await clients.admin('pair');
  await Promise.all(queued.map((payload) => publisher.publish('queued', payload)));
  traffic = await startTraffic(clients, 'pair');
});
afterAll(() => traffic?.stop());

/** Runs something that must cost this many failovers and no message. Gives the longest silence. */
async function costs(
  failovers: number,
  action: (before: Awaited<ReturnType<typeof roles>>) => Promise<unknown>,
) {
  const before = await roles();
  await traffic.flowing();
  await action(before);
  const after = await eventually(async () => {
    const now = await roles();
    expect(now.active.epoch).toBeGreaterThanOrEqual(before.active.epoch + failovers);
    return now;
  });
  const gapMs = await traffic.flowing();
  expect(after.active.epoch).toBe(before.active.epoch + failovers);
  expect(after.active.name).toBe((failovers === 0 ? before.active : before.standby).name);
  return gapMs;
}

describe('no message is lost, and traffic is back within 5 s, when the active pod is', () => {
  test('deleted', async () => {
    expect(await costs(1, ({ active }) => namespace.delete('Pod', active.name))).toBeLessThan(
      PROMISED_GAP_MS,
    );

    expect((await namespace.settled('pair')).activePod).toBe((await roles()).active.name);
  });

  test('killed', async () => {
    expect(await costs(1, ({ active }) => kill(active.name))).toBeLessThan(PROMISED_GAP_MS);
  });

  test('deleted while the operator is scaled to zero', async ({ onTestFinished }) => {
    onTestFinished(() => scaleOperator(1));
    await scaleOperator(0);

    expect(await costs(1, ({ active }) => namespace.delete('Pod', active.name))).toBeLessThan(
      PROMISED_GAP_MS,
    );
  });
});

test('mercurioctl answers in both pods, and a new user reaches both before it is Ready', async () => {
  const { active, standby } = await roles();
  await namespace.settled('pair');
  await namespace.apply(resource('MercurioUser', 'device', { brokerRef: { name: 'pair' } }));
  await namespace.loaded('MercurioUser', 'device');

  for (const { name, role, files } of [active, standby]) {
    const info = await namespace.kubectl('exec', name, '--', 'mercurioctl', 'broker', 'info', '--json');
    expect(JSON.parse(info)).toMatchObject({ role });
    expect((await namespace.health(name)).files).not.toEqual(files);
  }
});

describe('under load', () => {
  const rollsOut = (spec: object) =>
    costs(1, async (before) => {
      await change(spec);
      await namespace.settled('pair');
      const { active, standby } = await roles();
      expect(
        [active.uid, standby.uid].filter((uid) => [before.active.uid, before.standby.uid].includes(uid)),
      ).toEqual([]);
    });

  test('a change of config replaces the standby first, for one failover', async () => {
    await rollsOut({ config: { server: { receive_maximum: 500 } } });

    const { client } = await clients.admin('pair');
    expect(client.connackPacket?.properties?.receiveMaximum).toBe(500);
  });

  test('so does a change of image', async () => {
    await rollsOut({ image: OTHER_IMAGE });

    expect((await namespace.get('Pod', 'pair-0')).spec.containers[0].image).toBe(OTHER_IMAGE);
  });

  test('a wrong image tag leaves the active alone, and its correction goes through unaided', async () => {
    const { active } = await roles();

    await change({ image: 'mercurio:no-such-tag', imagePullPolicy: 'Never' });

    expect(await namespace.degraded('pair', 'ImageUnavailable')).toContain('mercurio:no-such-tag');
    await traffic.flowing();
    await change({ image: null, imagePullPolicy: null });
    await namespace.settled('pair');
    expect((await roles()).active.epoch).toBe(active.epoch + 1);
    await traffic.flowing();
  });

  test('a wrong database password leaves the active alone, and correcting the Secret is enough', async () => {
    const { active } = await roles();
    await namespace.apply(secret('other-url', { uri: uri.replace(DATABASE_PASSWORD, 'a-wrong-password') }));

    await change({ storage: { postgres: { urlSecretRef: { name: 'other-url' } } } });

    await eventually(async () => {
      expect(await namespace.degraded('pair', 'DatabaseUnavailable')).toContain(
        'password authentication failed',
      );
    });
    await traffic.flowing();
    expect(await namespace.uid('Pod', active.name)).toBe(active.uid);
    expect(await namespace.kubectl('get', 'mercurio,events,configmaps', '-ojson')).not.toMatch(
      /a-wrong-password|the-database/,
    );
    await namespace.apply(secret('other-url', { uri }));
    await namespace.settled('pair');
    expect((await roles()).active.epoch).toBe(active.epoch + 1);
    await traffic.flowing();
  });

  test('a drain evicts the standby, and the active only once the standby is back', async () => {
    const evict = (name: string) =>
      api.call('POST', `${namespace.path('Pod', name)}/eviction`, {
        body: { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } },
      });

    await costs(1, async ({ active, standby }) => {
      await eventually(() => evict(standby.name));
      await expect(evict(active.name)).rejects.toThrow('disruption budget');
      await eventually(() => evict(active.name));
    });
  });
});

test('a second broker on the database is an error, and takes nothing over when the first fails', async () => {
  await namespace.apply(secret('alias', { uri: uri.replace(':5432', '.svc:5432') }));
  const postgres = { urlSecretRef: { name: 'alias' }, caSecretRef: { name: 'pair-db-ca' } };

  await namespace.apply(broker('rival', { standby: true, storage: { backend: 'postgres', postgres } }));

  expect(await namespace.degraded('rival', 'DatabaseInUse')).toContain(`belongs to "${namespace.name}/pair"`);
  await costs(1, ({ active }) => namespace.delete('Pod', active.name));
  await namespace.reaches('MercurioBroker', 'rival', { Ready: 'DatabaseInUse' });
  await namespace.delete('MercurioBroker', 'rival');
});

test('going to one pod and back to two loses nothing, and 100 queued messages have outlasted it all', async () => {
  const pairsOwn = () =>
    Promise.all(['PodDisruptionBudget', 'Role'].map(async (kind) => (await namespace.list(kind)).length));

  await change({ standby: false });
  await namespace.settled('pair');
  await traffic.flowing();
  await eventually(async () => expect(await pairsOwn()).toEqual([0, 0]));
  await change({ standby: true });
  await namespace.settled('pair');
  await roles();
  await traffic.flowing();

  await (await clients.admin('pair', sleeper)).receives(...queued);
  await eventually(async () => {
    expect(
      (await namespace.list('ConfigMap')).filter(({ metadata }) => metadata.name.startsWith('pair-')),
    ).toHaveLength(1);
  });
});
