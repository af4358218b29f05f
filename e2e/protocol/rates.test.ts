import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { sharedBroker, startBroker, unique } from '../support/index.js';
import { numbers, publishAll, stopwatch, subscriber } from './helpers.js';

describe.concurrent('publish rates', () => {
  const strict = sharedBroker({ server: { max_publish_rate: 20, publish_rate_grace: 2 } });

  test('max_publish_rate slows a client past its burst, loses nothing and spares its keep-alive', async (owner) => {
    const broker = await startBroker({ server: { max_publish_rate: 20, publish_rate_burst: 5 } }, { owner });
    const receiver = await subscriber(broker, 't');
    const elapsedMs = stopwatch();
    await publishAll(await broker.connect({ keepalive: 2 }), 't', numbers(75));
    expect(elapsedMs()).toBeGreaterThanOrEqual(3400);
    expect(await receiver.receivePayloads(75)).toEqual(numbers(75));
  });

  // At these rates, a client that was held back would outlast the test.
  test.for([
    { max_publish_rate: 1, publish_rate_burst: 100 },
    { max_publish_bytes_rate: 1, publish_bytes_burst: 200 },
  ])('%j lets each client send its own burst at once', async (server, owner) => {
    const broker = await startBroker({ server }, { owner });
    const receiver = await subscriber(broker, 't');
    for (const _ of numbers(2)) await publishAll(await broker.connect(), 't', numbers(100));
    expect(await receiver.drain()).toHaveLength(200);
  });

  test('max_publish_bytes_rate slows a client, and passes a message larger than the burst', async (owner) => {
    const broker = await startBroker({ server: { max_publish_bytes_rate: 10_000 } }, { owner });
    const receiver = await subscriber(broker, 't');
    const elapsedMs = stopwatch();
    const payloads = [Buffer.alloc(15_000), ...Array(10).fill(Buffer.alloc(1000))];
    await publishAll(await broker.connect({ version: 4 }), 't', payloads, { qos: 1 });
    expect(elapsedMs()).toBeGreaterThanOrEqual(1300);
    expect(await receiver.drain()).toHaveLength(11);
  });

  test.for([4, 5] as const)(
    'publish_rate_grace closes a level %i client that stays over the rate',
    async (version) => {
      const client = await strict.connect({ version });
      const elapsedMs = stopwatch();
      client.send(...numbers(2000).map(() => client.publishPacket('t')));
      await client.expectClose(0x96);
      expect(elapsedMs()).toBeGreaterThanOrEqual(1990);
    },
  );

  test('what a slowed client sent before it closed is all handled, its DISCONNECT too', async () => {
    const topic = unique();
    const receiver = await subscriber(strict, topic);
    const client = await strict.connect({ will: { topic, payload: 'false will' } });
    client.send(...numbers(25).map((payload) => client.publishPacket(topic, payload)), { cmd: 'disconnect' });
    await client.hangUp();
    expect(await receiver.receivePayloads(25)).toEqual(numbers(25));
    await receiver.expectNothing();
  });

  test("slowed clients' unread input is not mixed up", async () => {
    const exchange = async () => {
      const topic = unique();
      const receiver = await subscriber(strict, topic);
      const payloads = numbers(25).map((index) => `${topic} ${index};`.repeat(400));
      await publishAll(await strict.connect(), topic, payloads, { qos: 1 });
      expect(await receiver.receivePayloads(25)).toEqual(payloads);
    };
    await Promise.all(numbers(4).map(exchange));
  });

  test('publish_rate_grace starts afresh once a client has caught up', async () => {
    const client = await strict.connect();
    for (const _ of numbers(3)) {
      await publishAll(client, unique(), numbers(22));
      await sleep(1000);
    }
    await client.expectNothing();
  });
});
