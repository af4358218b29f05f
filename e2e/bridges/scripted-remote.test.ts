import { describe, expect, test } from 'vitest';
import { freePort, sharedBroker, unique, until } from '../support/index.js';
import {
  bothWays,
  bridgeTo,
  clientOf,
  grantSubscription,
  numbers,
  payloadsBefore,
  publishMany,
  QOS1,
  RETAINED,
  reconfigure,
  retainedOn,
  startScriptedRemote,
  untilDrained,
  untilState,
} from './support.js';

const server = { max_packet_size: 10_000 };
const near = sharedBroker({ server });
const OUT = [{ pattern: '#', qos: 2 }];
const IN = [{ pattern: '#', direction: 'in', qos: 2, remote_prefix: 'far/' }];

async function setUp(topics: object[], options: object = {}, version: 4 | 5 = 5) {
  const root = unique();
  const remote = await startScriptedRemote(version);
  const prefixed = topics.map((topic) => ({ local_prefix: `${root}/`, ...topic }));
  const bridge = bridgeTo(remote.port, prefixed, {
    protocol_version: version === 5 ? 'mqttv5' : 'mqttv311',
    ...options,
  });
  await reconfigure(near, { server, bridges: [bridge] });
  const dropped = () => near.metric('bridge_messages_dropped_total', { bridge: bridge.name });
  return { root, remote, bridge, dropped, publisher: await clientOf(near) };
}

test('CONNECT carries the options, and the state is published on both brokers', async () => {
  const { remote, bridge } = await setUp([], {
    client_id: 'site',
    username: 'u',
    password: 'pä',
    keepalive: 7,
    clean_start: true,
    session_expiry: 99,
    notification_topic: 'sites/1',
    notifications_local_only: false,
  });
  const states = await clientOf(near, 'sites/1');

  const link = await remote.accept();

  expect(link.hello).toMatchObject({
    clientId: 'site',
    username: 'u',
    password: Buffer.from('pä'),
    keepalive: 7,
    clean: true,
    properties: { sessionExpiryInterval: 99, maximumPacketSize: 10_000 },
    will: { topic: 'sites/1', payload: Buffer.from('0'), retain: true },
  });
  expect(await link.receive()).toMatchObject({ topic: 'sites/1', payload: Buffer.from('1'), retain: true });
  await untilState(near, bridge, 1);
  link.drop();
  expect(await states.receivePayloads(3)).toEqual(['0', '1', '0']);
});

test('the defaults keep the session for a day, and the state local', async () => {
  const { remote, bridge } = await setUp([]);
  const clientId = `mercurio-bridge-${bridge.name}`;

  const link = await remote.accept();
  await untilState(near, bridge, 1);

  expect(link.hello).toMatchObject({
    clientId,
    keepalive: 60,
    clean: false,
    properties: { sessionExpiryInterval: 86_400 },
  });
  expect([link.hello.will, link.inbox]).toEqual([undefined, []]);
  expect(await retainedOn(near, '$SYS/broker/connection/#')).toEqual({
    [`$SYS/broker/connection/${clientId}/state`]: '1',
  });
  expect(await near.tryConnect({ clientId })).toMatchObject({ reasonCode: 0x87 });
  expect(link.closed).toBe(false);
});

test('with notifications off, no state is published', async () => {
  const { remote, bridge } = await setUp([], { notifications: false });
  await remote.accept();
  await untilState(near, bridge, 1);

  expect(await retainedOn(near, '$SYS/broker/connection/#')).toEqual({});
});

test('addresses are tried in turn, and a refusal is logged with its reason', async () => {
  const [refusing, good] = [await startScriptedRemote(), await startScriptedRemote()];
  const addresses = [await freePort(), refusing.port, good.port].map((port) => `127.0.0.1:${port}`);
  const { bridge } = await setUp([], { addresses });

  await refusing.accept({ reasonCode: 0x86 });
  await good.accept();

  await untilState(near, bridge, 1);
  await near.waitForLog(/cannot connect/);
  await near.waitForLog(/bad user name or password \(0x86\)/);
  expect(await near.metric('bridge_connect_failures_total', { bridge: bridge.name })).toBe(2);
});

test('on 3.1.1 the bridge bit comes first, and is left out for a broker that hangs up on it', async () => {
  const { remote, bridge } = await setUp([], {}, 4);

  const first = await remote.next();
  first.drop();
  const second = await remote.accept();

  expect([first.hello, second.hello].map((hello) => 'bridgeMode' in hello)).toEqual([true, false]);
  await untilState(near, bridge, 1);
});

test('a hang-up does not cost the bridge bit at a remote that is known to take it', async () => {
  const { remote } = await setUp([], {}, 4);
  (await remote.accept()).stream.end();

  (await remote.next()).drop();
  const plain = await remote.accept();

  expect(await plain.waitForClose()).toEqual([]);
  expect((await remote.next()).hello).toHaveProperty('bridgeMode', true);
});

test('on 3.1.1, a session_expiry of 0 is a clean session', async () => {
  const { remote } = await setUp([], { session_expiry: 0 }, 4);

  expect((await remote.next()).hello.clean).toBe(true);
});

test('a bridge that loses its session to another of its name says so', async () => {
  const { remote } = await setUp([]);

  (await remote.accept()).send({ cmd: 'disconnect', reasonCode: 0x8e });

  await near.waitForLog(/"level":"warn".*does another bridge use this client_id/);
});

test.each([
  { version: 5, options: {}, window: 1000 },
  { version: 4, options: {}, window: 20 },
  { version: 4, options: { max_inflight: 70 }, window: 70 },
] as const)(
  'level $version with $options keeps $window messages in flight',
  async ({ version, options, window }) => {
    const { root, remote, bridge, publisher } = await setUp(OUT, options, version);
    await publishMany(publisher, `${root}/t`, numbers(window + 10));

    const link = await remote.accept();

    await until(() => link.inbox.length >= window);
    expect(await near.metric('bridge_messages_sent_total', { bridge: bridge.name })).toBe(window);
  },
);

test("an entry's qos is the highest in both directions", async () => {
  const { root, remote, publisher } = await setUp([
    { pattern: 'low', direction: 'both' },
    { pattern: 'high', qos: 1 },
  ]);
  const link = await remote.accept();
  expect(await grantSubscription(link)).toMatchObject({ topic: 'low', qos: 0 });

  for (const topic of ['low', 'high']) await publisher.publish(`${root}/${topic}`, '', { qos: 2 });

  expect([await link.receive(), await link.receive()]).toMatchObject([{ qos: 0 }, { qos: 1 }]);
});

test.each([
  { sessionPresent: true, next: 'pubrel' },
  { sessionPresent: false, next: 'publish' },
] as const)(
  'a QoS 2 message that the remote had yet to release goes on with $next if its session is $sessionPresent',
  async ({ sessionPresent, next }) => {
    const { root, remote, bridge, publisher } = await setUp(OUT);
    await publisher.publish(`${root}/t`, 'held', { qos: 2 });
    const first = await remote.accept();
    const { messageId } = await first.next('publish');
    first.send({ cmd: 'pubrec', messageId });
    await first.next('pubrel');
    first.drop();

    const second = await remote.accept({ sessionPresent });

    if (next === 'publish') expect(await second.receivePayloads(1)).toEqual(['held']);
    else second.send({ cmd: 'pubcomp', messageId: (await second.next('pubrel')).messageId });
    await untilDrained(near, bridge);
  },
);

test('a bridge serves its own vhost alone', async () => {
  const remote = await startScriptedRemote();
  const root = unique();
  const bridge = bridgeTo(remote.port, bothWays(`${root}/#`), { vhost: 'other' });
  await reconfigure(near, { server, bridges: [bridge] });
  const [link, here] = [await remote.accept(), await clientOf(near, `${root}/#`)];
  await grantSubscription(link);

  await link.publish(`${root}/in`, 'theirs', QOS1);
  await here.publish(`${root}/out`, 'end', QOS1);

  expect(await payloadsBefore(here, 'end')).toEqual([]);
  expect(await near.metric('bridge_messages_sent_total', { bridge: bridge.name })).toBe(0);
  expect(await near.metric('bridge_messages_received_total', { bridge: bridge.name })).toBe(1);
});

describe('the limits in CONNACK', () => {
  test('Receive Maximum holds messages back, and each stays queued until it is acknowledged', async () => {
    const { root, remote, bridge, publisher } = await setUp(OUT);
    await publishMany(publisher, `${root}/t`, numbers(5));

    const first = await remote.accept({ properties: { receiveMaximum: 2 } });
    const sent = [await first.next('publish'), await first.next('publish')];
    expect(await near.metric('bridge_messages_sent_total', { bridge: bridge.name })).toBe(2);
    await first.acknowledge(sent[0]);
    await first.next('publish');
    first.drop();
    const second = await remote.accept({ sessionPresent: true });

    expect(await second.receive()).toMatchObject({
      payload: Buffer.from('1'),
      dup: true,
      messageId: sent[1].messageId,
    });
    expect(await second.receivePayloads(3)).toEqual(['2', '3', '4']);
    await untilDrained(near, bridge);
  });

  test.each([0, 1] as const)(
    'Maximum QoS %i, no retaining and Maximum Packet Size are obeyed',
    async (maximumQoS) => {
      const { root, remote, bridge, publisher, dropped } = await setUp(OUT);
      await publisher.publish(`${root}/t`, 'x'.repeat(200), QOS1);
      for (const payload of numbers(100))
        await publisher.publish(`${root}/t`, payload, { qos: 2, retain: true });

      const link = await remote.accept({
        properties: { maximumQoS, retainAvailable: false, maximumPacketSize: 100 },
      });

      for (const payload of numbers(100)) {
        expect(await link.receive()).toMatchObject({
          payload: Buffer.from(payload),
          qos: maximumQoS,
          retain: false,
        });
      }
      await untilDrained(near, bridge);
      expect(await dropped()).toBe(1);
    },
  );

  test('Server Keep Alive sets the pings, and a remote that stays silent is left', async () => {
    const { remote } = await setUp([]);

    const link = await remote.accept({ properties: { serverKeepAlive: 1 } });

    expect(await link.waitForClose()).toEqual(
      expect.arrayContaining([expect.objectContaining({ cmd: 'pingreq' })]),
    );
    await near.waitForLog(/bridge disconnected/);
    await remote.next();
  });

  test('a wildcard is not asked of a broker that has none', async () => {
    const { remote, bridge } = await setUp([...IN, { pattern: 'one', direction: 'in' }]);

    const link = await remote.accept({ properties: { wildcardSubscriptionAvailable: false } });

    expect(await grantSubscription(link)).toMatchObject({ topic: 'one', nl: true, rap: true });
    await untilState(near, bridge, 1);
    expect(await near.waitForLog('the remote broker refused a subscription')).toMatchObject({
      filter: 'far/#',
    });
  });
});

describe('a message that cannot cross', () => {
  test('is counted when the remote refuses it, and the rest follow', async () => {
    const { root, remote, publisher, dropped } = await setUp(OUT);
    await publishMany(publisher, `${root}/t`, ['bad', 'good']);
    const link = await remote.accept();

    link.send({ cmd: 'puback', messageId: (await link.next('publish')).messageId, reasonCode: 0x87 });

    expect(await link.receivePayloads(1)).toEqual(['good']);
    await until(async () => (await dropped()) === 1);
  });

  async function hangUpOnBad(remote: Awaited<ReturnType<typeof startScriptedRemote>>, times: number) {
    for (let attempt = 0; attempt < times; attempt++) {
      const link = await remote.accept({ sessionPresent: attempt > 0 });
      if (attempt >= 2) await link.next('pingreq').then(() => link.send({ cmd: 'pingresp' }));
      expect(String((await link.next('publish')).payload)).toBe('bad');
      link.drop();
    }
  }

  test('is dropped once the remote has hung up on it alone three times', async () => {
    const { root, remote, publisher, dropped } = await setUp(OUT, {}, 4);
    await publishMany(publisher, `${root}/t`, ['bad', 'good']);

    await hangUpOnBad(remote, 5);

    expect(await (await remote.accept({ sessionPresent: true })).receivePayloads(1)).toEqual(['good']);
    expect(await dropped()).toBe(1);
  });

  test('is kept when it was the link that failed', async () => {
    const { root, remote, publisher, dropped } = await setUp(OUT, {}, 4);
    await publisher.publish(`${root}/t`, 'bad', { qos: 2 });
    await publisher.publish(`${root}/t`, 'good', QOS1);

    await hangUpOnBad(remote, 4);
    const deaf = await remote.accept({ sessionPresent: true });
    await deaf.next('pingreq');
    deaf.drop();
    const link = await remote.accept({ sessionPresent: true });
    await link.next('pingreq').then(() => link.send({ cmd: 'pingresp' }));

    expect(await link.receivePayloads(2)).toEqual(['bad', 'good']);
    expect(await dropped()).toBe(0);
  });

  test('is acknowledged and counted when it comes from the remote, and the link stays up', async () => {
    const { root, remote, dropped } = await setUp(IN, {}, 4);
    const here = await clientOf(near, `${root}/#`);
    const link = await remote.accept();
    await grantSubscription(link);

    await link.publish('far/large', 'x'.repeat(20_000), QOS1);
    await link.publish('never/asked', 'stray', { qos: 2 });
    await link.publish(`far/${'deep/'.repeat(300)}`, 'deep', QOS1);
    await link.publish('far/fine', 'end', RETAINED);

    expect(await payloadsBefore(here, 'end')).toEqual([]);
    expect(await dropped()).toBe(3);
  });
});

test.each([
  { sessionPresent: true, expected: ['first'] },
  { sessionPresent: false, expected: ['first', 'second'] },
])(
  'an unreleased QoS 2 id is a repeat only while the remote keeps the session: $sessionPresent',
  async ({ sessionPresent, expected }) => {
    const { root, remote } = await setUp(IN);
    const here = await clientOf(near, `${root}/#`);
    const first = await remote.accept();
    await grantSubscription(first);
    first.send(first.publishPacket('far/t', 'first', { qos: 2, messageId: 9 }));
    await first.take('pubrec');
    first.drop();

    const second = await remote.accept({ sessionPresent });
    expect(await grantSubscription(second)).toMatchObject({ rh: sessionPresent ? 1 : 0 });
    await second.publish('far/t', 'second', { qos: 2, messageId: 9 });
    await second.publish('far/t', 'end', QOS1);

    expect(await payloadsBefore(here, 'end')).toEqual(expected);
  },
);

test('the queue has limits of its own', async () => {
  const { root, remote, publisher, dropped } = await setUp(OUT, {
    max_queued_messages: 3,
    max_queued_bytes: 10,
  });

  await publishMany(publisher, `${root}/t`, ['x'.repeat(11), ...numbers(5)]);

  expect(await dropped()).toBe(3);
  expect(await (await remote.accept()).receivePayloads(3)).toEqual(numbers(3));
});

test('a port that does not speak MQTT is named in the log', async () => {
  const { remote } = await setUp([]);

  (await remote.next()).send(Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n'));

  expect(await near.waitForLog(/not a CONNACK/)).toMatchObject({
    level: 'warn',
    address: `127.0.0.1:${remote.port}`,
  });
});
