import { describe, expect, test } from 'vitest';
import { type RawClient, startBroker, type TestBroker, until } from '../support/index.js';
import { bytes, varint } from './bytes.js';
import { numbers, offlineSubscriber, pending, persistent, publishAll, subscriber } from './helpers.js';

const LIMIT_BYTES = 16 * 1_048_576;
const BLOCK = Buffer.alloc(250_000);

const memoryUsed = (broker: TestBroker) => broker.metric('memory_used_bytes');

/** Publishes at QoS 1 until the broker refuses, and returns how many it accepted. */
async function fillMemory(
  sender: RawClient,
  topicOf: (index: number) => string,
  retain = false,
): Promise<number> {
  let accepted = 0;
  // A large packet counts while it arrives, so small ones take the room that it leaves.
  for (const payload of [BLOCK, BLOCK.subarray(0, 2000)]) {
    while ((await sender.publish(topicOf(accepted), payload, { qos: 1, retain })) !== 0x97) {
      expect(++accepted).toBeLessThan(1000);
    }
  }
  return accepted;
}

describe.concurrent('max_memory_bytes', () => {
  test('keeps its last part for newcomers when others take sessions and subscriptions', async (owner) => {
    const broker = await startBroker({ server: { max_memory_bytes: 1_048_576 } }, { owner });
    const greedy = await broker.connect();
    for (let count = 0; (await greedy.subscribe(`${count}/a/b/c/d/e/f`)) !== 0x97; count++) {
      expect(count).toBeLessThan(1000);
    }
    expect((await broker.tryConnect(persistent())).reasonCode).toBe(0x97);

    const newcomer = await subscriber(broker, 't');
    await greedy.publish('t', 'served', { qos: 1 });
    expect(await newcomer.receivePayloads(1)).toEqual(['served']);
  });

  test('refuses MQTT 5 messages with 0x97, loses none that it took, and recovers', async (owner) => {
    const broker = await startBroker({ server: { max_memory_bytes: LIMIT_BYTES } }, { owner });
    const session = await offlineSubscriber(broker, 't');
    const sender = await broker.connect();
    const accepted = await fillMemory(sender, () => 't');

    expect(await sender.publish('t', BLOCK, { qos: 2 })).toBe(0x97);
    expect(await broker.metric('memory_refusals_total')).toBeGreaterThanOrEqual(2);
    await broker.waitForLog(/max_memory_bytes/);

    const client = await broker.connect(session);
    const keptBytes = (await client.receivePayloads(accepted)).join('').length;
    expect(keptBytes).toBeGreaterThan(LIMIT_BYTES / 2);
    expect(keptBytes).toBeLessThanOrEqual(LIMIT_BYTES);
    await client.expectNothing();
    expect(await sender.publish('t', BLOCK, { qos: 1 })).toBe(0);
  });

  test('holds an MQTT 3 publisher until there is room', async (owner) => {
    const broker = await startBroker({ server: { max_memory_bytes: LIMIT_BYTES } }, { owner });
    const session = await offlineSubscriber(broker, 't');
    const accepted = await fillMemory(await broker.connect(), () => 't');
    const refusals = await broker.metric('memory_refusals_total');
    const old = await broker.connect({ version: 4 });
    old.send(...['first', 'second'].map((payload) => old.publishPacket('t', payload, { qos: 1 })));
    await until(async () => (await broker.metric('memory_refusals_total')) > refusals);
    expect(old.inbox).toEqual([]);

    const payloads = await (await broker.connect(session)).receivePayloads(accepted + 2);
    expect(payloads.slice(-2)).toEqual(['first', 'second']);
    expect(await old.drain()).toMatchObject([{ cmd: 'puback' }, { cmd: 'puback' }]);
  });

  test('counts retained messages; when full, drops waiting QoS 0 and closes a held publisher', async (owner) => {
    const broker = await startBroker(
      { server: { max_memory_bytes: LIMIT_BYTES, write_timeout: 1 } },
      { owner },
    );
    const sender = await broker.connect();
    const live = await subscriber(broker, 'live');
    await subscriber(broker, 'blocked', { qos: 1 }, { properties: { receiveMaximum: 1 } });
    await publishAll(sender, 'blocked', ['sent', 'waiting'], { qos: 1 });
    const accepted = await fillMemory(sender, (index) => `kept/${index}`, true);

    const droppedBefore = await broker.dropped('memory_full');
    await sender.publish('blocked', 'would wait');
    await sender.publish('live', 'passes through');
    expect(await broker.dropped('memory_full')).toBe(droppedBefore + 1);
    expect(await pending(live)).toEqual(['passes through']);

    const old = await broker.connect({ version: 4 });
    old.send(old.publishPacket('kept/new', 'held', { qos: 1, retain: true }));
    await old.expectClose();

    for (const index of numbers(accepted))
      await sender.publish(`kept/${index}`, '', { qos: 1, retain: true });
    expect(await sender.publish('kept/new', BLOCK, { qos: 1, retain: true })).toBeLessThan(0x80);
  });

  test('counts half-received packets, and frees them with their connections', async (owner) => {
    const broker = await startBroker({ server: { max_memory_bytes: LIMIT_BYTES } }, { owner });
    const idleBytes = await memoryUsed(broker);
    const clients = await Promise.all(numbers(40).map(() => broker.connect()));
    for (const client of clients) client.send(bytes(0x30, varint(1_000_000), 't', 0, Buffer.alloc(900_000)));
    await until(() => broker.metric('memory_refusals_total'));
    expect(await memoryUsed(broker)).toBeLessThan(LIMIT_BYTES * 1.25);
    for (const client of clients) client.drop();
    await until(async () => (await memoryUsed(broker)) < idleBytes + 100_000);
  });

  test('retained wills cannot pass it, though a known topic is still updated', async (owner) => {
    const limitBytes = 2 * 1_048_576;
    const broker = await startBroker({ server: { max_memory_bytes: limitBytes } }, { owner });
    const leaveWill = async (topic: string, payload: string) =>
      (await broker.connect({ will: { topic, payload, retain: true } })).hangUp();
    await leaveWill('status', 'on');
    for (const name of numbers(80)) await leaveWill(name + '/x'.repeat(199), 'deep');
    expect(await memoryUsed(broker)).toBeLessThan(limitBytes * 1.1);
    expect(await broker.dropped('memory_full')).toBeGreaterThan(0);

    await leaveWill('status', 'off');
    const client = await broker.connect();
    for (const name of numbers(10)) await client.publish(name + '/x'.repeat(199), '', { retain: true });
    expect(await pending(await subscriber(broker, 'status'))).toEqual(['off']);
  });

  test('everything that was counted is given back', async (owner) => {
    const broker = await startBroker(
      { server: { sys_interval: 0, queue_overflow: 'drop_oldest', max_queued_messages: 70 } },
      { owner },
    );
    const idleBytes = await memoryUsed(broker);
    const will = { topic: 't/will', payload: 'x' };
    const sessions = [persistent(4), persistent(5), persistent(5)];
    for (const session of sessions) {
      const client = await subscriber(broker, 't/#', { qos: 2 }, { ...session, will });
      await client.subscribe('$share/g/t/#', { qos: 1 });
    }
    const sender = await broker.connect();
    await publishAll(sender, 't/a', numbers(150), { qos: 1, retain: true });
    await sender.publish('t/b', BLOCK, { qos: 2, properties: { topicAlias: 1, messageExpiryInterval: 60 } });
    expect(await memoryUsed(broker)).toBeGreaterThan(idleBytes + BLOCK.length);

    await sender.publish('t/a', '', { retain: true });
    await sender.disconnect();
    for (const { clientId } of sessions) await (await broker.connect({ clientId })).disconnect();
    await until(async () => (await memoryUsed(broker)) === idleBytes);
    for (const gauge of [
      'sessions',
      'subscriptions',
      'retained_messages',
      'clients_connected',
      'messages_queued',
    ]) {
      expect(await broker.metric(gauge), gauge).toBe(0);
    }
  });
});
