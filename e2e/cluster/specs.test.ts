import { describe, expect, test } from 'vitest';
import { passwordFile } from '../access/support.js';
import { scriptedPlugin } from '../plugins/components.js';
import { Authority } from '../support/certificates.js';
import { clientsIn, expectEcho } from './support/clients.js';
import { api } from './support/cluster.js';
import { eventually } from './support/eventually.js';
import { broker, resource, restrictedNamespace, secret } from './support/namespace.js';

const namespace = restrictedNamespace('specs');
const clients = clientsIn(namespace);

describe('the API server', () => {
  const tryOut = (body) => api.call('POST', `${namespace.path(body.kind)}?dryRun=All`, { body });
  const mqtt = { name: 'mqtt', port: 1883 };
  const postgres = { backend: 'postgres', postgres: { urlSecretRef: { name: 'x' } } };
  const pod = (spec: object) => ({ podTemplate: { spec } });
  const container = (fields: object) => pod({ containers: [{ name: 'broker', ...fields }] });
  const topics = [{ pattern: '#' }];
  const NO_OVERRIDE = 'an override may not set this';

  test.for([
    [{ standby: true }, 'standby needs the storage backend postgres'],
    [{ storage: { backend: 'postgres' } }, 'go together'],
    [{ storage: { backend: 'memory', volume: { size: '5Gi' } } }, 'only the backend sqlite has a volume'],
    [
      { standby: true, storage: postgres, auth: { dynamicSecuritySecretRef: { name: 'x' } } },
      'dynamic security',
    ],
    [{ anonymous: {} }, 'anonymous needs rules'],
    [{ listeners: [mqtt, { ...mqtt, name: 'twin' }] }, 'two listeners have one port'],
    [{ listeners: [{ ...mqtt, port: 9090 }] }, "the broker's own ports"],
    [{ listeners: [{ ...mqtt, proxyProtocol: true }] }, 'proxyFrom'],
    [{ listeners: [{ ...mqtt, nodePort: 30_000 }] }, 'nodePort needs'],
    [{ listeners: [{ ...mqtt, tls: { secretName: 'x', identityAsUsername: true } }] }, 'clientCASecretRef'],
    [{ auth: { jwt: { algorithms: ['HS256'] } } }, 'exactly one of'],
    [{ bridges: [{ name: 'b', topics }] }, 'exactly one of brokerRef, addresses'],
    [{ bridges: [{ name: 'b', topics, brokerRef: { name: 'x' }, username: 'x' }] }, 'the operator supplies'],
    [{ config: { server: { max_qos: 3 } } }, 'max_qos'],
    [pod({ serviceAccountName: 'other' }), NO_OVERRIDE],
    [pod({ hostNetwork: true }), NO_OVERRIDE],
    [pod({ hostPID: true }), NO_OVERRIDE],
    [pod({ volumes: [{ name: 'v', hostPath: { path: '/' } }] }), NO_OVERRIDE],
    [pod({ securityContext: { runAsUser: 0 } }), 'runAsUser'],
    [container({ securityContext: { privileged: true } }), NO_OVERRIDE],
    [container({ securityContext: { capabilities: { add: ['NET_ADMIN'] } } }), NO_OVERRIDE],
    [container({ ports: [{ containerPort: 1, hostPort: 1 }] }), NO_OVERRIDE],
  ] as const)('refuses the broker %j', ([spec, message]) =>
    expect(tryOut(broker('b', spec))).rejects.toThrow(message),
  );

  test.for([
    ['MercurioUser', { brokerRef: { name: 'b' }, username: '*' }, 'reserved'],
    ['MercurioPermissionGroup', { brokerRef: { name: 'b' }, rules: topics }, 'grants nothing'],
    ['MercurioTopology', { mode: 'HubAndSpoke', selector: {}, topics }, 'hub go together'],
  ] as const)('refuses the %s %j', ([kind, spec, message]) =>
    expect(tryOut(resource(kind, 'x', spec))).rejects.toThrow(message),
  );

  test('drops what the override does not know, and explains each field', async () => {
    const { spec } = await tryOut(broker('b', pod({ nodeName: 'n', securityContext: { sysctls: [] } })));

    expect(spec.podTemplate).toEqual({ spec: { securityContext: {} } });
    expect(await namespace.kubectl('explain', 'mercuriobroker.spec.config.server.max_qos')).toContain(
      'Highest QoS',
    );
  });
});

test('an object that belongs to something else is left alone, and the broker waits for the name', async () => {
  const theirs = {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name: 'gitops' },
    spec: { ports: [{ port: 80 }] },
  };
  await namespace.apply(theirs, secret('first', { passwd: passwordFile('ann') }));
  const before = await namespace.get('Service', 'gitops');

  await namespace.apply(broker('gitops', { auth: { passwordFileSecretRef: { name: 'first' } } }));

  expect(await namespace.degraded('gitops', 'Conflict')).toBe(
    'Service gitops exists and belongs to something else',
  );
  expect(await namespace.get('Service', 'gitops')).toEqual(before);
  await namespace.delete('Service', 'gitops');
  await namespace.settled('gitops');
});

describe('a broker of one pod', () => {
  const auth = { passwordFileSecretRef: { name: 'second' } };
  const login = (username: string) => clients.connect('gitops', { username, password: `${username}-secret` });
  const maxQos = async () => (await login('bob')).client.connackPacket?.properties?.maximumQoS;

  test('takes a new Secret and new config together, and loses an option that is removed', async () => {
    const changed = broker('gitops', { auth, config: { server: { max_qos: 1 } } });
    await namespace.apply(secret('second', { passwd: passwordFile('bob') }), changed);
    await namespace.settled('gitops');
    expect(await maxQos()).toBe(1);
    await expect(login('ann')).rejects.toThrow('Bad User Name or Password');
    const { metadata } = await namespace.get('MercurioBroker', 'gitops');

    await namespace.apply(changed);
    await namespace.apply(broker('gitops', { auth }));
    const { observedGeneration } = await namespace.settled('gitops');

    expect(await maxQos()).toBeUndefined();
    expect(observedGeneration).toBe(metadata.generation + 1);
  });

  test('goes on serving through an invalid config, a bad file, a wrong image and a pause', async () => {
    const connected = await clients.admin('gitops');
    const apply = (spec: object, metadata = {}) =>
      namespace.apply(broker('gitops', { auth, ...spec }, metadata));

    await apply({ config: { server: { publish_rate_burst: 5 } } });
    expect(await namespace.degraded('gitops', 'InvalidSpec')).toContain(
      'server.publish_rate_burst: needs max_publish_rate',
    );
    await apply({ resources: { limits: { memory: 'plenty' } } });
    expect(await namespace.degraded('gitops', 'Refused')).toContain('StatefulSet');
    await namespace.apply(secret('garbled', { passwd: 'no colon here' }));
    await apply({ auth: { passwordFileSecretRef: { name: 'garbled' } } });
    await eventually(async () =>
      expect(await namespace.degraded('gitops', 'Crashing')).toContain('garbled/passwd: line 1'),
    );
    const listeners = [{ name: 'moved', port: 1884 }];
    await apply({ image: 'mercurio:no-such-tag', imagePullPolicy: 'Never', listeners });
    await namespace.degraded('gitops', 'ImageUnavailable');
    await login('bob');
    await apply({});
    await namespace.settled('gitops');
    await apply({ config: { server: { max_qos: 1 } } }, { annotations: { 'mercurio.dev/paused': 'true' } });
    await namespace.reaches('MercurioBroker', 'gitops', { Ready: 'Serving', Progressing: 'Paused' });

    await expectEcho(connected, 'still/here');
    const warnings = (await namespace.list('Event')).filter(
      ({ source, type }) => source.component === 'mercurio-operator' && type === 'Warning',
    );
    expect(warnings.map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['InvalidSpec', 'ImageUnavailable']),
    );
    await namespace.delete('MercurioBroker', 'gitops');
  });
});

test('listeners have their own logins: anonymous, mounted, by certificate with a CRL, and by ACL file', async () => {
  const authority = new Authority();
  const [server, device, stolen] = ['localhost', 'device', 'stolen'].map((name) => authority.issue(name));
  const files = { name: 'files' };
  const tls = {
    secretName: 'files',
    clientCASecretRef: files,
    crlSecretRef: files,
    identityAsUsername: true,
  };
  const rules = [{ pattern: 'public/#', read: true, write: true }];
  await namespace.apply(
    secret('files', {
      ...{
        'tls.crt': server.cert,
        'tls.key': server.key,
        'ca.crt': authority.cert,
        'ca.crl': authority.crl([stolen]),
      },
      ...{ passwd: passwordFile('ann'), acl: 'user ann\ntopic ann/#\n' },
    }),
    resource('MercurioPermissionGroup', 'certified', {
      brokerRef: { name: 'doors' },
      members: ['device'],
      rules,
    }),
    broker('doors', {
      anonymous: { rules, listeners: ['open'] },
      listeners: [
        { name: 'mqtt', port: 1883 },
        { name: 'open', port: 1884 },
        { name: 'tenant', port: 1885, mountPoint: 'tenant/' },
        { name: 'legacy', port: 1886, auth: { passwordFileSecretRef: files, aclFileSecretRef: files } },
        { name: 'mutual', port: 8883, tls },
      ],
    }),
  );
  await namespace.settled('doors');
  await namespace.loaded('MercurioPermissionGroup', 'certified');
  const byCertificate = (own: object) =>
    clients.connect('doors', { port: 8883, tls: { ca: authority.cert, ...own } });

  const anonymous = await clients.connect('doors', { port: 1884 });
  await expectEcho(anonymous, 'public/a');
  await expect(anonymous.publish('private', 'no')).rejects.toThrow('Not authorized');
  await expect(clients.connect('doors')).rejects.toThrow('Not authorized');
  await expectEcho(await byCertificate(device), 'public/b');
  await expect(byCertificate(stolen)).rejects.toThrow();
  await expectEcho(
    await clients.connect('doors', { port: 1886, username: 'ann', password: 'ann-secret' }),
    'ann/x',
  );
  const admin = await clients.admin('doors');
  await admin.subscribe('tenant/x');
  await (await clients.admin('doors', { port: 1885 })).publish('x', 'mounted');
  await admin.receives('mounted');
  await namespace.delete('MercurioBroker', 'doors');
});

test('a plugin loads from a ConfigMap and from a volume, and a changed one needs no restart', async () => {
  const wasm = async (name: string, options = {}) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name },
    binaryData: { 'plugin.wasm': (await scriptedPlugin(options)).toString('base64') },
  });
  const plugins = [
    { name: 'first', configMapRef: { name: 'first' }, config: { tag: '-1' }, instances: 1 },
    { name: 'second', volume: { name: 'wasm', path: 'plugin.wasm' }, config: { tag: '-2' }, instances: 1 },
  ];
  const podTemplate = { spec: { volumes: [{ name: 'wasm', configMap: { name: 'second' } }] } };
  await namespace.apply(await wasm('second'), broker('plugged', { plugins, podTemplate }));
  await namespace.degraded('plugged', 'ConfigMapNotFound');
  await namespace.apply(await wasm('first'));
  await namespace.settled('plugged');
  const admin = await clients.admin('plugged');
  await admin.subscribe('x');

  await admin.publish('x', 'tag');
  await eventually(() => expect(admin.payloads[0]).toMatch(/^tag-1/));
  await namespace.apply(await wasm('first', { hooks: 0 }));

  await eventually(async () => {
    await admin.publish('x', 'tag');
    expect(admin.payloads.at(-1)).toBe('tag-2');
  });
  await namespace.delete('MercurioBroker', 'plugged');
});

test('dynamic security starts from a Secret and keeps its changes on the volume; its storage cannot be swapped', async () => {
  const acls = ['publishClientSend', 'publishClientReceive', 'subscribePattern'].map((acltype) => ({
    acltype,
    topic: '$CONTROL/#',
    allow: true,
  }));
  const [, encoded_password] = passwordFile('root').trim().split(':');
  const state = {
    clients: [{ username: 'root', encoded_password, roles: [{ rolename: 'all' }] }],
    roles: [{ rolename: 'all', acls }],
  };
  const spec = { storage: {}, auth: { dynamicSecuritySecretRef: { name: 'seed' } } };
  await namespace.apply(
    secret('seed', { 'dynamic-security.json': JSON.stringify(state) }),
    broker('dynamic', spec),
  );
  await namespace.settled('dynamic');
  const root = await clients.connect('dynamic', { username: 'root', password: 'root-secret' });
  const added = { username: 'added', password: 'added-secret' };
  await root.publish(
    '$CONTROL/dynamic-security/v1',
    JSON.stringify({ commands: [{ command: 'createClient', ...added }] }),
  );
  await eventually(() => clients.connect('dynamic', added));
  const pod = await namespace.uid('Pod', 'dynamic-0');

  await namespace.kubectl('rollout', 'restart', 'statefulset/dynamic');

  await eventually(async () => expect(await namespace.uid('Pod', 'dynamic-0')).not.toBe(pod));
  await eventually(() => clients.connect('dynamic', { ...added, connectTimeout: 2000 }));
  await expect(namespace.apply(broker('dynamic'))).rejects.toThrow('the backend cannot change');
  await namespace.apply(broker('dynamic', { ...spec, storage: { volume: { size: '500Mi' } } }));
  expect(await namespace.degraded('dynamic', 'Refused')).toContain('PersistentVolumeClaim');
  await namespace.apply(broker('dynamic', spec));
  await namespace.settled('dynamic');
});
