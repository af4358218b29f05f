import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connectPacket, sharedBroker, unique } from '../support/index.js';
import { numbers, pending, persistent, stopwatch, subscriber, VERSIONS } from './helpers.js';

const broker = sharedBroker();

async function watchedWill(willDelayInterval?: number) {
  const topic = unique();
  const properties = willDelayInterval === undefined ? undefined : { willDelayInterval };
  return {
    watcher: await subscriber(broker, topic, { qos: 2 }),
    will: { topic, payload: 'gone', properties },
  };
}

describe.concurrent.for(VERSIONS)('%s', ([, version]) => {
  test('a lost connection publishes the will once, with its QoS and RETAIN', async () => {
    const { watcher, will } = await watchedWill();
    const session = persistent(version);
    const payload = Buffer.of(0, 0xff, 0xc0);
    (await broker.connect({ ...session, will: { ...will, payload, qos: 2, retain: true } })).drop();
    expect(await watcher.receive()).toMatchObject({ payload, qos: 2, retain: false });
    expect(await (await subscriber(broker, will.topic)).receive()).toMatchObject({ payload, retain: true });
    await (await broker.connect(session)).hangUp();
    await watcher.expectNothing();
  });

  test('DISCONNECT discards the will', async () => {
    const { watcher, will } = await watchedWill();
    await (await broker.connect({ version, will })).disconnect();
    await watcher.expectNothing();
  });

  test.for([
    ['a forbidden packet', Buffer.of(0x00, 0x00)],
    ['a malformed DISCONNECT', Buffer.of(0xe1, 0x00)],
  ] as const)('%s publishes the will, unretained', async ([, bytes]) => {
    const { watcher, will } = await watchedWill();
    (await broker.connect({ version, will })).send(bytes);
    expect(await watcher.receivePayloads(1)).toEqual(['gone']);
    await (await subscriber(broker, will.topic)).expectNothing();
  });

  test("on a takeover, the old will comes before the new connection's first message", async () => {
    const { watcher, will } = await watchedWill();
    const options = { ...persistent(version), will: { ...will, payload: 'off', retain: true } };
    await broker.connect(options);
    for (const _ of numbers(50)) {
      const client = await broker.open(version);
      client.send(connectPacket(options), client.publishPacket(will.topic, 'on', { retain: true }));
      expect(await watcher.receivePayloads(2)).toEqual(['off', 'on']);
    }
    expect(await pending(await subscriber(broker, will.topic))).toEqual(['on']);
  });
});

describe.concurrent('v5', () => {
  test.for([0x04, 0x80])(
    '[MQTT-3.1.2-8] DISCONNECT with reason %i publishes the will',
    async (reasonCode) => {
      const { watcher, will } = await watchedWill();
      await (await broker.connect({ will })).disconnect({ reasonCode });
      expect(await watcher.receivePayloads(1)).toEqual(['gone']);
    },
  );

  test('a refused CONNECT leaves no will', async () => {
    const { watcher, will } = await watchedWill();
    await broker.tryConnect({ will, properties: { authenticationMethod: 'GUESS' } });
    await watcher.expectNothing();
  });

  test('a will cannot write to $SYS', async () => {
    const topic = `$SYS/${unique()}`;
    const watcher = await subscriber(broker, topic);
    const client = await broker.open();
    await client.tryConnect({ will: { topic, payload: 'forged', retain: true } });
    await client.hangUp();
    await watcher.expectNothing();
    await (await subscriber(broker, topic)).expectNothing();
  });

  test('[MQTT-3.1.3-9] a delayed will waits, and keeps its properties and its whole lifetime', async () => {
    const { watcher, will } = await watchedWill();
    const forwarded = {
      payloadFormatIndicator: true,
      contentType: 'text/plain',
      responseTopic: 'reply',
      correlationData: Buffer.of(1, 2),
      userProperties: { b: ['2', '1'], a: '3' },
    };
    const properties = { ...forwarded, willDelayInterval: 2, messageExpiryInterval: 2 };
    const client = await broker.connect({ ...persistent(), will: { ...will, properties } });
    const elapsedMs = stopwatch();
    client.drop();
    const message = await watcher.receive();
    expect(elapsedMs()).toBeGreaterThanOrEqual(1990);
    expect(message.properties).toEqual({ ...forwarded, messageExpiryInterval: expect.toBeOneOf([1, 2]) });
  });

  test.for(['a reconnection', 'a takeover'])(
    '[MQTT-3.1.3-9] %s within the delay cancels the will',
    async (kind) => {
      const { watcher, will } = await watchedWill(3);
      const session = persistent();
      const client = await broker.connect({ ...session, will });
      if (kind === 'a reconnection') await client.hangUp();
      await (await broker.connect(session)).disconnect();
      await sleep(3500);
      await watcher.expectNothing();
    },
  );

  test.for([0, 1])('section 3.1.3.2.2 a session expiry of %i s cuts the delay short', async (seconds) => {
    const { watcher, will } = await watchedWill(3600);
    const client = await broker.connect({ ...persistent(5, seconds), will });
    const elapsedMs = stopwatch();
    client.drop();
    expect(await watcher.receivePayloads(1)).toEqual(['gone']);
    expect(elapsedMs()).toBeGreaterThanOrEqual(seconds * 990);
  });

  test.for(['connected', 'offline'])(
    'section 3.1.4 a clean start sends the delayed will of one %s',
    async (state) => {
      const { watcher, will } = await watchedWill(3600);
      const client = await broker.connect({ ...persistent(), will });
      if (state === 'offline') await client.hangUp();
      await watcher.expectNothing();
      await broker.connect({ clientId: client.clientId });
      expect(await pending(watcher)).toEqual(['gone']);
    },
  );
});
