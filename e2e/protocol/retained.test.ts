import { describe, expect, test } from 'vitest';
import { connackCode, sharedBroker, startBroker, unique, until } from '../support/index.js';
import { numbers, pending, persistent, subscriber, VERSIONS } from './helpers.js';

const broker = sharedBroker();

describe.for(VERSIONS)('%s', ([, version]) => {
  test('the last retained message goes to later subscribers with RETAIN, to present ones without', async () => {
    const topic = unique();
    const present = await subscriber(broker, topic, {}, { version });
    const sender = await broker.connect({ version });
    await sender.publish(topic, 'old', { retain: true, qos: 2 });
    await sender.publish(topic, 'new', { retain: true, qos: 1 });
    await sender.publish(topic, 'passing');
    await sender.disconnect();
    expect(await present.drain()).toMatchObject([{ retain: false }, { retain: false }, { retain: false }]);

    for (const qos of [0, 2] as const) {
      const later = await subscriber(broker, topic, { qos }, { version });
      const expected = { topic, payload: Buffer.from('new'), retain: true, qos: Math.min(qos, 1) };
      expect(await later.receive()).toMatchObject(expected);
      await later.expectNothing();
    }
  });

  test('an empty retained message is delivered, and clears the topic alone', async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, {}, { version });
    await client.publish(topic, 'parent', { retain: true });
    await client.publish(`${topic}/child`, 'child', { retain: true });
    await client.publish(topic, '', { retain: true });
    expect(await pending(client)).toEqual(['parent', '']);
    expect(await pending(await subscriber(broker, `${topic}/#`))).toEqual(['child']);
  });

  test('subscribing again replays the retained message, but resuming does not', async () => {
    const topic = unique();
    const session = persistent(version);
    const client = await broker.connect(session);
    await client.publish(topic, 'x', { retain: true });
    for (const _ of numbers(2)) {
      await client.subscribe(topic);
      expect(await pending(client)).toEqual(['x']);
    }
    await (await broker.connect(session)).expectNothing();
  });
});

test.for([
  ['[MQTT-3.3.1-10]', 1, ['x']],
  ['[MQTT-3.3.1-11]', 2, []],
] as const)('v5 %s Retain Handling %i', async ([, rh, atFirst]) => {
  const topic = unique();
  const client = await broker.connect();
  await client.publish(topic, 'x', { retain: true });
  await client.subscribe(topic, { rh });
  expect(await pending(client)).toEqual(atFirst);
  await client.subscribe(topic, { rh });
  await client.expectNothing();
});

test('v5 [MQTT-3.3.1-13] Retain As Published keeps the flag', async () => {
  const topic = unique();
  const keeping = await subscriber(broker, topic, { rap: true });
  const plain = await subscriber(broker, topic);
  await plain.publish(topic, 'x', { retain: true });
  await plain.publish(topic, 'y');
  expect(await keeping.drain()).toMatchObject([{ retain: true }, { retain: false }]);
  expect(await plain.drain()).toMatchObject([{ retain: false }, { retain: false }]);
});

test('v5 section 4.8.2 a shared subscription gets no retained messages', async () => {
  const topic = unique();
  await (await broker.connect()).publish(topic, 'x', { retain: true });
  await (await subscriber(broker, `$share/g/${topic}`)).expectNothing();
});

test('a replay cut by a lost connection is completed on resuming', async () => {
  const root = unique();
  const sender = await broker.connect();
  for (const name of numbers(200)) await sender.publish(`${root}/${name}`, name, { qos: 1, retain: true });
  const session = persistent();
  await (await subscriber(broker, `${root}/#`, { qos: 1 }, session)).hangUp();
  const resumed = await broker.connect(session);
  expect((await resumed.receivePayloads(200)).sort()).toEqual(numbers(200).sort());
  await resumed.expectNothing();
});

describe('a replay far larger than the queue limits', () => {
  const COUNT = 50_000;
  const large = sharedBroker();

  test.for([0, 1] as const)('is complete at QoS %i, and no old value follows a new one', async (qos) => {
    const sender = await large.connect();
    const retain = (name: string, payload: string) =>
      sender.publishPacket(`home/${name}`, payload, { qos: 1, retain: true });
    sender.send(...numbers(COUNT).map((name) => retain(name, 'old'.padEnd(500))));
    await until(() => sender.inbox.length === COUNT);

    const client = await large.connect({ properties: { receiveMaximum: 64 } });
    await client.subscribe('home/#', { qos });
    client.stopReading();
    const updated = ['0', '9999', String(COUNT - 1)];
    sender.send(...updated.map((name) => retain(name, 'new')));
    await sender.drain();
    client.resumeReading();

    const latest = new Map<string, string>();
    const hasAll = () =>
      latest.size === COUNT && updated.every((name) => latest.get(`home/${name}`) === 'new');
    while (!hasAll()) {
      const { topic, payload } = await client.receive();
      if (payload.length > 3 && latest.has(topic))
        expect.unreachable(`${topic} was replayed after it was sent`);
      latest.set(topic, String(payload));
    }
    expect((await pending(client)).filter((payload) => payload !== 'new')).toEqual([]);
    expect(await large.metric('messages_dropped_total')).toBe(0);
    await client.disconnect();
  });
});

test.concurrent('v5 [MQTT-3.3.2-5] an expired retained message is gone, and frees its place', async (owner) => {
  const own = await startBroker({ server: { max_retained_messages: 1 } }, { owner });
  const client = await own.connect();
  await client.publish('a', 'x', { retain: true, properties: { messageExpiryInterval: 1 } });
  await until(async () => (await own.metric('retained_messages')) === 0);
  await (await subscriber(own, 'a')).expectNothing();
  expect(await client.publish('b', 'x', { qos: 1, retain: true })).toBeLessThan(0x80);
});

test.concurrent('max_retained_messages refuses a new topic, but not an update or a clearing', async (owner) => {
  const own = await startBroker({ server: { max_retained_messages: 2 } }, { owner });
  const client = await own.connect();
  const isRefused = async (topic: string, payload: string) =>
    (await client.publish(topic, payload, { qos: 1, retain: true })) === 0x97;
  expect([await isRefused('a', 'a'), await isRefused('b', 'b'), await isRefused('c', 'c')]).toEqual([
    false,
    false,
    true,
  ]);
  expect(await own.dropped('retained_full')).toBe(1);
  await own.waitForLog(/max_retained_messages/);
  expect([await isRefused('a', 'A'), await isRefused('c', ''), await isRefused('b', '')]).toEqual([
    false,
    false,
    false,
  ]);
  expect(await isRefused('d', 'd')).toBe(false);
  expect((await pending(await subscriber(own, '#'))).sort()).toEqual(['A', 'd']);
});

test.concurrent("a client's state under $SYS counts toward max_retained_messages", async (owner) => {
  const own = await startBroker({ server: { max_retained_messages: 1 } }, { owner });
  const report = async (clientId: string) =>
    (await own.connect({ clientId })).publish(`$SYS/broker/connection/${clientId}/state`, '1', {
      qos: 1,
      retain: true,
    });
  expect([await report('a'), await report('b')]).toEqual([0x10, 0x97]);
});

test.concurrent('retain_available = false refuses retained messages and wills', async (owner) => {
  const own = await startBroker({ server: { retain_available: false } }, { owner });
  expect(connackCode(await own.tryConnect({ will: { topic: 'w', payload: 'x', retain: true } }))).toBe(0x9a);
  for (const version of [4, 5] as const) {
    const client = await own.connect({ version });
    expect(client.connack.properties?.retainAvailable).toBe(version === 5 ? false : undefined);
    client.send(client.publishPacket('t', 'x', { retain: true }));
    await client.expectClose(0x9a);
  }
  await (await subscriber(own, '#')).expectNothing();
});

test.concurrent.for([true, false])(
  'check_retain_source = %s, after the publisher lost its right',
  async (isChecked, owner) => {
    const own = await startBroker(
      { server: { check_retain_source: isChecked, watch_files: false }, auth: { acl_file: 'acl' } },
      { owner, files: { acl: 'topic readwrite #\n' } },
    );
    const sender = await own.connect();
    for (const topic of ['kept', 'revoked']) await sender.publish(topic, topic, { retain: true });
    own.writeFiles({ acl: 'topic read #\ntopic write kept\n' });
    own.signal('SIGHUP');
    await until(async () => (await sender.publish('revoked', '', { qos: 1 })) === 0x87);
    expect((await pending(await subscriber(own, '#'))).sort()).toEqual(
      isChecked ? ['kept'] : ['kept', 'revoked'],
    );
  },
);
