import { describe, expect, test } from 'vitest';
import { sharedBroker, unique } from '../support/index.js';
import {
  bothWays,
  bridgeTo,
  clientOf,
  numbers,
  PROTOCOLS,
  payloadsBefore,
  QOS1,
  RETAINED,
  retainedOn,
  startCable,
  startMosquitto,
  untilDrained,
  untilState,
  useBridges,
} from './support.js';

const near = sharedBroker();
const ours = sharedBroker();

const REMOTES = { Mercurio: async () => ours, Mosquitto: () => startMosquitto() };
const cases = (['Mercurio', 'Mosquitto'] as const).flatMap((kind) => [
  ...PROTOCOLS.map((protocol) => ({ kind, protocol, bit: true, name: `${kind} on ${protocol}` })),
  ...(kind === 'Mosquitto'
    ? [{ kind, protocol: 'mqttv311', bit: false, name: 'a broker without the bridge bit' }]
    : []),
]);

describe.each(cases)('with $name', ({ kind, protocol, bit }) => {
  async function setUp(
    topicsUnder: (root: string) => object[],
    before?: (root: string, far: { port: number }) => Promise<void>,
  ) {
    const root = unique();
    const far = await REMOTES[kind]();
    const cable = await startCable(far.port, !bit);
    const bridge = bridgeTo(cable.port, topicsUnder(root), { protocol_version: protocol });
    await before?.(root, far);
    await useBridges(near, bridge);
    return { root, far, cable, bridge };
  }

  test('each side gets one copy of each message at each QoS, real repeats included', async () => {
    const { root, far, bridge } = await setUp((root) => bothWays(`${root}/#`, 2));
    const [here, there] = [await clientOf(near, `${root}/#`), await clientOf(far, `${root}/#`)];
    const [localPublisher, remotePublisher] = [await clientOf(near), await clientOf(far)];

    for (const qos of [0, 1, 2] as const) {
      for (const publisher of [localPublisher, remotePublisher, remotePublisher, localPublisher]) {
        await publisher.publish(`${root}/same`, 'on', { qos });
        expect([await here.receivePayloads(1), await there.receivePayloads(1)]).toEqual([['on'], ['on']]);
      }
    }

    await untilDrained(near, bridge);
    await remotePublisher.publish(`${root}/end`, 'end', { qos: 2 });
    expect([await payloadsBefore(here, 'end'), await payloadsBefore(there, 'end')]).toEqual([[], []]);
    expect(await near.metric('bridge_messages_sent_total', { bridge: bridge.name })).toBe(6);
    expect(await near.metric('bridge_messages_received_total', { bridge: bridge.name })).toBe(7);
  });

  test('prefixes are swapped, and only the named direction is carried', async () => {
    const { root, far } = await setUp((root) => [
      { pattern: 'up/#', qos: 1, local_prefix: `${root}/`, remote_prefix: `${root}/sité/` },
      {
        pattern: '+',
        direction: 'in',
        qos: 1,
        local_prefix: `${root}/down/`,
        remote_prefix: `${root}/orders/`,
      },
    ]);
    const here = await clientOf(near, `${root}/#`, { nl: true });
    const there = await clientOf(far, `${root}/#`, { nl: true });
    const large = 'x'.repeat(100_000);

    await here.publish(`${root}/down/x`, 'wrong way', QOS1);
    await here.publish(`${root}/up/ü`, large, QOS1);
    expect(await there.receive()).toMatchObject({
      topic: `${root}/sité/up/ü`,
      payload: Buffer.from(large),
      qos: 1,
    });
    await there.publish(`${root}/sité/up/x`, 'wrong way', QOS1);
    await there.publish(`${root}/orders/7`, 'go', QOS1);
    expect(await here.receive()).toMatchObject({ topic: `${root}/down/7`, payload: Buffer.from('go') });
  });

  test('retained messages from before the bridge cross, and do not come back', async () => {
    let here!: Awaited<ReturnType<typeof clientOf>>;
    const { root, far } = await setUp(
      (root) => bothWays(`${root}/#`),
      async (root, far) => {
        await (await clientOf(near)).publish(`${root}/ours`, 'ours', RETAINED);
        await (await clientOf(far)).publish(`${root}/theirs`, 'theirs', RETAINED);
        here = await clientOf(near, `${root}/#`, { rh: 2 });
      },
    );
    expect(await here.receivePayloads(1)).toEqual(['theirs']);
    await (await clientOf(far)).publish(`${root}/end`, 'end', QOS1);

    expect(await payloadsBefore(here, 'end')).toEqual([]);
    const both = { [`${root}/ours`]: 'ours', [`${root}/theirs`]: 'theirs' };
    expect([await retainedOn(near, `${root}/#`), await retainedOn(far, `${root}/#`)]).toEqual([both, both]);
  });

  test('messages wait out a cut link in order, and a retained one cleared meanwhile stays gone', async () => {
    const { root, far, cable, bridge } = await setUp((root) => bothWays(`${root}/#`));
    const [localPublisher, remotePublisher] = [await clientOf(near), await clientOf(far)];
    const [here, there] = [await clientOf(near, `${root}/down`), await clientOf(far, `${root}/up`)];
    await localPublisher.publish(`${root}/x`, 'old', RETAINED);
    await untilDrained(near, bridge);
    expect(await retainedOn(far, `${root}/x`)).toEqual({ [`${root}/x`]: 'old' });

    for (const outage of [1, 2]) {
      await remotePublisher.publish(`${root}/down`, 'end', QOS1);
      await payloadsBefore(here, 'end');
      cable.cut();
      await untilState(near, bridge, 0);
      if (outage === 1) await localPublisher.publish(`${root}/x`, '', RETAINED);
      for (const payload of numbers(100)) {
        await localPublisher.publish(`${root}/up`, payload, QOS1);
        await remotePublisher.publish(`${root}/down`, payload, QOS1);
      }
      cable.mend();

      expect(await there.receivePayloads(100)).toEqual(numbers(100));
      // The acknowledgement of the last message may have been cut off.
      await remotePublisher.publish(`${root}/down`, 'last', QOS1);
      expect((await payloadsBefore(here, 'last')).filter((each) => each !== 'end')).toEqual(numbers(100));
      await untilState(near, bridge, 1);
      await untilDrained(near, bridge);
      expect([await retainedOn(near, `${root}/x`), await retainedOn(far, `${root}/x`)]).toEqual([{}, {}]);
    }
  });
});

test.each(['Mercurio', 'Mosquitto'] as const)(
  'the retain flag and MQTT 5 properties cross to and from %s',
  async (kind) => {
    const far = await REMOTES[kind]();
    await useBridges(
      near,
      bridgeTo(far.port, [{ ...bothWays('#')[0], local_prefix: `${kind}/`, remote_prefix: 'far/' }]),
    );
    const [here, there] = [
      await clientOf(near, `${kind}/#`, { nl: true }),
      await clientOf(far, 'far/#', { nl: true }),
    ];
    const properties = {
      payloadFormatIndicator: true,
      contentType: 'text/plain',
      responseTopic: 'reply',
      correlationData: Buffer.from([0, 1]),
      userProperties: { a: ['1', '2'], b: '3' },
    };

    for (const [from, to, topic] of [
      [here, there, `${kind}/a`],
      [there, here, 'far/b'],
    ] as const) {
      await from.publish(topic, 'x', {
        ...RETAINED,
        properties: { ...properties, messageExpiryInterval: 600 },
      });
      const message = await to.receive();
      expect(message).toMatchObject({ retain: true, qos: 1 });
      expect(message.properties).toEqual({ ...properties, messageExpiryInterval: expect.any(Number) });
      expect(message.properties?.messageExpiryInterval).toBeGreaterThan(500);
    }
  },
);

test.each(PROTOCOLS)(
  'on %s, a remote that lost everything is subscribed to and given retained messages again',
  async (protocol) => {
    const [root, far] = [unique(), await startMosquitto()];
    const bridge = bridgeTo(far.port, bothWays(`${root}/#`), { protocol_version: protocol });
    await useBridges(near, bridge);
    await (await clientOf(near)).publish(`${root}/state`, 'kept', RETAINED);
    await untilDrained(near, bridge);
    const here = await clientOf(near, `${root}/#`, { rh: 2 });
    const from = near.logs.length;

    await far.restart();
    await near.waitForLog('bridge connected', from);

    expect(await retainedOn(far, `${root}/#`)).toEqual({ [`${root}/state`]: 'kept' });
    await (await clientOf(far)).publish(`${root}/end`, 'end', QOS1);
    expect(await payloadsBefore(here, 'end')).toEqual([]);
  },
);

test.each(['mqttv311', 'mqttv50'])('Mosquitto bridges in on %s with no echo', async (protocol) => {
  const root = unique();
  await useBridges(near);
  const state = await clientOf(near, `$SYS/broker/connection/${root}/state`);
  const far = await startMosquitto([
    'connection in',
    `address 127.0.0.1:${near.port}`,
    `remote_clientid ${root}`,
    `bridge_protocol_version ${protocol}`,
    `topic ${root}/# both 1`,
  ]);
  await payloadsBefore(state, '1');
  const [here, there] = [await clientOf(near, `${root}/#`), await clientOf(far, `${root}/#`)];

  await (await clientOf(far)).publish(`${root}/a`, 'from there', RETAINED);
  expect(await here.receive()).toMatchObject({ payload: Buffer.from('from there'), retain: true });
  await (await clientOf(near)).publish(`${root}/b`, 'end', QOS1);

  expect([await payloadsBefore(here, 'end'), await payloadsBefore(there, 'end')]).toEqual([
    [],
    ['from there'],
  ]);
});
