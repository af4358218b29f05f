import fc from 'fast-check';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { broker, topology } from '../../test/fixtures.js';
import { bridgeFiles } from './bridge-files.js';
import { linkItem } from './definitions.js';
import { covers, listenerOf, loginOf, refusalOf } from './links.js';
import { bridgesOf, wire } from './topology.js';

const KEY = Buffer.from('key');

function link(targetSpec: object = {}, bridge: object = {}, namespace = 'iot') {
  const topics = [
    { pattern: 'up/#', remotePrefix: 'edge/' },
    { pattern: 'down', direction: 'in' },
  ];
  const source = broker(
    { bridges: [{ name: 'hub', brokerRef: { name: 'hub' }, topics, ...bridge }] },
    'edge',
    { namespace },
  );
  return { source, bridge: source.spec.bridges[0], target: broker(targetSpec, 'hub') };
}

describe('a link', () => {
  test('has a login of its own, limited to what it carries', () => {
    const { user, groups } = linkItem(link(), KEY);

    expect(user).toMatchObject({ name: '$bridge/mercurio.iot.edge.hub', client_id: 'mercurio.iot.edge.hub' });
    expect(groups[0]?.rules).toMatchObject([
      { pattern: 'edge/up/#', read: false, write: true },
      { pattern: 'down', read: true, write: false },
    ]);
    expect(loginOf({ ...link(), target: broker({}, 'other') }, KEY).password).not.toBe(
      loginOf(link(), KEY).password,
    );
  });

  test.each([
    [[], {}, 'NotAccepted'],
    [[{ namespace: 'far' }], {}, undefined],
    [[{ namespace: 'elsewhere' }], {}, 'NotAccepted'],
    [[{ namespace: 'far', name: 'another' }], {}, 'NotAccepted'],
    [[{ namespace: 'far', topics: ['edge/#'] }], {}, 'NotAccepted'],
    [[{ namespace: 'far', topics: ['edge/#', '+'] }], {}, undefined],
    [[{ namespace: 'far' }], { topics: [{ pattern: '$CONTROL/#' }] }, 'NotAccepted'],
    [[{ namespace: 'far' }], { brokerRef: { name: 'hub', vhost: 'private' } }, 'NotAccepted'],
  ])(
    'from another namespace, with consent %j and %j, gets the refusal %s',
    (acceptBridgesFrom, bridge, reason) => {
      expect(refusalOf(link({ acceptBridgesFrom, vhosts: ['private'] }, bridge, 'far'))?.reason).toBe(reason);
    },
  );

  test('takes TLS before plain MQTT, and no listener that it could not log in to', () => {
    const tls = { secretName: 'cert' };
    const listeners = [
      { name: 'ws', port: 1, protocol: 'websocket' },
      { name: 'mutual', port: 2, tls: { ...tls, clientCASecretRef: { name: 'ca' } } },
      { name: 'plain', port: 3 },
      { name: 'tls', port: 4, tls },
    ];

    expect(listenerOf(link({ listeners })).name).toBe('tls');
    expect(listenerOf(link({ listeners }, { brokerRef: { name: 'hub', listener: 'plain' } })).name).toBe(
      'plain',
    );
    expect(() => listenerOf(link({ listeners: listeners.slice(0, 2) }))).toThrow('no listener');
  });
});

test('a filter that covers another matches every topic that the other does', () => {
  const matches = (filter: string, topic: string) =>
    !(/^[+#]/.test(filter) && topic.startsWith('$')) &&
    new RegExp(
      `^${filter.replaceAll('$', '\\$').replaceAll('+', '[^/]*').replace('/#', '(/.*)?').replace('#', '.*')}$`,
    ).test(topic);
  const words = ['a', '$b', 'c'];
  const topics = words.flatMap((one) => [
    one,
    ...words.flatMap((two) => [`${one}/${two}`, `${one}/${two}/c`]),
  ]);
  const filter = fc
    .tuple(fc.array(fc.constantFrom('a', '$b', '+'), { maxLength: 2 }), fc.boolean())
    .map(([levels, isOpen]) => [...levels, ...(isOpen || levels.length === 0 ? ['#'] : [])].join('/'));

  const property = fc.property(filter, filter, (outer, inner) => {
    const escapes = topics.some((topic) => matches(inner, topic) && !matches(outer, topic));
    expect(covers(outer, inner) && escapes).toBe(false);
    expect(covers(inner, inner)).toBe(true);
  });
  fc.assert(property, { seed: 6, numRuns: 500 });
});

test("a bridge's TOML holds no secret, and what the broker would refuse is a problem", () => {
  const { source, bridge } = link({}, { maxQueuedMessages: 5 });
  const remote = { addresses: ['far:8883'], password: 'hidden\n', tls: { ca: 'PEM' } };

  const { 'hub_bridge.toml': toml, ...others } = bridgeFiles(source, bridge, remote);

  expect(others).toEqual({ hub_password: 'hidden\n', 'hub_ca.crt': 'PEM' });
  expect(parse(toml).bridges).toMatchObject([
    { password_file: '/etc/mercurio/bridges/hub_password', max_queued_messages: 5 },
  ]);
  expect(toml).not.toContain('hidden');
  expect(() => bridgeFiles(source, bridge, { addresses: ['mqtt://far'] })).toThrow('addresses');
  expect(() => bridgeFiles(source, bridge, { ...remote, password: 'two\nlines' })).toThrow('one line');
});

describe('topologies', () => {
  const NAMES = ['a', 'b', 'c', 'd', 'e'];
  const brokers = NAMES.map((name) => broker({}, name, { labels: { name } }));
  const among = (values: string[]) => ({ matchExpressions: [{ key: 'name', operator: 'In', values }] });

  /** Follows one message as brokers would: never back over its own bridge, and on only where `relay` allows. */
  function copiesOf(origin: string, wirings) {
    const bridges = brokers.flatMap((each) =>
      bridgesOf(each, wirings).map((bridge) => ({ from: each.metadata.name, bridge })),
    );
    const copies: string[] = [];
    const arrive = (at: string, over?: object) => {
      if (copies.push(at) > 50) return;
      for (const { from, bridge } of bridges.filter((each) => each.bridge !== over)) {
        const [{ direction }] = bridge.topics;
        if (from === at && direction !== 'in' && (bridge.relay || !over))
          arrive(bridge.brokerRef.name, bridge);
        if (bridge.brokerRef.name === at && direction !== 'out') arrive(from, bridge);
      }
    };
    arrive(origin);
    return copies;
  }

  test('however they are combined, each member of one gets a message of another member, and no broker gets two', () => {
    const shape = fc.tuple(
      fc.subarray(NAMES, { minLength: 1 }),
      fc.option(fc.constantFrom(...NAMES), { nil: undefined, freq: 2 }),
    );
    const property = fc.property(fc.array(shape, { minLength: 1, maxLength: 4 }), (shapes) => {
      const topologies = shapes.map(([names, hub], index) =>
        topology(`t${index}`, { selector: among(names), ...(hub && { mode: 'HubAndSpoke', hub }) }),
      );
      const wirings = wire(topologies, brokers);
      expect(wirings[0]?.problem).toBeUndefined();
      for (const origin of NAMES) {
        const copies = copiesOf(origin, wirings);
        const fellows = wirings.flatMap(({ members }) => (members.includes(origin) ? members : []));
        expect(new Set(copies).size).toBe(copies.length);
        expect(copies).toEqual(expect.arrayContaining(fellows));
      }
    });
    fc.assert(property, { seed: 6, numRuns: 150 });
  });

  test.each([
    [{ matchLabels: { name: 'b' } }, ['b']],
    [{ matchExpressions: [{ key: 'name', operator: 'NotIn', values: ['a', 'b', 'c'] }] }, ['d', 'e']],
    [{ matchExpressions: [{ key: 'constructor', operator: 'Exists' }] }, []],
    [{ matchExpressions: [{ key: 'other', operator: 'DoesNotExist' }] }, NAMES],
  ])('%j selects %j', (selector, members) => {
    expect(wire([topology('t', { selector })], brokers)[0]?.members).toEqual(members);
  });
});
