import { expect, test } from 'vitest';
import { freePort, sharedBroker, unique } from '../support/index.js';
import {
  messagesIn,
  numbers,
  offlineSubscriber,
  pending,
  persistent,
  publishAll,
  subscriber,
} from './helpers.js';

const a = { port: 0 };
const b = { port: 0 };
const broker = sharedBroker(async () => {
  a.port = await freePort();
  b.port = await freePort();
  return {
    listeners: [
      { ...a, mount_point: 'a/' },
      { ...b, mount_point: 'bé/x/' },
    ],
  };
});

test.for([4, 5] as const)(
  'level %i: the prefix is added on the way in and removed on the way out',
  async (version) => {
    const topic = unique();
    const tenant = await subscriber(broker, topic, { qos: 1 }, { ...b, version });
    const stranger = await subscriber(broker, '#', {}, a);
    const operator = await subscriber(broker, `+/x/${topic}`);
    await tenant.publish(topic, 'up', { qos: 1 });
    await operator.publish(`bé/x/${topic}`, 'down');
    await operator.publish(topic, 'outside');
    expect(await tenant.drain()).toMatchObject([
      { topic, payload: Buffer.from('up') },
      { topic, payload: Buffer.from('down') },
    ]);
    expect(await operator.drain()).toMatchObject([{ topic: `bé/x/${topic}` }, { topic: `bé/x/${topic}` }]);
    await stranger.expectNothing();
    await tenant.unsubscribe(topic);
    await tenant.publish(topic);
    await tenant.expectNothing();
  },
);

test('the same client id is a separate session under each mount point', async () => {
  const topic = unique();
  const session = await offlineSubscriber(broker, topic, { qos: 1 }, { ...persistent(), ...a });
  const sender = await broker.connect(a);
  await sender.publish(topic, 'for a', { qos: 1 });
  const namesakes = [
    await broker.connect({ ...session, ...b }),
    await broker.connect({ ...session, port: broker.port }),
  ];
  expect(await (await broker.connect(session)).drain()).toMatchObject([{ topic }]);
  for (const namesake of namesakes) {
    expect(namesake.connack.sessionPresent).toBe(false);
    await namesake.expectNothing();
  }
});

test('an unmounted client cannot take a tenant over by spelling the prefix in its id', async () => {
  const tenant = await broker.connect(a);
  await broker.connect({ clientId: `a/${tenant.clientId}` });
  await tenant.expectNothing();
});

test('wills, retained messages and aliases stay under their mount point', async () => {
  const root = unique();
  const client = await broker.connect({ ...a, will: { topic: `${root}/will`, payload: 'x', retain: true } });
  await client.publish(`${root}/alias`, '', { properties: { topicAlias: 1 } });
  await client.publish('', 'x', { retain: true, properties: { topicAlias: 1 } });
  await client.hangUp();
  const neighbour = await subscriber(broker, `${root}/#`, {}, a);
  expect(
    messagesIn(await neighbour.drain())
      .map(({ topic }) => topic)
      .sort(),
  ).toEqual([`${root}/alias`, `${root}/will`]);
  await (await subscriber(broker, '#', {}, b)).expectNothing();
  await (await subscriber(broker, `${root}/#`)).expectNothing();
});

test('share groups of one name are apart under each mount point', async () => {
  const topic = unique();
  const ours = await subscriber(broker, `$share/g/${topic}`, {}, a);
  const theirs = await subscriber(broker, `$share/g/${topic}`, {}, b);
  await publishAll(ours, topic, numbers(4));
  expect(await ours.drain()).toMatchObject(numbers(4).map(() => ({ topic })));
  await theirs.expectNothing();
});

test("a tenant's # reaches neither the parent of its mount point nor an empty topic", async () => {
  const operator = await broker.connect();
  const live = await subscriber(broker, '#', { rh: 2 }, b);
  for (const topic of ['bé/x', 'bé/x/']) await operator.publish(topic, 'outside', { retain: true });
  await live.expectNothing();
  await (await subscriber(broker, '#', {}, b)).expectNothing();
});

test("a tenant does not see the broker's $SYS", async () => {
  expect(await (await subscriber(broker, '$SYS/broker/version')).receivePayloads(1)).toEqual([
    expect.stringMatching(/^mercurio/),
  ]);
  await (await subscriber(broker, '$SYS/#', {}, a)).expectNothing();
});

test("v5 [MQTT-4.7.2-1] a tenant's wildcard does not match its own $ topics", async () => {
  const topic = `$${unique()}/x`;
  const wild = await subscriber(broker, '#', { rh: 2 }, b);
  const exact = await subscriber(broker, topic, {}, b);
  await exact.publish(topic, 'hidden', { retain: true });
  expect(await pending(exact)).toEqual(['hidden']);
  await wild.expectNothing();
  await (await subscriber(broker, '+/x', {}, b)).expectNothing();
});

test('a topic that the prefix would push past 65,535 bytes is refused', async () => {
  const operator = await subscriber(broker, 'a/+', { rh: 2 });
  const client = await broker.connect(a);
  client.send(client.publishPacket('x'.repeat(65_535)));
  await client.expectClose(0x90);
  await operator.expectNothing();
});
