import { describe, expect, test } from 'vitest';
import { Authority } from '../support/certificates.js';
import { clientsIn } from './support/clients.js';
import { eventually } from './support/eventually.js';
import { broker, resource, restrictedNamespace, secret } from './support/namespace.js';

const namespace = restrictedNamespace('bridges');
const clients = clientsIn(namespace);

const linked = (name: string, links: string) =>
  eventually(async () => {
    expect(await namespace.reaches('MercurioTopology', name, { Ready: 'Connected' })).toMatchObject({
      links,
    });
  });

/** Each broker publishes twice; a second copy of a first message would come before some second one. */
async function expectOneCopyEach(names: string[], root: string) {
  const sites = await Promise.all(names.map((name) => clients.admin(name)));
  for (const site of sites) await site.subscribe(`${root}/#`);
  const expected: string[] = [];
  for (const round of [1, 2]) {
    for (const [index, site] of sites.entries()) {
      expected.push(`${round} from ${names[index]}`);
      await site.publish(`${root}/x`, expected.at(-1) as string);
      for (const each of sites) await each.receives(...expected);
    }
  }
}

describe('topologies', () => {
  const SITES = ['north', 'south', 'west'];
  const label = (name: string, network: string | null) =>
    namespace.patch('MercurioBroker', name, { metadata: { labels: { network } } });

  test('topology.yaml gives each of three brokers one copy of a message', async () => {
    await namespace.kubectl('apply', '-f', 'examples/kubernetes/topology.yaml');
    await linked('sites', '6/6');

    await expectOneCopyEach(SITES, 'shared/mesh');
  });

  test('a mesh follows its brokers as they go and come, with no restart', async () => {
    const pods = () => Promise.all(SITES.map((name) => namespace.uid('Pod', `${name}-0`)));
    const before = await pods();

    await label('west', null);
    await linked('sites', '2/2');
    expect((await namespace.settled('north')).bridges).toEqual([{ name: 'sites.south', state: 'Connected' }]);
    await eventually(async () => {
      expect((await namespace.secretData('north-access-0'))['definitions.json']).not.toContain('west');
    });
    await label('west', 'sites');
    await linked('sites', '6/6');

    await expectOneCopyEach(SITES, 'shared/again');
    expect(await pods()).toEqual(before);
  });

  test('hub and spoke carries other topics beside it, but is refused for the same ones', async () => {
    const star = (pattern: string) =>
      resource('MercurioTopology', 'star', {
        mode: 'HubAndSpoke',
        hub: 'north',
        selector: {},
        topics: [{ pattern }],
      });
    await namespace.apply(star('shared/too'));
    await namespace.reaches('MercurioTopology', 'star', { Ready: 'Overlap' });

    await namespace.apply(star('star/#'));
    await linked('star', '2/2');

    await expectOneCopyEach(SITES, 'star');
    await namespace.kubectl('delete', 'mercurio', '--all');
  });
});

describe('a bridge to another namespace', () => {
  const center = restrictedNamespace('center');
  const authority = new Authority();
  const { cert, key } = authority.issue('hub', { extensions: ['subjectAltName=DNS:mqtt.example.com'] });
  const atHub = {
    namespace: center,
    port: 8883,
    tls: { ca: authority.cert, servername: 'mqtt.example.com' },
  };
  const hub = (spec: object = {}) =>
    broker('hub', { listeners: [{ name: 'mqtts', port: 8883, tls: { secretName: 'hub-tls' } }], ...spec });
  const up = {
    name: 'up',
    brokerRef: { name: 'hub', namespace: center.name },
    topics: [{ pattern: '#', localPrefix: 'up/', remotePrefix: 'edge/' }],
  };
  const bridges = async () => (await namespace.get('MercurioBroker', 'edge')).status.bridges;
  const connected = (...names: string[]) =>
    eventually(async () =>
      expect(await bridges()).toEqual(names.map((name) => ({ name, state: 'Connected' }))),
    );

  test("needs the target's consent, and then gets its address, its CA and a login for its topics alone", async () => {
    const everyone = {
      brokerRef: { name: 'hub' },
      members: ['*'],
      rules: [{ pattern: '#', read: true, write: true }],
    };
    await center.apply(
      secret('hub-tls', { 'tls.crt': cert, 'tls.key': key, 'ca.crt': authority.cert }),
      hub(),
      resource('MercurioPermissionGroup', 'everyone', everyone),
    );
    await namespace.apply(broker('edge', { bridges: [up] }));
    expect(await namespace.degraded('edge', 'NotAccepted')).toContain('acceptBridgesFrom');

    await center.apply(hub({ acceptBridgesFrom: [{ namespace: namespace.name, topics: ['edge/#'] }] }));
    await connected('up');
    await namespace.settled('edge');

    const listener = await clients.admin('hub', atHub);
    await listener.subscribe('edge/#');
    await (await clients.admin('edge')).publish('up/x', 'reading');
    await listener.receives('reading');
    const clientId = `mercurio.${namespace.name}.edge.up`;
    const explain = (topic: string) =>
      center
        .kubectl(
          'exec',
          'hub-0',
          '--',
          'mercurioctl',
          'explain',
          '--json',
          '--user',
          `$bridge/${clientId}`,
          'write',
          topic,
        )
        .catch(({ stdout }) => stdout);
    expect(JSON.parse(await explain('edge/x'))).toMatchObject({ allowed: true });
    expect(JSON.parse(await explain('other/x'))).toMatchObject({ allowed: false });
  });

  test('one to an outside address takes its login from Secrets, and keeps running when they go', async () => {
    const { username, password } = await center.secretData('hub-admin');
    const down = {
      name: 'down',
      addresses: [`hub.${center.name}:8883`],
      username,
      passwordSecretRef: { name: 'remote' },
      tls: { caSecretRef: { name: 'remote' }, serverName: 'mqtt.example.com' },
      topics: [{ pattern: 'down/#', direction: 'in' }],
    };
    await namespace.apply(
      secret('remote', { password: 'wrong', 'ca.crt': authority.cert }),
      broker('edge', { bridges: [up, down] }),
    );
    await eventually(async () => expect((await bridges())[1].message).toMatch(/password/i));

    await namespace.apply(secret('remote', { password, 'ca.crt': authority.cert }));
    await connected('up', 'down');
    await namespace.delete('Secret', 'remote');
    expect(await namespace.degraded('edge', 'SecretNotFound')).toBe('bridge down: there is no Secret remote');

    const device = await clients.admin('edge');
    await device.subscribe('down/#');
    await (await clients.admin('hub', atHub)).publish('down/x', 'command');
    await device.receives('command');
  });

  test('ends when the consent is withdrawn', async () => {
    await center.apply(hub());

    await eventually(async () => {
      expect((await namespace.health('edge-0')).bridges).toContainEqual(
        expect.objectContaining({ name: 'up', connected: false }),
      );
    });
  });
});
