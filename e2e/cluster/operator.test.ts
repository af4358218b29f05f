import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { metricsIn } from '../kubernetes/alerts.js';
import { tempDir } from '../support/owner.js';
import { startCollector } from '../tracing/collector.js';
import { clientsIn, expectEcho } from './support/clients.js';
import {
  api,
  CHART,
  environment,
  installOperator,
  kubectl,
  OTHER_IMAGE,
  uninstallOperator,
} from './support/cluster.js';
import { eventually } from './support/eventually.js';
import { broker, resource, restrictedNamespace, secret } from './support/namespace.js';
import { inOperatorNamespace, leader, operatorMetrics, scaleOperator, WRITES } from './support/operator.js';

const namespace = restrictedNamespace('operator');
const unwatched = restrictedNamespace('unwatched');
const clients = clientsIn(namespace);
// What the API server stores in other words must not look like drift.
const spec = { storage: {}, service: { type: 'LoadBalancer' }, resources: { requests: { cpu: '0.05' } } };
const PASSES = /reconciles_total\{controller="broker"/;

afterAll(() => installOperator());

async function versions() {
  const kinds = [
    'Service',
    'StatefulSet',
    'ConfigMap',
    'Secret',
    'Pod',
    'MercurioUser',
    'PersistentVolumeClaim',
  ];
  const objects = (await Promise.all(kinds.map((kind) => namespace.list(kind)))).flat();
  return objects.map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
}

/** A change that means nothing still brings a pass. */
async function reconcile(times: number) {
  const target = (await operatorMetrics())(PASSES) + times;
  await eventually(async () => {
    for (let poke = 0; poke < 10; poke++) {
      await namespace.patch('MercurioBroker', 'one', {
        metadata: { annotations: { poke: String(Math.random()) } },
      });
    }
    expect((await operatorMetrics())(PASSES)).toBeGreaterThanOrEqual(target);
  });
}

test('in namespaced mode it serves its namespaces and no others', async () => {
  await installOperator({ namespaces: [namespace.name], replicas: 2 });
  await eventually(async () =>
    expect(await inOperatorNamespace('logs', await leader())).toContain(namespace.name),
  );

  await unwatched.apply(broker('ignored'));
  await namespace.apply(
    secret('chosen', { password: 'chosen' }),
    resource('MercurioUser', 'chosen', { brokerRef: { name: 'one' }, passwordSecretRef: { name: 'chosen' } }),
    broker('one', { ...spec, service: {} }),
    broker('two'),
  );

  await Promise.all([
    namespace.settled('one'),
    namespace.settled('two'),
    namespace.loaded('MercurioUser', 'chosen'),
  ]);
  expect((await unwatched.get('MercurioBroker', 'ignored')).status).toBeUndefined();
  await unwatched.delete('MercurioBroker', 'ignored');
  const metric = await operatorMetrics();
  for (const name of metricsIn('mercurio-operator'))
    expect(metric(new RegExp(`^${name}\\b`)), name).toBeGreaterThan(0);
});

test("100 passes and a change of leader write nothing, and another controller's fields survive", async () => {
  // A class can be set only together with the type, which is when a cloud's webhook would add it.
  const theirs = {
    metadata: { annotations: { 'cloud.example.com/id': '7' } },
    spec: { type: 'LoadBalancer', loadBalancerClass: 'example.com/balancer' },
  };
  await namespace.apply(broker('one', spec, { annotations: { 'mercurio.dev/paused': 'true' } }));
  await namespace.reaches('MercurioBroker', 'one', { Progressing: 'Paused' });
  await namespace.kubectl('patch', 'service/one', '--field-manager=cloud', '--patch', JSON.stringify(theirs));
  await namespace.apply(broker('one', spec));
  await api.call('PATCH', `${namespace.path('Service', 'one')}/status`, {
    body: { status: { loadBalancer: { ingress: [{ hostname: 'one.example.com' }] } } },
    contentType: 'application/merge-patch+json',
  });
  await eventually(async () =>
    expect((await namespace.settled('one')).endpoints[0].externalUrl).toBe('mqtt://one.example.com:1883'),
  );
  await reconcile(3);
  const [before, service, writes] = [
    await versions(),
    await namespace.get('Service', 'one'),
    (await operatorMetrics())(WRITES),
  ];

  await reconcile(100);
  expect((await operatorMetrics())(WRITES)).toBe(writes);
  const first = await leader();
  await inOperatorNamespace('delete', 'pod', first);
  expect(await leader()).not.toBe(first);
  await reconcile(10);

  expect(await versions()).toEqual(before);
  await namespace.apply(
    broker('one', { ...spec, service: { type: 'LoadBalancer', annotations: { ours: 'new' } } }),
  );
  await namespace.settled('one');
  expect(await namespace.get('Service', 'one')).toMatchObject({
    metadata: { annotations: { ...theirs.metadata.annotations, ours: 'new' } },
    spec: { ...theirs.spec, ports: [{ nodePort: service.spec.ports[0].nodePort }] },
  });
});

test('what others change or delete of its own fields is put back', async () => {
  await namespace.patch('Service', 'two', { spec: { selector: { 'mercurio.dev/role': 'other' } } });
  await namespace.delete('Service', 'two-management');

  await eventually(async () => {
    expect((await namespace.get('Service', 'two')).spec.selector['mercurio.dev/role']).toBe('active');
    expect(await namespace.get('Service', 'two-management')).toBeDefined();
  });
});

test('a chart upgrade brings a new field, and moves the brokers to its image one at a time', async () => {
  await scaleOperator(0);
  const older = tempDir();
  cpSync(CHART, older, { recursive: true });
  const crd = `${older}/templates/crds/mercuriousers.yaml`;
  writeFileSync(crd, readFileSync(crd, 'utf8').replace(/^( +)clientId:\n(\1 .*\n)+/m, ''));
  const pinned = resource('MercurioUser', 'pinned', { brokerRef: { name: 'two' }, clientId: 'only-me' });
  await installOperator({ replicas: 0 }, older);
  await eventually(() =>
    expect(
      api.call('POST', `${namespace.path('MercurioUser')}?dryRun=All&fieldValidation=Strict`, {
        body: pinned,
      }),
    ).rejects.toThrow('clientId'),
  );

  await installOperator({ image: OTHER_IMAGE });

  const moved = new Set<string>();
  await eventually(async () => {
    const pods = await namespace.list('Pod');
    const isOnTheWay = (name: string) => {
      const pod = pods.find(({ metadata }) => metadata.name === `${name}-0`);
      if (pod?.spec.containers[0].image === OTHER_IMAGE && pod.status.containerStatuses?.[0].ready)
        moved.add(name);
      return (
        !moved.has(name) &&
        (!pod || pod.metadata.deletionTimestamp || pod.spec.containers[0].image === OTHER_IMAGE)
      );
    };
    expect.soft(['one', 'two'].filter(isOnTheWay).length).toBeLessThan(2);
    expect(moved.size).toBe(2);
  });
  await namespace.apply(pinned);
  await namespace.loaded('MercurioUser', 'pinned');
  await expect(clients.connectAs('pinned-credentials', 'two')).rejects.toThrow('Not authorized');
  await clients.connectAs('pinned-credentials', 'two', { clientId: 'only-me' });
});

test('the CRDs can be applied client-side, and brokers and their data survive an uninstall', async () => {
  await kubectl('apply', '--dry-run=server', '--filename=crds');
  await namespace.settled('one');
  const admin = await clients.admin('one');

  await uninstallOperator();

  await expectEcho(admin, 'still/here');
  await expectEcho(await clients.admin('one'), 'newcomer');
  expect((await namespace.get('MercurioBroker', 'one')).metadata.deletionTimestamp).toBeUndefined();
  expect((await namespace.get('PersistentVolumeClaim', 'one-data')).status.phase).toBe('Bound');
});

test('the command also runs outside the cluster, traces its passes when asked to, and frees the lease', async ({
  onTestFinished,
}) => {
  const collector = await startCollector();
  const flags = [
    '--broker-image',
    OTHER_IMAGE,
    '--namespaces',
    namespace.name,
    '--lease-namespace',
    namespace.name,
    '--port',
    '0',
  ];
  const env = { ...environment, ...collector.env };
  const child = spawn('node', ['dist/operator/src/cli/mercurio-operator.js', ...flags], {
    env,
    stdio: 'ignore',
  });
  onTestFinished(() => void [child.kill('SIGKILL'), collector.close()]);

  const span = await collector.span(
    'reconcile',
    ({ attributes }) => attributes['mercurio.key'] === `${namespace.name}/one`,
  );
  child.kill('SIGTERM');

  expect(span.service).toBe('mercurio-operator');
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect((await namespace.get('Lease', 'mercurio-operator')).spec.holderIdentity).toBe('');
});
