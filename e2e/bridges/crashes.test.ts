import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { connect, type MqttClient } from 'mqtt';
import { expect, onTestFinished, test } from 'vitest';
import { newSqlite } from '../storage/databases.js';
import { startBroker, type TestBroker, until } from '../support/index.js';
import { bothWays, bridgeTo, numbers, startCable, untilState } from './support.js';

/** `BRIDGE_FAULTS=200 BRIDGE_SEED=7` makes a soak of it. */
const FAULTS = Number(process.env.BRIDGE_FAULTS ?? 4);
const SEED = Number(process.env.BRIDGE_SEED ?? 1);
const MAX_UNCONFIRMED = 200;

function deviceOf({ port }: TestBroker, clientId: string): MqttClient {
  const options = { clientId, clean: false, reconnectPeriod: 20, resubscribe: false };
  const client = connect(`mqtt://127.0.0.1:${port}`, options).on('error', () => {});
  onTestFinished(() => void client.end(true));
  return client;
}

/** Numbered QoS 2 messages from a device of one broker to a device of the other. */
async function startStream(from: TestBroker, to: TestBroker, topic: string) {
  const received: string[] = [];
  await deviceOf(to, 'reader')
    .on('message', (_topic, payload) => received.push(String(payload)))
    .subscribeAsync(topic, { qos: 2 });
  const writer = deviceOf(from, 'writer');
  let sent = 0;
  const timer = setInterval(() => {
    for (let burst = 0; burst < 10 && sent - received.length < MAX_UNCONFIRMED && writer.connected; burst++) {
      writer.publish(topic, String(sent++), { qos: 2 });
    }
  }, 5);
  onTestFinished(() => clearInterval(timer));
  return {
    async moves() {
      const before = received.length;
      await until(() => received.length > before, `${topic} to move`);
    },
    async finish() {
      clearInterval(timer);
      await until(() => received.at(-1) === String(sent - 1), `the last of ${topic}`);
      expect(received).toEqual(numbers(sent));
    },
  };
}

test(
  'QoS 2 crosses both ways exactly once and in order, through cut links and crashes of either broker',
  async () => {
    const far = await startBroker({ storage: (await newSqlite()).storage });
    const cable = await startCable(far.port);
    const bridge = bridgeTo(cable.port, bothWays('t/#', 2), {
      protocol_version: SEED % 2 ? 'mqttv5' : 'mqttv311',
    });
    const near = await startBroker({ storage: (await newSqlite()).storage, bridges: [bridge] });
    await untilState(near, bridge, 1);
    const streams = [await startStream(near, far, 't/up'), await startStream(far, near, 't/down')];
    const faults = [
      () => near.restart('SIGKILL'),
      () => cable.cut(),
      () => far.restart('SIGKILL'),
      () => cable.cut(),
    ];

    for (const [index, pauseMs] of fc.sample(fc.nat(60), { seed: SEED, numRuns: FAULTS }).entries()) {
      for (const stream of streams) await stream.moves();
      await sleep(pauseMs);
      await faults[index % faults.length]();
      cable.mend();
    }

    for (const stream of streams) await stream.finish();
  },
  FAULTS * 30_000,
);
