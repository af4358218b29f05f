import fc from 'fast-check';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { connackCode, connectPacket, type RawClient, sharedBroker, unique } from '../support/index.js';
import { noProperties, packet, u16 } from './bytes.js';
import { numbers, pending, subscriber } from './helpers.js';
import {
  BAD_FILTERS,
  firstPacketCases,
  laterPacketCases,
  V5_FIRST_PACKET_CASES,
  V5_LATER_PACKET_CASES,
  V311_FIRST_PACKET_CASES,
  V311_LATER_PACKET_CASES,
} from './malformed-cases.js';

// No deadline may close a connection that its bytes should have closed.
const broker = sharedBroker({ server: { connect_timeout: 3600 } });

describe('with a bystander that sees nothing and stays served', () => {
  let bystander: RawClient;

  beforeAll(async () => {
    bystander = await subscriber(broker, '#', {}, { clientId: 'bystander' });
  });

  afterEach(async () => {
    await bystander.publish('guarded', 'alive');
    expect(await pending(bystander)).toEqual(['alive']);
  });

  describe.for([
    ['v3.1.1', 4, V311_FIRST_PACKET_CASES, V311_LATER_PACKET_CASES],
    ['v5', 5, V5_FIRST_PACKET_CASES, V5_LATER_PACKET_CASES],
  ] as const)('%s', ([, version, ownFirstCases, ownLaterCases]) => {
    test.for([...firstPacketCases(version), ...ownFirstCases])('refuses %s', async ([, bytes, reasons]) => {
      const client = await broker.open(version);
      client.send(bytes);
      const answers = await client.waitForClose();
      // A reason can be given only once the version is known.
      const isKnownAsV5 = version === 5 && bytes.includes('MQTT');
      expect(answers).toMatchObject(
        isKnownAsV5 ? [{ cmd: 'connack', reasonCode: expect.toBeOneOf(reasons) }] : [],
      );
    });

    test.for([...laterPacketCases(version), ...ownLaterCases])('closes on %s', async ([, bytes, reasons]) => {
      const client = await broker.connect({ version });
      client.send(bytes, client.publishPacket('guarded', 'after the fault'));
      const disconnect = { cmd: 'disconnect', reasonCode: expect.toBeOneOf(reasons) };
      expect(await client.waitForClose()).toMatchObject(version === 5 ? [disconnect] : []);
    });

    test.for(BAD_FILTERS)('section 4.7 closes on the filter %j', async (filter) => {
      const client = await broker.connect({ version });
      client.send(packet(0x82, u16(1), noProperties(version), filter, 0));
      const disconnect = { cmd: 'disconnect', reasonCode: expect.toBeOneOf([0x81, 0x82, 0x8f]) };
      expect(await client.waitForClose()).toMatchObject(version === 5 ? [disconnect] : []);
    });

    test('answers what came before the fault in the same write', async () => {
      const client = await broker.open(version);
      client.send(connectPacket({ version }), client.publishPacket('$app', '', { qos: 1 }), packet(0x00));
      expect((await client.waitForClose()).slice(0, 2)).toMatchObject([
        { cmd: 'connack' },
        { cmd: 'puback' },
      ]);
    });
  });

  test.for([
    ['mqtt', 4],
    ['MQTT', 3],
    ['MQIsdp', 4],
    ['MQIsdp', 5],
  ] as const)('[MQTT-3.1.2-1] refuses the protocol name %s with level %i', async ([name, level]) => {
    const client = await broker.open(4);
    client.send(packet(0x10, name, level, 0x02, u16(0), noProperties(level), 'id'));
    const answers = await client.waitForClose();
    expect(answers.filter((answer) => answer.cmd !== 'connack' || connackCode(answer) === 0)).toEqual([]);
  });

  test('v3.1 accepts DUP on a repeated SUBSCRIBE, UNSUBSCRIBE and PUBREL', async () => {
    const client = await broker.connect({ version: 3 });
    client.send(packet(0x8a, u16(1), 'a', 0), packet(0xaa, u16(2), 'a'), packet(0x6a, u16(3)));
    expect((await client.drain()).map(({ cmd }) => cmd)).toEqual(['suback', 'unsuback', 'pubcomp']);
  });
});

test('no mutation of a valid conversation throws in the broker or gets a malformed answer', async () => {
  const edit = fc.record({ at: fc.nat(), byte: fc.nat(255), removed: fc.nat(2) });
  const edits = fc.array(edit, { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(fc.constantFrom(3, 4, 5), edits, async (version, changes) => {
    const client = await broker.open(version);
    const topic = `${unique()}/a`;
    const properties = { userProperties: { k: 'v' }, messageExpiryInterval: 9, responseTopic: 'r' };
    const connect = client.encode(
      connectPacket({ version, will: { topic, payload: 'w', qos: 1, properties } }),
    );
    const conversation = [
      ...client.encode({
        cmd: 'subscribe',
        messageId: 1,
        subscriptions: [
          { topic, qos: 2 },
          { topic: `$share/g/${topic}`, qos: 1 },
        ],
      }),
      ...numbers(3).flatMap((qos) => [
        ...client.encode(
          client.publishPacket(topic, 'body', {
            qos: Number(qos) as 0,
            properties: { ...properties, topicAlias: 1 },
          }),
        ),
      ]),
      ...(['puback', 'pubrec', 'pubrel', 'pubcomp'] as const).flatMap((cmd) => [
        ...client.encode({ cmd, messageId: 2 }),
      ]),
      ...client.encode({ cmd: 'unsubscribe', messageId: 3, unsubscriptions: [topic] }),
    ];
    // The protocol name and level stay, so that both ends speak the same version.
    const [head, tail] = [connect.subarray(0, 11), [...connect.subarray(11), ...conversation]];
    for (const { at, byte, removed } of changes) tail.splice(at % tail.length, removed, byte);
    client.send(head, Buffer.from(tail));
    await client.hangUp();
  });
  await fc.assert(property, { seed: 5, numRuns: 600 });
  await (await broker.connect()).expectNothing();
  expect(broker.logs.filter(({ level }) => level === 'error' || Number(level) >= 50)).toEqual([]);
  expect(broker.stderr).toBe('');
});
