import { describe, expect, test } from 'vitest';
import {
  type RawClient,
  sharedBroker,
  startBroker,
  type TestBroker,
  unique,
  until,
} from '../support/index.js';
import {
  messagesIn,
  numbers,
  offlineSubscriber,
  pending,
  persistent,
  publishAll,
  subscriber,
} from './helpers.js';

async function group(broker: TestBroker, size: number) {
  const topic = unique();
  const members: RawClient[] = [];
  while (members.length < size) members.push(await subscriber(broker, `$share/g/${topic}`));
  return { topic, members, sender: await broker.connect() };
}

const sharesOf = (members: RawClient[]) => Promise.all(members.map(pending));

describe.concurrent.for(['round_robin', 'random', 'sticky', 'hash'])('the strategy %s', (strategy) => {
  const broker = sharedBroker({
    server: { shared_subscription_strategy: strategy, max_queued_messages: 10 },
  });

  test('gives each message to exactly one member, in its own pattern', async () => {
    const { topic, members, sender } = await group(broker, 3);
    await publishAll(sender, topic, numbers(300));
    const shares = await sharesOf(members);
    expect(shares.flat().sort()).toEqual(numbers(300).sort());
    const isEveryThird = shares.every(
      (share) => new Set(share.map((payload) => Number(payload) % 3)).size === 1,
    );
    expect(isEveryThird).toBe(strategy === 'round_robin');
    const busyMembers = shares.filter((share) => share.length > 0).length;
    expect(busyMembers).toBe(strategy === 'sticky' || strategy === 'hash' ? 1 : 3);
  });

  test('spreads many publishers over the members, unless it is sticky', async () => {
    const { topic, members } = await group(broker, 2);
    for (const name of numbers(40))
      await (await broker.connect({ clientId: `sensor-${name}` })).publish(topic);
    const busyMembers = (await sharesOf(members)).filter((share) => share.length > 0).length;
    expect(busyMembers).toBe(strategy === 'sticky' ? 1 : 2);
  });

  test('prefers a connected member, and falls back on an offline one', async () => {
    const topic = unique();
    const filter = `$share/g/${topic}`;
    const away = await offlineSubscriber(broker, filter);
    const sender = await broker.connect();
    await sender.publish(topic, 'nobody here', { qos: 1 });
    const present = await subscriber(broker, filter, { qos: 1 });
    await publishAll(sender, topic, numbers(20), { qos: 1 });
    expect(await pending(present)).toEqual(numbers(20));
    expect(await pending(await broker.connect(away))).toEqual(['nobody here']);
  });

  test('passes over a member whose queue is full', async () => {
    const topic = unique();
    const narrow = { properties: { receiveMaximum: 1 } };
    const first = await subscriber(broker, `$share/g/${topic}`, { qos: 1 }, narrow);
    const second = await subscriber(broker, `$share/g/${topic}`, { qos: 1 }, narrow);
    await publishAll(await broker.connect(), topic, numbers(22), { qos: 1 });
    const received = [...(await first.receivePayloads(11)), ...(await second.receivePayloads(11))];
    expect(received.sort()).toEqual(numbers(22).sort());
  });

  if (strategy === 'hash') {
    test('sends wills round robin', async () => {
      const { topic, members } = await group(broker, 2);
      const device = { clientId: unique(), will: { topic, payload: 'gone' } };
      for (const _ of numbers(4)) await (await broker.connect(device)).hangUp();
      expect((await sharesOf(members)).map((share) => share.length)).toEqual([2, 2]);
    });
  }
});

describe('with defaults', () => {
  const broker = sharedBroker();

  test('v5 section 4.8.2 each group, and each plain subscription, gets a copy of its own', async () => {
    const topic = unique();
    const client = await broker.connect();
    const filters = [topic, `$share/a/${topic}`, `$share/b/${topic}`, `$share/a/${topic}/#`];
    for (const [index, filter] of filters.entries()) {
      await client.subscribe(filter, { properties: { subscriptionIdentifier: index + 1 } });
    }
    await client.publish(topic);
    const copies = messagesIn(await client.drain());
    expect(copies.map((copy) => copy.properties?.subscriptionIdentifier).sort()).toEqual([1, 2, 3, 4]);
  });

  test('v5 [MQTT-4.8.2-3] each member, of any version, gets its own QoS until it leaves', async () => {
    const topic = unique();
    const low = await subscriber(broker, `$share/g/${topic}`, { qos: 0 }, { version: 3 });
    const high = await subscriber(broker, `$share/g/${topic}`, { qos: 1 });
    const sender = await broker.connect();
    await publishAll(sender, topic, numbers(2), { qos: 1 });
    expect(await low.drain()).toMatchObject([{ topic, qos: 0 }]);
    expect(await high.drain()).toMatchObject([{ topic, qos: 1 }]);
    expect(await high.unsubscribe(topic)).toBe(0x11);
    expect(await high.unsubscribe(`$share/g/${topic}`)).toBe(0);
    await publishAll(sender, topic, numbers(2), { qos: 1 });
    expect(await pending(low)).toEqual(numbers(2));
  });

  test("a lost member's messages wait for it, and move on when its session expires", async () => {
    const topic = unique();
    const filter = `$share/g/${topic}`;
    const session = persistent();
    await subscriber(broker, filter, { qos: 1 }, session);
    const sender = await broker.connect();
    await publishAll(sender, topic, numbers(10), { qos: 1 });
    const other = await subscriber(broker, filter, { qos: 1 });
    const lost = await broker.connect(session);
    expect(await pending(lost)).toEqual(numbers(10));
    await lost.hangUp();
    await publishAll(sender, topic, numbers(100, 10), { qos: 1 });
    expect(await other.receivePayloads(100)).toEqual(numbers(100, 10));
    await other.expectNothing();

    await (await broker.connect(session)).disconnect({ properties: { sessionExpiryInterval: 1 } });
    expect(await other.receivePayloads(10)).toEqual(numbers(10));
  });

  test('v5 [MQTT-4.8.2-5, -6] queued messages move on, but not a sent QoS 2 or a refused one', async () => {
    const topic = unique();
    const filter = `$share/g/${topic}`;
    const leaving = await subscriber(broker, filter, { qos: 2 }, { properties: { receiveMaximum: 1 } });
    const sender = await broker.connect();
    await sender.publish(topic, 'refused', { qos: 1 });
    await sender.publish(topic, 'sent', { qos: 2 });
    await sender.publish(topic, 'queued', { qos: 2 });
    const other = await subscriber(broker, filter, { qos: 1, properties: { subscriptionIdentifier: 8 } });
    leaving.send({ cmd: 'puback', messageId: (await leaving.next('publish')).messageId, reasonCode: 0x80 });
    await leaving.next('publish');
    await leaving.hangUp();
    expect(await other.drain()).toMatchObject([
      { payload: Buffer.from('queued'), qos: 1, dup: false, properties: { subscriptionIdentifier: 8 } },
    ]);
  });

  test('what no member can take when a session ends is counted as no_share_member', async () => {
    const topic = unique();
    const only = await subscriber(broker, `$share/g/${topic}`, { qos: 1 });
    await publishAll(await broker.connect(), topic, numbers(3), { qos: 1 });
    const droppedBefore = await broker.dropped('no_share_member');
    await only.hangUp();
    await until(async () => (await broker.dropped('no_share_member')) > droppedBefore);
    expect(await broker.dropped('no_share_member')).toBe(droppedBefore + 3);
  });
});

test('shared_subscription_redelivery = disconnect hands over at once, if a member is connected', async () => {
  const broker = await startBroker({ server: { shared_subscription_redelivery: 'disconnect' } });
  const away = await offlineSubscriber(broker, '$share/g/t');
  const session = persistent();
  const first = await subscriber(broker, '$share/g/t', { qos: 2 }, session);
  await first.subscribe('own', { qos: 1 });
  const sender = await broker.connect();
  await sender.publish('t', 'exactly once', { qos: 2 });
  await sender.publish('own', 'not shared', { qos: 1 });
  await publishAll(sender, 't', numbers(100), { qos: 1 });
  await first.hangUp();

  const second = await broker.connect(session);
  expect(await pending(second)).toHaveLength(64);
  const other = await subscriber(broker, '$share/g/t', { qos: 2 });
  await second.hangUp();
  expect(await other.receivePayloads(100)).toEqual(numbers(100));
  expect(await pending(await broker.connect(session))).toEqual(['exactly once', 'not shared']);
  await (await broker.connect(away)).expectNothing();
  expect(await broker.metric('messages_dropped_total')).toBe(0);
});
