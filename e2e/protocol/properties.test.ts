import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { sharedBroker, startBroker, unique } from '../support/index.js';
import { bytes, packet, properties } from './bytes.js';
import { messagesIn, offlineSubscriber, pending, persistent, stopwatch, subscriber } from './helpers.js';

const broker = sharedBroker();

describe('v5 message properties', () => {
  const forwarded = {
    payloadFormatIndicator: true,
    contentType: 'application/json; é',
    responseTopic: 'reply/here',
    correlationData: Buffer.of(0, 0xff, 0xc0),
    userProperties: { unit: ['°C', 'K'], '': 'nameless' },
  };

  test('[MQTT-3.3.2-4, -15, -16, -17, -20] reach live, queued and retained receivers unaltered', async () => {
    const topic = unique();
    const live = await subscriber(broker, topic);
    const old = await subscriber(broker, topic, { qos: 1 }, { version: 4 });
    const session = await offlineSubscriber(broker, topic);
    await (await broker.connect()).publish(topic, '{}', { qos: 1, retain: true, properties: forwarded });
    for (const client of [live, await broker.connect(session), await subscriber(broker, topic)]) {
      expect((await client.receive()).properties).toEqual(forwarded);
    }
    expect(await old.receivePayloads(1)).toEqual(['{}']);
  });

  test('[MQTT-3.3.2-18] user properties keep their order around properties that the broker rewrites', async () => {
    const topic = unique();
    const client = await subscriber(broker, topic, { properties: { subscriptionIdentifier: 1 } });
    const chunks: Buffer[] = [];
    client.stream.on('data', (chunk) => chunks.push(chunk));
    const pairs = [bytes(0x26, 'b', '1'), bytes(0x26, 'a', '2'), bytes(0x26, 'b', '0')] as const;
    const [alias, expiry] = [bytes(0x23, 0, 1), bytes(0x02, 0, 0, 1, 0)];
    client.send(packet(0x30, topic, properties(pairs[0], alias, pairs[1], expiry, pairs[2])));
    expect((await client.receive()).properties).not.toHaveProperty('topicAlias');
    const offsets = pairs.map((pair) => Buffer.concat(chunks).indexOf(pair));
    expect(offsets).not.toContain(-1);
    expect(offsets).toEqual(offsets.toSorted((left, right) => left - right));
  });

  test('section 4.10 a request is answered on its Response Topic', async () => {
    const [requests, responseTopic] = [unique(), unique()];
    const responder = await subscriber(broker, requests);
    const requester = await subscriber(broker, responseTopic);
    const correlationData = Buffer.from('call 1');
    await requester.publish(requests, 'ping', { properties: { responseTopic, correlationData } });
    const { responseTopic: replyTo = '', ...echoed } = (await responder.receive()).properties ?? {};
    await responder.publish(replyTo, 'pong', { properties: echoed });
    expect(await requester.receive()).toMatchObject({
      payload: Buffer.from('pong'),
      properties: { correlationData },
    });
  });

  test('user properties and reason strings are accepted on every packet that may have them', async () => {
    const topic = unique();
    const userProperties = { key: ['a', 'b'] };
    const explained = { reasonCode: 0, properties: { reasonString: 'fine', userProperties } };
    const client = await broker.connect({ properties: { userProperties } });
    await client.subscribe(topic, { qos: 2, properties: { userProperties } });
    client.send(client.publishPacket(topic, '', { qos: 2, messageId: 9 }), {
      cmd: 'pubrel',
      messageId: 9,
      ...explained,
    });
    const { messageId } = await client.take('publish');
    client.send({ cmd: 'pubrec', messageId, ...explained }, { cmd: 'pubcomp', messageId, ...explained });
    client.send({
      cmd: 'unsubscribe',
      messageId: 2,
      unsubscriptions: [topic],
      properties: { userProperties },
    });
    expect((await client.drain()).map(({ cmd }) => cmd)).toEqual(['pubrec', 'pubcomp', 'pubrel', 'unsuback']);
    client.send({ cmd: 'disconnect', ...explained });
    await client.expectClose();
  });
});

describe.concurrent('v5 message expiry', () => {
  test('[MQTT-3.3.2-5, -6] a waiting message ages, and is dropped and counted when its time is up', async (owner) => {
    const own = await startBroker({}, { owner });
    const session = await offlineSubscriber(own, 't');
    const old = await offlineSubscriber(own, 't', { qos: 1 }, persistent(4));
    const sender = await own.connect();
    const elapsedMs = stopwatch();
    await sender.publish('t', 'stale', { qos: 1, properties: { messageExpiryInterval: 1 } });
    await sender.publish('t', 'fresh', { qos: 1, retain: true, properties: { messageExpiryInterval: 600 } });
    await sleep(2100);
    for (const client of [await own.connect(session), await subscriber(own, 't')]) {
      const { payload, properties } = await client.receive();
      expect(String(payload)).toBe('fresh');
      expect(properties?.messageExpiryInterval).toBeLessThanOrEqual(598);
      expect(properties?.messageExpiryInterval).toBeGreaterThanOrEqual(599 - elapsedMs() / 1000);
    }
    expect(await pending(await own.connect(old))).toEqual(['fresh']);
    expect(await own.dropped('expired')).toBe(2);
  });

  test('[MQTT-4.3.3-7] a QoS 2 message does not expire once it was sent', async () => {
    const topic = unique();
    const session = persistent();
    const client = await subscriber(broker, topic, { qos: 2 }, session);
    await (await broker.connect()).publish(topic, 'begun', {
      qos: 2,
      properties: { messageExpiryInterval: 1 },
    });
    await client.next('publish');
    await client.hangUp();
    await sleep(2100);
    expect(await (await broker.connect(session)).receivePayloads(1)).toEqual(['begun']);
  });
});

describe('v5 topic aliases', () => {
  const aliasing = sharedBroker({ server: { send_topic_aliases: true, max_topic_alias: 0 } });

  test('[MQTT-3.3.2-12] an alias stands for the topic last given with it', async () => {
    const root = unique();
    const receiver = await subscriber(broker, `${root}/+`, {}, { properties: { topicAliasMaximum: 5 } });
    const sender = await broker.connect();
    const steps = [
      [`${root}/a`, 1],
      [`${root}/b`, 10],
      ['', 1],
      [`${root}/c`, 1],
      ['', 1],
      ['', 10],
    ] as const;
    for (const [topic, topicAlias] of steps) await sender.publish(topic, '', { properties: { topicAlias } });
    const messages = messagesIn(await receiver.drain());
    expect(messages.map(({ topic }) => topic.at(-1)).join('')).toBe('abaccb');
    // send_topic_aliases is off by default.
    expect(messages.filter((message) => message.properties?.topicAlias)).toEqual([]);
  });

  test('[MQTT-3.3.2-7] an alias ends with its connection', async () => {
    const session = persistent();
    await (await broker.connect(session)).publish(unique(), '', { properties: { topicAlias: 1 } });
    const client = await broker.connect(session);
    client.send(client.publishPacket('', '', { properties: { topicAlias: 1 } }));
    await client.expectClose(0x82);
  });

  test('max_topic_alias = 0 announces none and accepts none', async () => {
    const client = await aliasing.connect();
    expect(client.connack.properties?.topicAliasMaximum ?? 0).toBe(0);
    client.send(client.publishPacket('t', '', { properties: { topicAlias: 1 } }));
    await client.expectClose(0x94);
  });

  test("[MQTT-3.3.2-11] send_topic_aliases shortens repeats, within the client's maximum", async () => {
    const root = unique();
    const willing = await subscriber(aliasing, `${root}/+`, {}, { properties: { topicAliasMaximum: 2 } });
    const unwilling = await subscriber(aliasing, `${root}/+`);
    const topics = [...'aabcabcca'].map((name) => `${root}/${name}`);
    for (const topic of topics) await unwilling.publish(topic);
    expect(await unwilling.drain()).toMatchObject(topics.map((topic) => ({ topic })));

    const messages = messagesIn(await willing.drain());
    const known = new Map();
    const resolved = messages.map(({ topic, properties }) => {
      if (properties?.topicAlias !== undefined && topic !== '') known.set(properties.topicAlias, topic);
      return topic || known.get(properties?.topicAlias);
    });
    expect(resolved).toEqual(topics);
    expect(messages[1]?.topic).toBe('');
    expect([...known.keys()]).toEqual([1, 2]);
  });

  test('[MQTT-3.3.2-7] a message first sent under an alias is resent with its topic', async () => {
    const topic = unique();
    const session = { ...persistent(), properties: { sessionExpiryInterval: 60, topicAliasMaximum: 2 } };
    const client = await subscriber(aliasing, topic, { qos: 1 }, session);
    await client.publish(topic, '', { qos: 1 });
    await client.receive();
    await client.publish(topic, '', { qos: 1 });
    expect((await client.next('publish')).topic).toBe('');
    expect(await (await aliasing.connect(session)).next('publish')).toMatchObject({ topic, dup: true });
  });

  test('a message skipped for its size defines no alias', async () => {
    const topic = unique();
    const properties = { topicAliasMaximum: 2, maximumPacketSize: 100 };
    const client = await subscriber(aliasing, topic, {}, { properties });
    await client.publish(topic, Buffer.alloc(100));
    await client.publish(topic, 'small');
    expect(await client.drain()).toMatchObject([{ topic }]);
  });
});
