import fc from 'fast-check';
import { expect, test } from 'vitest';
import { logIn, openSocket, openWebSocket } from '../listeners/clients.js';
import { connectPacket, freePort, sharedBroker, unique, until } from '../support/index.js';
import { numbers, persistent, subscriber } from './helpers.js';

const ports = { websocket: 0 };
const broker = sharedBroker(async () => {
  ports.websocket = await freePort();
  return {
    server: { websocket_port: ports.websocket, max_queued_qos0_messages: 10_000, write_timeout: 3600 },
  };
});

test.for([
  ['TCP', 0],
  ['TCP', 2],
  ['WebSocket', 2],
] as const)(
  "over %s, a stalled member's QoS %i queue moves on when its socket breaks",
  async ([carrier, qos]) => {
    const topic = unique();
    const stalled = await logIn(carrier === 'TCP' ? openSocket(broker.port) : openWebSocket(ports.websocket));
    await stalled.subscribe(`$share/g/${topic}`, { qos });
    stalled.stopReading();
    const sender = await broker.connect();
    const block = Buffer.alloc(500_000);
    while ((await broker.metric('messages_queued')) < 8) await sender.publish(topic, block, { qos });
    await sender.publish(topic, 'last', { qos });

    const other = await subscriber(broker, `$share/g/${topic}`, { qos });
    stalled.drop();
    let message = await other.receive();
    while (message.payload.length === block.length) message = await other.receive();
    expect(String(message.payload)).toBe('last');
  },
);

test('a client that ends its stream right after its requests still gets the answers', async () => {
  const client = await broker.open();
  // Stopped, the broker finds the requests and the end of the stream in one turn.
  broker.signal('SIGSTOP');
  const requests = [connectPacket(), client.publishPacket(unique(), Buffer.alloc(100), { qos: 1 })];
  client.send(...requests);
  await new Promise((resolve) => client.stream.end(resolve));
  broker.signal('SIGCONT');
  expect(await client.waitForClose()).toMatchObject([{ cmd: 'connack' }, { cmd: 'puback' }]);
});

test('a stalled client that ends its stream is let go at once', async () => {
  const topic = unique();
  const watcher = await subscriber(broker, `${topic}/will`);
  const stalled = await subscriber(broker, topic, {}, { will: { topic: `${topic}/will`, payload: 'gone' } });
  stalled.stopReading();
  while ((await broker.metric('messages_queued')) < 8) await watcher.publish(topic, Buffer.alloc(500_000));
  stalled.stream.end();
  expect(await watcher.receivePayloads(1)).toEqual(['gone']);
});

test('a client that asks without reading is no longer read from, and gets every answer later', async () => {
  const client = await broker.connect();
  const unsubscriptions = Array(20_000).fill('a');
  const request = client.encode({ cmd: 'unsubscribe', messageId: 1, unsubscriptions });
  const count = 400;
  const receivedBefore = await broker.metric('bytes_received_total');
  client.stopReading();
  client.send(...Array(count).fill(request));
  let received = 0;
  await until(async () => {
    const last = received;
    received = (await broker.metric('bytes_received_total')) - receivedBefore;
    return received > 0 && received === last;
  });
  expect(received).toBeLessThan(count * request.length);

  client.resumeReading();
  for (const _ of numbers(count)) await client.next('unsuback');
});

test('messages of mixed sizes stay intact for receivers of every kind that stall in turn', async () => {
  const topic = unique();
  const receivers = [
    await subscriber(broker, topic, {}, { version: 4 }),
    await subscriber(broker, topic, { qos: 1 }),
    await subscriber(broker, topic, { qos: 1, properties: { subscriptionIdentifier: 300 } }),
    await subscriber(broker, topic, { qos: 1 }, persistent(4)),
  ];
  const sender = await broker.connect();
  const size = fc.oneof(fc.nat(200), fc.integer({ min: 4000, max: 4200 }), fc.nat(70_000));
  const plans = fc.sample(fc.tuple(size, fc.constantFrom(0, 0, 0, 1), fc.boolean()), {
    seed: 3,
    numRuns: 1200,
  });
  const sent = plans.map(([bytes, qos, hasProperties], index) => {
    const properties = hasProperties ? { messageExpiryInterval: 600 } : undefined;
    return sender.publishPacket(topic, Buffer.alloc(bytes, `${index},`), { qos, properties });
  });

  for (const receiver of receivers) receiver.stopReading();
  const turn = sent.length / receivers.length;
  for (const [index, receiver] of receivers.entries()) {
    sender.send(...sent.slice(index * turn, (index + 1) * turn));
    await sender.drain();
    receiver.resumeReading();
  }
  for (const receiver of receivers) {
    for (const [index, { payload }] of sent.entries()) {
      const received = (await receiver.receive()).payload as Buffer;
      if (!received.equals(payload as Buffer)) expect.unreachable(`message ${index} was altered`);
    }
    await receiver.expectNothing();
  }
});
