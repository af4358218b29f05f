import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { connackCode, sharedBroker, startBroker, unique } from '../support/index.js';
import { numbers, pending, persistent, publishAll, QOS_LEVELS, subscriber, VERSIONS } from './helpers.js';

const broker = sharedBroker();

describe.for(VERSIONS)('%s', ([, version]) => {
  test.for(QOS_LEVELS)('a QoS %i message reaches each version at the lower of the two QoS', async (qos) => {
    const topic = unique();
    const receivers = [];
    for (const [, theirs] of VERSIONS) {
      for (const granted of QOS_LEVELS) {
        receivers.push({
          granted,
          client: await subscriber(broker, topic, { qos: granted }, { version: theirs }),
        });
      }
    }
    const payload = randomBytes(300);
    await (await broker.connect({ version })).publish(topic, payload, { qos });
    for (const { granted, client } of receivers) {
      const expected = { topic, payload, qos: Math.min(qos, granted), dup: false, retain: false };
      expect(await client.receive()).toMatchObject(expected);
      await client.expectNothing();
    }
  });

  test('payloads on both sides of each length boundary arrive intact', async () => {
    const topic = unique();
    const receivers = [
      await subscriber(broker, topic, { qos: 1 }),
      await subscriber(broker, topic, {}, { version: 4 }),
    ];
    const sizes = [0, 1, 65_536, 1_000_000];
    for (let offset = -20; offset <= -10; offset++) sizes.push(128 + offset, 16_384 + offset);
    const payloads = sizes.map((size) => randomBytes(size));
    await publishAll(await broker.connect({ version }), topic, payloads, { qos: 1 });
    for (const receiver of receivers) {
      for (const payload of payloads)
        expect(payload.equals((await receiver.receive()).payload as Buffer)).toBe(true);
    }
  });

  test('a QoS 2 retry is acknowledged but not delivered twice, until PUBREL frees the id', async () => {
    const topic = unique();
    const receiver = await subscriber(broker, topic);
    const sender = await broker.connect({ version });
    const first = sender.publishPacket(topic, 'first', { qos: 2, messageId: 7 });
    sender.send(
      first,
      { ...first, dup: true },
      { cmd: 'pubrel', messageId: 7 },
      { ...first, payload: 'second' },
    );
    for (const cmd of ['pubrec', 'pubrec', 'pubcomp', 'pubrec'] as const) {
      const answer = await sender.next(cmd);
      expect([answer.messageId, answer.reasonCode ?? 0]).toEqual([7, 0]);
    }
    expect(await pending(receiver)).toEqual(['first', 'second']);
  });

  test('a QoS 1 id may be used again at once, and DUP is not passed on', async () => {
    const topic = unique();
    const receiver = await subscriber(broker, topic, { qos: 1 }, { version });
    const sender = await broker.connect({ version });
    await sender.publish(topic, 'a', { qos: 1, messageId: 65_535 });
    await sender.publish(topic, 'b', { qos: 1, messageId: 65_535, dup: true });
    const [first, second] = [await receiver.next('publish'), await receiver.next('publish')];
    expect([first.dup, second.dup]).toEqual([false, false]);
    expect(new Set([0, first.messageId, second.messageId]).size).toBe(3);
  });

  test('a PUBREL for an unknown id gets PUBCOMP', async () => {
    const client = await broker.connect({ version });
    client.send({ cmd: 'pubrel', messageId: 9 });
    const { messageId, reasonCode } = await client.next('pubcomp');
    expect([messageId, reasonCode]).toEqual([9, version === 5 ? 0x92 : undefined]);
  });

  test.for([0, 1] as const)('900 messages at QoS %i keep their order', async (qos) => {
    const topic = unique();
    const receiver = await subscriber(broker, topic, { qos }, { version });
    await publishAll(await broker.connect({ version }), topic, numbers(900), { qos });
    expect(await receiver.receivePayloads(900)).toEqual(numbers(900));
  });

  test('a packet sent a byte at a time is understood', async () => {
    const topic = unique();
    const receiver = await subscriber(broker, topic);
    const sender = await broker.connect({ version });
    const payload = 'x'.repeat(130);
    for (const byte of sender.encode(sender.publishPacket(topic, payload, { qos: 1 }))) {
      sender.send(Buffer.of(byte));
      await receiver.ping();
    }
    expect(await receiver.receivePayloads(1)).toEqual([payload]);
  });
});

test('v5 section 3.4.2.1 a QoS 1 message that nobody wants is acknowledged with 0x10', async () => {
  const topic = unique();
  const client = await broker.connect();
  expect(await client.publish(topic, '', { qos: 1 })).toBe(0x10);
  await subscriber(broker, topic);
  expect(await client.publish(topic, '', { qos: 1 })).toBe(0);
});

test.for([
  [1, 'puback'],
  [2, 'pubrec'],
] as const)('v5 [MQTT-4.4.0-2] a QoS %i message refused in %s is settled', async ([qos, cmd]) => {
  const topic = unique();
  const session = persistent();
  const properties = { ...session.properties, receiveMaximum: 1 };
  const receiver = await subscriber(broker, topic, { qos }, { ...session, properties });
  const sender = await broker.connect();
  await sender.publish(topic, 'refused', { qos });
  await sender.publish(topic, 'next', { qos });
  receiver.send({ cmd, messageId: (await receiver.next('publish')).messageId, reasonCode: 0x80 });
  expect(await receiver.receivePayloads(1)).toEqual(['next']);
  await receiver.disconnect();
  await (await broker.connect(session)).expectNothing();
});

test('an acknowledgement of the wrong kind or id settles nothing', async () => {
  const topic = unique();
  const session = persistent(4);
  const receiver = await subscriber(broker, topic, { qos: 2 }, session);
  await (await broker.connect()).publish(topic, 'kept', { qos: 2 });
  const { messageId = 0 } = await receiver.next('publish');
  receiver.send(
    { cmd: 'puback', messageId: messageId + 1 },
    { cmd: 'pubcomp', messageId },
    { cmd: 'puback', messageId },
  );
  await receiver.hangUp();
  expect(await (await broker.connect(session)).next('publish')).toMatchObject({ messageId, dup: true });
});

test('v5 [MQTT-2.2.1-4] an id held by an unacknowledged message is not reused when the ids wrap', async () => {
  const own = await startBroker({ server: { max_inflight: 5000 } });
  const receiver = await subscriber(own, 't', { qos: 1 });
  const sender = await own.connect();
  await sender.publish('t', 'held', { qos: 1 });
  const held = await receiver.next('publish');
  const batch = Buffer.concat(
    numbers(2000).map(() => sender.encode(sender.publishPacket('t', '', { qos: 1 }))),
  );
  const ids = new Set();
  for (let round = 0; round < 34; round++) {
    sender.send(batch);
    const acknowledgements = [];
    while (acknowledgements.length < 2000) {
      const { messageId = 0 } = await receiver.next('publish');
      ids.add(messageId);
      acknowledgements.push(Buffer.of(0x40, 2, messageId >> 8, messageId & 0xff));
    }
    receiver.send(...acknowledgements);
    await sender.drain();
  }
  expect([ids.has(held.messageId), ids.has(0)]).toEqual([false, false]);
});

test.for(['$SYS/broker/uptime', '$SYS/x', '$SYS/broker/connection/other/state', '$CONTROL/broker/v1'])(
  'a client may not publish to %s',
  async (topic) => {
    const watcher = await subscriber(broker, topic, { rh: 2 });
    expect(await (await broker.connect()).publish(topic, 'forged', { qos: 1 })).toBe(0x87);
    await (await broker.connect({ version: 4 })).publish(topic, 'forged', { qos: 2 });
    expect(await pending(watcher)).not.toContain('forged');
  },
);

test('a client may report its own connection state under $SYS', async () => {
  const client = await broker.connect();
  const topic = `$SYS/broker/connection/${client.clientId}/state`;
  const watcher = await subscriber(broker, topic);
  expect(await client.publish(topic, '1', { qos: 1 })).toBe(0);
  expect(await pending(watcher)).toEqual(['1']);
});

test('v5 [MQTT-4.3.3-9] the id of a refused QoS 2 message is free at once', async () => {
  const topic = unique();
  const receiver = await subscriber(broker, topic);
  const sender = await broker.connect();
  expect(await sender.publish('$SYS/x', '', { qos: 2, messageId: 3 })).toBe(0x87);
  expect(await sender.publish(topic, 'new', { qos: 2, messageId: 3 })).toBe(0);
  expect(await pending(receiver)).toEqual(['new']);
});

describe('max_qos = 1 with upgrade_outgoing_qos', () => {
  const limited = sharedBroker({ server: { max_qos: 1, upgrade_outgoing_qos: true } });

  test.for(VERSIONS)(
    '%s a subscription is granted QoS 1, and a QoS 2 message closes',
    async ([, version]) => {
      const client = await limited.connect({ version });
      expect(client.connack.properties?.maximumQoS).toBe(version === 5 ? 1 : undefined);
      expect(await client.subscribe('t', { qos: 2 })).toBe(1);
      client.send(client.publishPacket('t', '', { qos: 2 }));
      await client.expectClose(0x9b);
    },
  );

  test('v5 [MQTT-3.2.2-12] a will above the maximum QoS is refused', async () => {
    expect(connackCode(await limited.tryConnect({ will: { topic: 'w', payload: 'x', qos: 2 } }))).toBe(0x9b);
  });

  test("live and retained messages go out at the subscription's QoS", async () => {
    const topic = unique();
    const live = await subscriber(limited, topic, { qos: 1 });
    await (await limited.connect()).publish(topic, 'x', { retain: true });
    expect((await live.receive()).qos).toBe(1);
    expect((await (await subscriber(limited, topic, { qos: 1 })).receive()).qos).toBe(1);
  });
});

test.for([0, 1] as const)('a QoS %i fan-out from interleaved publishers keeps every byte', async (qos) => {
  const root = unique();
  const receivers = await Promise.all(
    numbers(20).map((_, index) => subscriber(broker, `${root}/+`, { qos }, { version: index % 2 ? 4 : 5 })),
  );
  const senders = await Promise.all(([4, 5, 4, 5] as const).map((version) => broker.connect({ version })));
  // Runs of 0xff are the bit patterns that a copy through floating-point numbers would change.
  const payloadOf = (sender: number, size: number) =>
    Buffer.alloc(size, Buffer.of(sender, 0xf1, 0xff, 0xff, 0xff));
  const sizes = [7, 8, 9, 100, 191, 192, 4096, 4097, 9000, 20];
  for (const size of sizes) {
    for (const [index, sender] of senders.entries()) {
      sender.send(sender.publishPacket(`${root}/${index}`, payloadOf(index, size), { qos }));
    }
  }
  for (const receiver of receivers) {
    const counts = senders.map(() => 0);
    for (const _ of numbers(senders.length * sizes.length)) {
      const { topic, payload } = await receiver.receive();
      const index = Number(topic.at(-1));
      const count = counts[index] ?? 0;
      counts[index] = count + 1;
      expect(payloadOf(index, sizes[count] ?? 0).equals(payload as Buffer)).toBe(true);
    }
  }
});
