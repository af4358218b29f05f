import { describe, expect, test } from 'vitest';
import { sharedBroker, unique } from '../support/index.js';
import { packet, u16 } from './bytes.js';
import { messagesIn, offlineSubscriber, pending, persistent, subscriber, VERSIONS } from './helpers.js';

const broker = sharedBroker();

const TOPICS = [
  'a',
  'A',
  'a/',
  'a/b',
  'a//b',
  'a/b/c',
  '/',
  '/a',
  'a b',
  '$app/a',
  'a/$b',
  '\uFEFFa',
  'é',
  'e\u0301',
];
const PLAIN_TOPICS = TOPICS.filter((topic) => topic !== '$app/a');

test.for<[string, string[]]>([
  ['a', ['a']],
  ['a/#', ['a', 'a/', 'a/b', 'a//b', 'a/b/c', 'a/$b']],
  ['a/+', ['a/', 'a/b', 'a/$b']],
  ['a/+/b', ['a//b']],
  ['a/+/#', ['a/', 'a/b', 'a//b', 'a/b/c', 'a/$b']],
  ['+', ['a', 'A', 'a b', '\uFEFFa', 'é', 'e\u0301']],
  ['+/+', ['a/', 'a/b', '/', '/a', 'a/$b']],
  ['/+', ['/', '/a']],
  ['+/a', ['/a']],
  ['#', PLAIN_TOPICS],
  ['$app/#', ['$app/a']],
  ['\uFEFFa', ['\uFEFFa']],
  ['é', ['é']],
])('v5 section 4.7 the filter %j selects the same live and retained topics', async ([filter, expected]) => {
  const sender = await broker.connect();
  const live = await subscriber(broker, filter);
  for (const topic of TOPICS) await sender.publish(topic, topic, { retain: true });
  expect(messagesIn(await live.drain()).map((message) => message.topic)).toEqual(expected);

  const late = await subscriber(broker, filter);
  expect((await late.receivePayloads(expected.length)).sort()).toEqual(expected.toSorted());
  await late.expectNothing();
  for (const topic of TOPICS) await sender.publish(topic, '', { retain: true });
});

test.for(['__proto__', 'constructor', 'toString'])(
  '%s is an ordinary topic level and client id',
  async (name) => {
    const client = await subscriber(broker, `${name}/${name}`, {}, { clientId: name });
    await client.publish(`${name}/${name}`, 'x');
    expect(await pending(client)).toEqual(['x']);
  },
);

test('a topic of 200 levels and one of 65,535 bytes are delivered', async () => {
  const root = unique();
  const client = await subscriber(broker, `${root}/#`);
  for (const topic of [root + '/x'.repeat(199), `${root}/`.padEnd(65_535, 'x')]) {
    await client.publish(topic);
    expect((await client.receive()).topic).toBe(topic);
  }
});

describe.for(VERSIONS)('%s', ([, version]) => {
  test('one SUBACK answers each filter in order, under the same id', async () => {
    const client = await broker.connect({ version });
    const subscriptions = ([2, 0, 1] as const).map((qos) => ({ topic: unique(), qos }));
    client.send({ cmd: 'subscribe', messageId: 513, subscriptions });
    expect(await client.next('suback')).toMatchObject({ messageId: 513, granted: [2, 0, 1] });
  });

  test('subscribing again replaces the subscription', async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, { qos: 2 }, { version });
    await client.publish(topic, '', { qos: 1 });
    expect((await client.receive()).qos).toBe(1);
    await client.subscribe(topic, { qos: 0 });
    await client.publish(topic, '', { qos: 1 });
    expect(await client.drain()).toMatchObject([{ qos: 0 }]);
  });

  test('overlapping filters give one copy at the highest QoS, with every identifier', async () => {
    const root = unique();
    const identified = (subscriptionIdentifier: number) =>
      version === 5 ? { properties: { subscriptionIdentifier } } : {};
    const client = await subscriber(broker, `${root}/#`, { qos: 0, ...identified(1) }, { version });
    await client.subscribe(`${root}/b`, { qos: 1, ...identified(268_435_455) });
    await client.subscribe(`${root}/+`, { qos: 0 });
    await (await broker.connect()).publish(`${root}/b`, '', { qos: 1 });
    const copies = messagesIn(await client.drain());
    expect(copies).toMatchObject([{ qos: 1 }]);
    const identifiers = [copies[0]?.properties?.subscriptionIdentifier ?? []].flat().sort();
    expect(identifiers).toEqual(version === 5 ? [1, 268_435_455] : []);
  });

  test('UNSUBSCRIBE removes only the filter that it spells, and is always answered', async () => {
    const root = unique();
    const client = await subscriber(broker, `${root}/a`, {}, { version });
    await client.subscribe(`${root}/b`);
    await client.publish(`${root}/b`, 'before');
    expect(await pending(client)).toEqual(['before']);
    client.send({
      cmd: 'unsubscribe',
      messageId: 77,
      unsubscriptions: [`${root}/+`, `${root}/b`, `${root}/b`],
    });
    const { messageId, granted } = await client.next('unsuback');
    expect([messageId, granted]).toEqual([77, version === 5 ? [0x11, 0, 0x11] : undefined]);
    await client.publish(`${root}/b`, 'b');
    await client.publish(`${root}/a`, 'a');
    expect(await pending(client)).toEqual(['a']);
  });

  test('a subscription applies to a topic that was already busy', async () => {
    const root = unique();
    const sender = await broker.connect({ version });
    await sender.publish(`${root}/a/b`, 'unheard');
    for (const filter of [`${root}/a/b`, `${root}/+/b`, `${root}/#`, `$share/g/${root}/a/+`]) {
      const client = await subscriber(broker, filter, {}, { version });
      await sender.publish(`${root}/a/b`, filter);
      expect(await pending(client)).toEqual([filter]);
    }
  });

  test('a QoS 2 delivery under way is completed after UNSUBSCRIBE', async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, { qos: 2 }, { version });
    await (await broker.connect()).publish(topic, '', { qos: 2 });
    const message = await client.next('publish');
    await client.unsubscribe(topic);
    await client.acknowledge(message);
    await client.expectNothing();
  });
});

test('v5 [MQTT-3.8.3-3] No Local hides only what the client itself published', async () => {
  const topic = unique();
  const client = await subscriber(broker, topic, { nl: true });
  const other = await subscriber(broker, topic);
  await client.publish(topic, 'own');
  await other.publish(topic, 'foreign');
  expect(await pending(client)).toEqual(['foreign']);
  expect(await pending(other)).toEqual(['own', 'foreign']);
});

test("v5 a No Local filter adds neither its QoS nor its identifier to the client's own message", async () => {
  const root = unique();
  const client = await subscriber(broker, `${root}/#`, { properties: { subscriptionIdentifier: 1 } });
  await client.subscribe(`${root}/a`, { qos: 1, nl: true, properties: { subscriptionIdentifier: 2 } });
  await client.publish(`${root}/a`, '', { qos: 1 });
  expect(await client.drain()).toMatchObject([{ qos: 0, properties: { subscriptionIdentifier: 1 } }]);
});

test('v5 section 3.8.2.1.2 subscribing again replaces or removes the identifier', async () => {
  const topic = unique();
  const client = await broker.connect();
  for (const subscriptionIdentifier of [5, 200, undefined]) {
    await client.subscribe(topic, subscriptionIdentifier ? { properties: { subscriptionIdentifier } } : {});
    await client.publish(topic);
    expect((await client.receive()).properties?.subscriptionIdentifier).toBe(subscriptionIdentifier);
  }
});

test('v5 [MQTT-3.3.4-3] queued and retained messages carry the identifier', async () => {
  const topic = unique();
  const options = { qos: 1, properties: { subscriptionIdentifier: 9 } } as const;
  const session = await offlineSubscriber(broker, topic, options);
  await (await broker.connect()).publish(topic, 'x', { qos: 1, retain: true });
  for (const client of [await broker.connect(session), await subscriber(broker, topic, options)]) {
    expect((await client.receive()).properties).toMatchObject({ subscriptionIdentifier: 9 });
  }
});

test.for([
  [4, 0x80],
  [5, 0x8f],
] as const)('level %i refuses a filter of 201 levels with %i', async ([version, code]) => {
  const client = await broker.connect({ version });
  expect(await client.subscribe(`x${'/+'.repeat(200)}`)).toBe(code);
  expect(await client.subscribe(`x${'/+'.repeat(199)}`)).toBe(0);
});

test("v3.1.1 a bridge's protocol level turns on No Local and Retain As Published", async () => {
  const topic = unique();
  const bridge = await broker.open(4);
  bridge.send(packet(0x10, 'MQTT', 0x84, 0x02, u16(0), unique()));
  await bridge.next('connack');
  await bridge.subscribe(topic);
  await bridge.publish(topic, 'own');
  await (await broker.connect()).publish(topic, 'foreign', { retain: true });
  expect(await bridge.drain()).toMatchObject([{ payload: Buffer.from('foreign'), retain: true }]);
});

describe('limits', () => {
  const limited = sharedBroker({ server: { max_subscriptions: 2, max_topic_filter_length: 20 } });

  test.for([
    [4, 0x80],
    [5, 0x97],
  ] as const)(
    'max_subscriptions: level %i refuses a third with %i, but replaces',
    async ([version, code]) => {
      const session = persistent(version);
      await offlineSubscriber(limited, 'a', {}, session);
      const client = await subscriber(limited, '$share/g/b', {}, session);
      expect(await client.subscribe('c')).toBe(code);
      expect(await client.subscribe('a', { qos: 1 })).toBe(1);
      await client.publish('c');
      await client.expectNothing();
      await client.unsubscribe('a');
      expect(await client.subscribe('c')).toBe(0);
    },
  );

  test.for([
    [4, 0x80],
    [5, 0x8f],
  ] as const)('max_topic_filter_length counts bytes: level %i refuses with %i', async ([version, code]) => {
    const client = await limited.connect({ version });
    const subscriptions = [`${'é'.repeat(10)}x`, 'é'.repeat(10)].map((topic) => ({ topic, qos: 1 as const }));
    client.send({ cmd: 'subscribe', messageId: 1, subscriptions });
    expect((await client.next('suback')).granted).toEqual([code, 1]);
  });
});
