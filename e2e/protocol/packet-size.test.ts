import { describe, expect, test } from 'vitest';
import { connackCode, freePort, sharedBroker, startBroker, unique } from '../support/index.js';
import { bytes, varint } from './bytes.js';
import { offlineSubscriber, pending, persistent, subscriber, VERSIONS } from './helpers.js';

const MIB = 1_048_576;

describe('with defaults', () => {
  const broker = sharedBroker();

  test.for(VERSIONS)(
    '%s a packet over the limit is refused from its fixed header alone',
    async ([, version]) => {
      const client = await broker.connect({ version, clientId: `oversized-${version}` });
      client.send(bytes(0x31, varint(2 * MIB)));
      await client.expectClose(0x95);
      const line = JSON.stringify(await broker.waitForLog(/max_packet_size/));
      expect(line).toMatch(/oversized-\d/);
      expect(line).toMatch(/20971\d\d/);
    },
  );

  test('a CONNECT over max_connect_packet_size is refused from its fixed header alone', async () => {
    const client = await broker.open();
    client.send(bytes(0x10, varint(65_536)));
    expect((await client.waitForClose()).filter(({ cmd }) => cmd !== 'connack')).toEqual([]);
    await broker.waitForLog(/max_connect_packet_size/);
  });

  test.for([0, 1, 2] as const)(
    "v5 [MQTT-3.1.2-25] QoS %i: only what exceeds a client's maximum is skipped",
    async (qos) => {
      const topic = unique();
      const properties = { maximumPacketSize: 100, receiveMaximum: 1 };
      const small = await subscriber(
        broker,
        topic,
        { qos, properties: { subscriptionIdentifier: 1 } },
        { properties },
      );
      const roomy = await subscriber(broker, topic);
      const fitting = 'x'.repeat(100 - 7 - topic.length - (qos === 0 ? 0 : 2));
      const droppedBefore = await broker.dropped('too_large');
      const sender = await broker.connect();
      await sender.publish(topic, `${fitting}x`, { qos });
      await sender.publish(topic, fitting, { qos });
      expect(await pending(small)).toEqual([fitting]);
      expect(await pending(roomy)).toHaveLength(2);
      expect(await broker.dropped('too_large')).toBe(droppedBefore + 1);
    },
  );

  test('v5 [MQTT-3.1.2-24] a lower maximum on resuming applies to resent and queued messages', async () => {
    const topic = unique();
    const session = persistent();
    const sender = await broker.connect();
    const first = await subscriber(broker, topic, { qos: 1 }, session);
    await sender.publish(topic, Buffer.alloc(200), { qos: 1 });
    await first.hangUp();
    await sender.publish(topic, Buffer.alloc(200), { qos: 1 });
    await sender.publish(topic, 'small', { qos: 1 });
    const properties = { ...session.properties, maximumPacketSize: 100, receiveMaximum: 1 };
    expect(await pending(await broker.connect({ ...session, properties }))).toEqual(['small']);
  });

  test("v5 [MQTT-3.14.2-3] a DISCONNECT stays within the client's maximum", async () => {
    const client = await broker.connect({ properties: { maximumPacketSize: 24 } });
    client.send(bytes(0xc1, 0));
    const [disconnect] = await client.waitForClose();
    expect(disconnect).toMatchObject({ reasonCode: 0x81 });
    expect(disconnect?.length).toBeLessThanOrEqual(22);
  });

  test("v5 [MQTT-3.1.2-24] a SUBACK over the client's maximum is not sent", async () => {
    const client = await broker.connect({ properties: { maximumPacketSize: 40 } });
    const subscriptions = Array.from({ length: 50 }, () => ({ topic: unique(), qos: 0 as const }));
    client.send({ cmd: 'subscribe', messageId: 1, subscriptions }, { cmd: 'disconnect' });
    expect((await client.waitForClose()).map(({ cmd }) => cmd)).not.toContain('suback');
  });
});

test("max_packet_size and max_connect_packet_size are exact, and a listener's replace the server's", async () => {
  const port = await freePort();
  const broker = await startBroker({
    server: { max_packet_size: 4 * MIB, max_connect_packet_size: 200 },
    listeners: [{ port, max_packet_size: 120, max_connect_packet_size: 60 }],
  });
  const sender = await broker.connect({ clientId: 'x'.repeat(100) });
  expect(sender.connack.properties?.maximumPacketSize).toBe(4 * MIB);
  const session = await offlineSubscriber(broker, 'large');
  await sender.publish('large', Buffer.alloc(2 * MIB, 7), { qos: 1, retain: true });
  for (const client of [await broker.connect(session), await subscriber(broker, 'large')]) {
    expect(Buffer.alloc(2 * MIB, 7).equals((await client.receive()).payload as Buffer)).toBe(true);
  }
  expect(connackCode(await broker.tryConnect({ clientId: 'x'.repeat(200) }))).toBe(0x95);

  expect(connackCode(await broker.tryConnect({ port, clientId: 'x'.repeat(46) }))).toBe(0x95);
  const client = await broker.connect({ port, clientId: 'x'.repeat(45) });
  expect(client.connack.properties?.maximumPacketSize).toBe(120);
  await client.publish('t', Buffer.alloc(114));
  client.send(client.publishPacket('t', Buffer.alloc(115)));
  await client.expectClose(0x95);
});

test('a lower max_packet_size caps CONNECT too', async () => {
  const broker = await startBroker({ server: { max_packet_size: 60 } });

  expect(connackCode(await broker.tryConnect({ clientId: 'x'.repeat(46) }))).toBe(0x95);
  await broker.connect({ clientId: 'x'.repeat(45) });
});
