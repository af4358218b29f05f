import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { broker, PAIR } from '../../test/fixtures.js';
import { isOurs } from './names.js';
import { desiredCheckPod } from './pod.js';
import { endpointsOf } from './services.js';
import { workloadOf } from './workload.js';

const DEFAULTS = { image: 'mercurio:1', imagePullSecrets: [], isIpv6: false };
const mqtt = { name: 'mqtt', port: 1883 };
const rules = [{ pattern: 'public/#', read: true }];

function build(spec: object = {}) {
  const workload = workloadOf(broker(spec), DEFAULTS);
  const objects = [workload.service, workload.claim ?? [], workload.objects].flat();
  const find = (kind: string) => objects.find((object) => object.kind === kind);
  return {
    ...workload,
    objects,
    find,
    config: (pod = 'mqtt-0') => parse(find('ConfigMap').data[`${pod}.toml`]),
  };
}

describe('an empty spec', () => {
  const { objects, template, find, config } = build();

  test('requires a login, and stores in SQLite on a claim that nothing owns', () => {
    expect(config()).toMatchObject({
      auth: { enabled: true, allow_anonymous: false, permission_groups: { enabled: true } },
      storage: { backend: 'sqlite', path: '/var/lib/mercurio/mercurio.db' },
      listeners: [{ host: '0.0.0.0', port: 1883 }],
    });
    expect(objects.filter(({ metadata }) => !metadata.ownerReferences).map(({ kind }) => kind)).toEqual([
      'PersistentVolumeClaim',
    ]);
  });

  test('has no token, no Role and no budget, and only MQTT on its Service', () => {
    expect([template.spec.automountServiceAccountToken, find('Role'), find('PodDisruptionBudget')]).toEqual([
      false,
      undefined,
      undefined,
    ]);
    expect(find('Service').spec).toEqual({
      type: 'ClusterIP',
      ports: [mqtt],
      selector: {
        'app.kubernetes.io/name': 'mercurio',
        'mercurio.dev/broker': 'mqtt',
        'mercurio.dev/role': 'active',
      },
    });
    expect(template.metadata.labels).toMatchObject(find('Service').spec.selector);
  });
});

test('a pair gets a file for each pod, a Role for just those, a budget and a spread, but no role label', () => {
  const { template, find, config, secretKeys } = build(PAIR);

  expect(config('mqtt-1')).toMatchObject({
    kubernetes: { pod: 'mqtt-1', peer: 'mqtt-0' },
    storage: { standby: true, owner: 'iot/mqtt', url_file: '/etc/mercurio/secrets/db-app/uri' },
  });
  expect(secretKeys).toEqual([{ name: 'db-app', key: 'uri' }]);
  expect(find('Role').rules).toMatchObject([
    { resourceNames: ['mqtt-0', 'mqtt-1'], verbs: ['get', 'patch'] },
  ]);
  expect(find('PodDisruptionBudget').spec.maxUnavailable).toBe(1);
  expect(find('StatefulSet').spec).toMatchObject({ replicas: 2, updateStrategy: { type: 'OnDelete' } });
  expect(template.spec.topologySpreadConstraints[0].topologyKey).toBe('kubernetes.io/hostname');
  expect(template.metadata.labels).not.toHaveProperty(['mercurio.dev/role']);
  expect(find('PersistentVolumeClaim')).toBeUndefined();
});

test.each([
  [{}, 0],
  [{ service: { type: 'LoadBalancer' } }, 0],
  [{ listeners: [mqtt, { name: 'proxied', port: 1884, proxyProtocol: true, proxyFrom: ['10.0.0.0/8'] }] }, 0],
  [{ listeners: [{ ...mqtt, proxyProtocol: true, proxyFrom: ['10.0.0.0/8'] }] }, undefined],
  [{ service: { type: 'LoadBalancer', externalTrafficPolicy: 'Local' } }, undefined],
  [{ config: { server: { login_failure_attempts: 3 } } }, 3],
])('with %j, login_failure_attempts is %s', (spec, attempts) => {
  expect(build(spec).config().server.login_failure_attempts).toBe(attempts);
});

test.each([
  [{ bridges: [{ name: 'b', addresses: ['far'], topics: [{ pattern: '#' }] }] }, true],
  [{ vhosts: ['more'], acceptBridgesFrom: [{ namespace: 'other' }] }, true],
  [{ service: { annotations: { a: 'b' } }, storage: { volume: { size: '9Gi' } } }, true],
  [{ config: { server: { max_qos: 1 } } }, false],
  [{ auth: { passwordFileSecretRef: { name: 'users' } } }, false],
])('%j leaves the pods alone: %s', (spec, isSame) => {
  expect(JSON.stringify(build(spec).template) === JSON.stringify(build().template)).toBe(isSame);
});

test('anonymous clients get only the listeners that are named', () => {
  const listeners = [mqtt, { name: 'open', port: 1884 }, { name: 'own', port: 1885, auth: {} }];

  const { auth, listeners: tables } = build({
    listeners,
    anonymous: { rules, listeners: ['open'] },
  }).config();

  expect(tables.map((table) => (table.auth ?? auth).allow_anonymous)).toEqual([false, true, false]);
});

test('a pod mounts only the keys that it needs, and may bind a low port', () => {
  const tls = { secretName: 'cert', clientCASecretRef: { name: 'authority' }, minVersion: '1.3' };

  const { template, config } = build({ listeners: [{ name: 'tls', port: 443, tls }] });

  expect(config().listeners[0].tls).toMatchObject({
    min_version: '1.3',
    ca_path: '/etc/mercurio/secrets/authority/ca.crt',
  });
  const { sources } = template.spec.volumes.find(({ name }) => name === 'secrets').projected;
  expect(sources.flatMap(({ secret }) => secret.items.map(({ path }) => path))).toEqual([
    'cert/tls.crt',
    'cert/tls.key',
    'authority/ca.crt',
  ]);
  expect(template.spec.securityContext.sysctls).toHaveLength(1);
});

test("a user's text stays text in the configuration", () => {
  const text = '"""\n[auth]\nallow_anonymous = true';

  const config = build({ config: { logging: { level: text } } }).config();

  expect([config.logging.level, config.auth.allow_anonymous]).toEqual([text, false]);
});

test.each([
  [{ config: { server: { publish_rate_burst: 1 } } }, 'server.publish_rate_burst: needs max_publish_rate'],
  [{ auth: { jwt: { secretRef: { name: 's' }, algorithms: ['RS256'] } } }, 'auth.jwt.algorithms'],
  [{ anonymous: {}, auth: {} }, 'spec.anonymous.rules is required'],
  [
    { anonymous: { rules }, auth: { aclFileSecretRef: { name: 'acl' } } },
    'spec.anonymous.rules has no effect',
  ],
  [{ plugins: [{ name: 'p', volume: { name: 'data', path: 'p.wasm' } }] }, 'volumes has no data'],
  [
    { podTemplate: { metadata: { labels: { 'mercurio.dev/role': 'active' } } } },
    'may not set mercurio.dev/role',
  ],
  [
    {
      podTemplate: {
        metadata: { annotations: { 'container.apparmor.security.beta.kubernetes.io/broker': 'unconfined' } },
      },
    },
    'may not set',
  ],
])('%j is a problem', (spec, message) => {
  expect(() => build(spec)).toThrow(message);
});

describe('an override', () => {
  const env = [{ name: 'OTEL_SERVICE_NAME', value: 'mqtt' }];
  const containers = [
    { name: 'sidecar', image: 'other' },
    { name: 'broker', env },
  ];
  const { template } = build({ podTemplate: { metadata: { labels: { team: 'a' } }, spec: { containers } } });

  test('is merged by name, and every container is restricted', () => {
    expect(template.spec.containers).toMatchObject([
      { name: 'broker', image: 'mercurio:1', env: [{ name: 'POD_NAME' }, ...env] },
      {
        name: 'sidecar',
        securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
      },
    ]);
    expect(template.metadata.labels.team).toBe('a');
  });

  test('reaches the check pod, which has no sidecar, no data and no place in a Service', () => {
    const { metadata, spec } = desiredCheckPod(broker(), template, 'node-1', 'subject');

    expect(spec.containers).toMatchObject([{ args: expect.arrayContaining(['--check']), env: [{}, ...env] }]);
    expect(spec.volumes.filter(({ persistentVolumeClaim }) => persistentVolumeClaim)).toEqual([]);
    expect(metadata.labels).toMatchObject({ team: 'a', 'app.kubernetes.io/name': 'mercurio-check' });
  });
});

test('an object is ours by its labels and its owner, also after a restore without owners', () => {
  const wanted = build().find('Service');
  const live = (changes: object) => ({ metadata: { ...wanted.metadata, ...changes } });
  const namesake = workloadOf(broker({}, 'mqtt-pods'), DEFAULTS).service;

  expect([live({}), live({ ownerReferences: undefined })].map((each) => isOurs(each, wanted))).toEqual([
    true,
    true,
  ]);
  expect(isOurs(live({ labels: {} }), wanted)).toBe(false);
  expect(isOurs(live({ ownerReferences: [{ kind: 'Other', name: 'mqtt', controller: true }] }), wanted)).toBe(
    false,
  );
  expect(
    isOurs(
      namesake,
      build().objects.find(({ metadata }) => metadata.name === 'mqtt-pods'),
    ),
  ).toBe(false);
});

test("endpoints name the scheme, and a load balancer's address", () => {
  const listeners = [{ name: 'wss', port: 443, protocol: 'websocket', tls: { secretName: 'cert' } }];

  expect(
    endpointsOf(broker({ listeners }), { status: { loadBalancer: { ingress: [{ ip: '2001:db8::1' }] } } }),
  ).toEqual([{ listener: 'wss', url: 'wss://mqtt.iot.svc:443', externalUrl: 'wss://[2001:db8::1]:443' }]);
});
