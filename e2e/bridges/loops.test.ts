import { afterEach, expect, test } from 'vitest';
import { sharedBroker, type TestBroker, unique, until } from '../support/index.js';
import { bothWays, bridgeTo, clientOf, payloadsBefore, QOS1, untilDrained, useBridges } from './support.js';

const [a, b, c] = [sharedBroker(), sharedBroker(), sharedBroker()];
const brokers = [a, b, c];

afterEach(async () => {
  for (const broker of brokers) await useBridges(broker);
});

async function loopsSeen() {
  const counts = await Promise.all(brokers.map((broker) => broker.dropped('bridge_loop')));
  return counts.reduce((sum, count) => sum + count);
}

/** What a client of the broker has been sent by now. */
async function heardBy(client: Awaited<ReturnType<typeof clientOf>>, root: string) {
  await client.publish(`local/${root}`, 'end', QOS1);
  return payloadsBefore(client, 'end');
}

async function listenOn(broker: TestBroker, root: string) {
  const client = await clientOf(broker, `${root}/#`);
  await client.subscribe(`local/${root}`, QOS1);
  return client;
}

test.each([10, 100_000])(
  'a one-way ring gives each broker one copy of %i bytes, with no trace of its way',
  async (size) => {
    const root = unique();
    const out = [{ pattern: `${root}/#`, qos: 1 }];
    await useBridges(a, bridgeTo(b.port, out));
    await useBridges(b, bridgeTo(c.port, out));
    await useBridges(c, bridgeTo(a.port, out));
    const clients = await Promise.all(brokers.map((broker) => listenOn(broker, root)));
    const before = await loopsSeen();
    const [payload, properties] = [Buffer.alloc(size, 'ab'), { userProperties: { own: 'kept' } }];

    await (await clientOf(a)).publish(`${root}/x`, payload, { qos: 1, properties });

    await until(async () => (await loopsSeen()) === before + 1);
    await a.waitForLog('dropped a message: bridges have carried it in a loop');
    for (const client of clients) {
      const message = await client.receive();
      expect([payload.equals(message.payload as Buffer), message.properties]).toEqual([true, properties]);
      expect(await heardBy(client, root)).toEqual([]);
    }
  },
);

test.each([
  {
    name: 'declared on both brokers',
    links: [
      [a, b],
      [b, a],
    ],
    loops: 2,
    copies: [1, 2, 0],
  },
  {
    name: 'in a ring',
    links: [
      [a, b],
      [b, c],
      [c, a],
    ],
    loops: 2,
    copies: [1, 2, 2],
  },
])('two-way bridges $name fall silent, and report the loop', async ({ links, loops, copies }) => {
  const root = unique();
  for (const [from, to] of links) await useBridges(from, bridgeTo(to.port, bothWays(`${root}/#`)));
  const clients = await Promise.all(brokers.map((broker) => listenOn(broker, root)));
  const before = await loopsSeen();

  await (await clientOf(a)).publish(`${root}/x`, 'once', QOS1);

  await until(async () => (await loopsSeen()) === before + loops);
  const heard = await Promise.all(clients.map((client) => heardBy(client, root)));
  expect(heard.map(({ length }) => length)).toEqual(copies);
});

test.each(['mqttv5', 'mqttv311'])(
  'a full mesh with relay = false gives each broker one copy on %s',
  async (protocol_version) => {
    const root = unique();
    const options = { relay: false, protocol_version };
    const mesh = brokers.map((broker) =>
      brokers
        .filter((other) => other !== broker)
        .map(({ port }) => bridgeTo(port, [{ pattern: `${root}/#`, qos: 1 }], options)),
    );
    for (const [index, broker] of brokers.entries()) await useBridges(broker, ...mesh[index]);
    const clients = await Promise.all(brokers.map((broker) => listenOn(broker, root)));

    for (const [index, broker] of brokers.entries()) {
      await (await clientOf(broker)).publish(`${root}/x`, `from ${index}`, QOS1);
      for (const client of clients) expect(await client.receivePayloads(1)).toEqual([`from ${index}`]);
    }

    for (const [index, broker] of brokers.entries()) {
      for (const bridge of mesh[index]) await untilDrained(broker, bridge);
      expect(await broker.metric('bridge_messages_sent_total')).toBe(2);
    }
    for (const client of clients) expect(await heardBy(client, root)).toEqual([]);
  },
);
