import { describe, expect, test } from 'vitest';
import { freePort, type RawClient, sharedBroker, startBroker, unique, until } from '../support/index.js';
import {
  messagesIn,
  numbers,
  offlineSubscriber,
  pending,
  persistent,
  publishAll,
  subscriber,
} from './helpers.js';

describe('in-flight windows', () => {
  const ports = { wide: 0 };
  const broker = sharedBroker(async () => {
    ports.wide = await freePort();
    return {
      server: { max_inflight: 5, receive_maximum: 2 },
      listeners: [{ port: ports.wide, max_inflight: 300 }],
    };
  });

  async function fill(topic: string, count: number, qos: 1 | 2 = 1) {
    const sender = await broker.connect();
    for (const payload of numbers(count)) await sender.publish(topic, payload, { qos });
  }

  test("v5 [MQTT-3.3.4-9] the client's Receive Maximum is kept, and each PUBACK frees one place", async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, { qos: 1 }, { properties: { receiveMaximum: 2 } });
    await fill(topic, 4);
    const window = messagesIn(await client.drain());
    expect(window).toHaveLength(2);
    client.send({ cmd: 'puback', messageId: window[1]?.messageId });
    expect(await pending(client)).toEqual(['2']);
    expect(await client.subscribe(unique()), '[MQTT-4.9.0-3] other packets are still served').toBe(0);
  });

  test('v5 section 4.9 a QoS 2 message holds its place until PUBCOMP', async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, { qos: 2 }, { properties: { receiveMaximum: 1 } });
    await fill(topic, 2, 2);
    const { messageId } = await client.next('publish');
    client.send({ cmd: 'pubrec', messageId });
    expect(await client.drain()).toMatchObject([{ cmd: 'pubrel' }]);
    client.send({ cmd: 'pubcomp', messageId });
    expect(await pending(client)).toEqual(['1']);
  });

  test('v5 [MQTT-4.9.0-1] resending obeys a lower Receive Maximum', async () => {
    const topic = unique();
    const session = persistent();
    await subscriber(broker, topic, { qos: 1 }, session);
    await fill(topic, 7);
    const client = await broker.connect({ ...session, properties: { receiveMaximum: 1 } });
    for (const payload of numbers(7)) {
      const window = messagesIn(await client.drain());
      expect(window.map((message) => String(message.payload))).toEqual([payload]);
      client.send({ cmd: 'puback', messageId: window[0]?.messageId });
    }
  });

  test.for([4, 5] as const)(
    "level %i: max_inflight caps the window, and a listener's replaces it",
    async (version) => {
      const topic = unique();
      const narrow = await subscriber(broker, topic, { qos: 1 }, { version });
      const wide = await subscriber(broker, topic, { qos: 1 }, { version, port: ports.wide });
      const waitsBefore = await broker.metric('inflight_window_full_total');
      await publishAll(await broker.connect({ version: 4 }), topic, numbers(400), { qos: 1 });
      expect(await broker.metric('inflight_window_full_total')).toBe(waitsBefore + 395 + 100);
      expect(await pending(narrow)).toEqual(numbers(5));
      expect(await pending(wide)).toEqual(numbers(300));
    },
  );

  test('v5 section 3.3.4 receive_maximum is announced, and one message more closes with 0x93', async () => {
    const client = await broker.connect();
    expect(client.connack.properties?.receiveMaximum).toBe(2);
    const publish = (messageId: number, dup = false) =>
      client.publishPacket('t', '', { qos: 2, messageId, dup });
    client.send(publish(1), publish(2), publish(2, true), { cmd: 'pubrel', messageId: 1 }, publish(3));
    expect(await client.drain()).toHaveLength(5);
    client.send(publish(4));
    await client.expectClose(0x93);
  });

  test('v3.1.1 receive_maximum does not bind a client that cannot be told of it', async () => {
    const client = await broker.connect({ version: 4 });
    client.send(...numbers(10).map(() => client.publishPacket('t', '', { qos: 2 })));
    expect(await client.drain()).toHaveLength(10);
  });
});

describe.concurrent.for([
  ['drop_newest', numbers(5), ['a', 'b']],
  ['drop_oldest', numbers(5, 3), ['c', 'd']],
] as const)('queue_overflow = %s', ([queue_overflow, keptNumbers, keptLetters]) => {
  test('max_queued_messages drops, counts and names the client and the option', async (owner) => {
    const broker = await startBroker({ server: { queue_overflow, max_queued_messages: 5 } }, { owner });
    const session = await offlineSubscriber(broker, 't');
    await publishAll(await broker.connect(), 't', numbers(8), { qos: 1 });
    expect(await pending(await broker.connect(session))).toEqual(keptNumbers);
    expect(await broker.dropped('queue_full')).toBe(3);
    expect(JSON.stringify(await broker.waitForLog(/max_queued_messages/))).toContain(session.clientId);
    expect(broker.logs.filter((line) => JSON.stringify(line).includes('max_queued_messages'))).toHaveLength(
      1,
    );
  });

  test('max_queued_bytes counts payload bytes, and max_queued_qos0_messages spares QoS 1', async (owner) => {
    const server = { queue_overflow, max_queued_bytes: 2000, max_queued_qos0_messages: 3 };
    const broker = await startBroker({ server }, { owner });
    const sender = await broker.connect();
    const session = await offlineSubscriber(broker, 'bytes');
    await publishAll(
      sender,
      'bytes',
      [...'abcd'].map((letter) => letter.repeat(1000)),
      { qos: 1 },
    );
    await sender.publish('bytes', 'x'.repeat(2001), { qos: 1 });
    expect((await pending(await broker.connect(session))).map((payload) => payload[0])).toEqual(keptLetters);
    expect(await broker.dropped('queue_full')).toBe(3);
    await broker.waitForLog(/max_queued_bytes/);

    const client = await subscriber(broker, 'mixed', { qos: 1 }, { properties: { receiveMaximum: 1 } });
    await publishAll(sender, 'mixed', ['sent', 'waiting'], { qos: 1 });
    await publishAll(sender, 'mixed', numbers(4));
    await publishAll(sender, 'mixed', ['last'], { qos: 1 });
    const keptAtQos0 = queue_overflow === 'drop_newest' ? ['0', '1'] : ['2', '3'];
    expect(await client.receivePayloads(5)).toEqual(['sent', 'waiting', ...keptAtQos0, 'last']);
    expect(await broker.dropped('queue_full_qos0')).toBe(2);
  });
});

test('drop_oldest gives up no QoS 1 message for a QoS 0 or a shared one', async () => {
  const broker = await startBroker({ server: { queue_overflow: 'drop_oldest', max_queued_messages: 2 } });
  const full = await subscriber(broker, 'own', { qos: 1 }, { properties: { receiveMaximum: 1 } });
  await full.subscribe('$share/g/jobs', { qos: 1 });
  const spare = await offlineSubscriber(broker, '$share/g/jobs');
  const sender = await broker.connect();
  await publishAll(sender, 'own', numbers(3), { qos: 1 });

  await sender.publish('own', 'QoS 0');
  await sender.publish('jobs', 'shared', { qos: 1 });

  expect(await full.receivePayloads(3)).toEqual(numbers(3));
  await full.expectNothing();
  expect(await pending(await broker.connect(spare))).toEqual(['shared']);
  expect([await broker.dropped('queue_full_qos0'), await broker.dropped('queue_full')]).toEqual([1, 0]);
});

describe('a subscriber that stops reading', () => {
  const BLOCK = Buffer.alloc(65_536);

  /** Sends 25 MiB, more than the socket buffers of both ends hold, at the pace of a reader. */
  async function flood(sender: RawClient, reader: RawClient) {
    for (let round = 0; round < 50; round++) {
      await publishAll(sender, 't', Array(8).fill(BLOCK));
      for (let read = 0; read < 8; read++) await reader.next('publish');
    }
  }

  test('delays nobody, holds a bounded queue, and has every drop counted', async () => {
    const broker = await startBroker({ server: { max_queued_qos0_messages: 20 } });
    const stuck = await subscriber(broker, 't');
    stuck.stopReading();
    await flood(await broker.connect(), await subscriber(broker, 't'));
    const dropped = await broker.dropped('queue_full_qos0');
    expect(dropped).toBeGreaterThan(100);
    expect(JSON.stringify(await broker.waitForLog(/max_queued_qos0_messages/))).toContain(stuck.clientId);

    stuck.resumeReading();
    await until(() => stuck.inbox.length >= 400 - dropped);
    expect(await stuck.drain()).toHaveLength(400 - dropped);
  });

  test('is closed after write_timeout, and its will is published', async () => {
    const broker = await startBroker({ server: { write_timeout: 2 } });
    const watcher = await subscriber(broker, 'will');
    (await subscriber(broker, 't', {}, { will: { topic: 'will', payload: 'stalled' } })).stopReading();
    await flood(await broker.connect(), await subscriber(broker, 't'));
    expect(await watcher.receivePayloads(1)).toEqual(['stalled']);
    await broker.waitForLog(/write_timeout/);
  });
});
