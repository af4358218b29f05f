import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Aedes } from 'aedes';
import { generate, parser } from 'mqtt-packet';
import { expect, onTestFinished, test } from 'vitest';
import { runTraffic } from './traffic.js';

const shape = { publishers: 2, subscribers: 2, qos: 0, window: 8, payloadBytes: 64 };

async function listen(onSocket) {
  const server = createServer({ noDelay: true }, onSocket).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return server.address().port;
}

/** Runs a load on Aedes through a proxy that sends `tamper(delivery, sequence)` in place of each delivery. */
async function runThrough(tamper, overrides = {}) {
  const aedes = await Aedes.createBroker();
  onTestFinished(() => aedes.close());
  const brokerPort = await listen((socket) => aedes.handle(socket));
  const port = await listen((client) => {
    const broker = connect({ port: brokerPort, host: '127.0.0.1', noDelay: true });
    const packets = parser().on('packet', (packet) => {
      const forwarded = packet.cmd === 'publish' ? tamper(packet, packet.payload.readInt32BE(4)) : [packet];
      for (const each of forwarded) client.write(generate(each));
    });
    broker.on('data', (bytes) => packets.parse(bytes)).on('error', () => client.destroy());
    client.on('error', () => broker.destroy()).pipe(broker);
  });
  const target = {
    port,
    transport: 'tcp',
    protocol: '3.1.1',
    pids: [process.pid],
    warmUpSeconds: 0,
    seconds: 1,
  };
  return runTraffic({ ...shape, ...overrides }, target);
}

test.each([0, 1, 2])('a QoS %i run counts when every message arrives once and in order', async (qos) => {
  const sample = await runThrough((packet) => [packet], { qos, window: 1 });

  expect(sample.perSecond).toBeGreaterThan(0);
});

test('a lost message voids the run', async () => {
  const run = runThrough((packet, sequence) => (sequence === 3 ? [] : [packet]));

  await expect(run).rejects.toThrow(/lost or reordered: got message 4 of publisher \d in place of 3/);
});

test('messages lost with none after them void the run, and no more than a window was sent', async () => {
  const run = runThrough((packet, sequence) => (sequence >= 3 ? [] : [packet]));

  await expect(run).rejects.toThrow('lost: 16 messages never arrived');
});

test('a repeated message voids the run', async () => {
  const run = runThrough((packet, sequence) => (sequence === 3 ? [packet, packet] : [packet]));

  await expect(run).rejects.toThrow(/repeated: got message 3 of publisher \d in place of 4/);
});

test('two swapped messages void the run', async () => {
  const held = [];
  const run = runThrough(
    (packet, sequence) => {
      held.unshift(packet);
      return sequence === 3 ? [] : held.splice(0);
    },
    { publishers: 1, subscribers: 1 },
  );

  await expect(run).rejects.toThrow('lost or reordered: got message 4 of publisher 0 in place of 3');
});

test('a message from outside the subscription voids the run', async () => {
  const run = runThrough((packet) => {
    packet.payload.writeInt32BE(0);
    return [packet];
  });

  await expect(run).rejects.toThrow('sub1: got a message of publisher 0, to which it did not subscribe');
});
