import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connackCode, connectPacket, freePort, sharedBroker, startBroker, unique } from '../support/index.js';
import { connectBytes, packet, u16 } from './bytes.js';
import { persistent, stopwatch, subscriber, VERSIONS } from './helpers.js';

describe.concurrent('with defaults', () => {
  const broker = sharedBroker();

  test.for(VERSIONS)('%s a CONNECT is accepted and a PINGREQ answered', async ([, version]) => {
    const client = await broker.connect({ version });
    expect(client.connack.sessionPresent).toBe(false);
    await client.expectNothing();
  });

  test('v5 CONNACK announces the limits and withholds no feature', async () => {
    const { properties = {} } = (await broker.connect()).connack;
    expect(properties).toMatchObject({ maximumPacketSize: 1_048_576, topicAliasMaximum: 10 });
    expect(properties.receiveMaximum ?? 65_535).toBe(65_535);
    expect(Object.values(properties)).not.toContain(false);
    for (const absent of [
      'maximumQoS',
      'serverKeepAlive',
      'assignedClientIdentifier',
      'authenticationMethod',
    ]) {
      expect(properties).not.toHaveProperty(absent);
    }
  });

  test.for(VERSIONS)('%s packets sent along with CONNECT are served in order', async ([, version]) => {
    const topic = unique();
    const client = await broker.open(version);
    client.send(
      connectPacket({ version }),
      { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos: 0 }] },
      client.publishPacket(topic, 'early'),
    );
    await client.next('connack');
    await client.next('suback');
    expect(await client.receivePayloads(1)).toEqual(['early']);
  });

  test.for([2, 6, 255])('v3.1.1 [MQTT-3.1.2-2] protocol level %i gets return code 1', async (level) => {
    const client = await broker.open(4);
    client.send(packet(0x10, 'MQTT', level, 0x02, u16(0), 'id'));
    expect(await client.waitForClose()).toMatchObject([{ cmd: 'connack', returnCode: 1 }]);
  });

  test.for([3, 4] as const)('level %i: a client id may be far longer than 23 bytes', async (version) => {
    await (await broker.connect({ version, clientId: unique().padEnd(8000, 'é') })).expectNothing();
  });

  test('v5 [MQTT-3.2.2-16] an empty client id is replaced by a new one that can resume', async () => {
    const first = await broker.connect({ clientId: '', properties: { sessionExpiryInterval: 60 } });
    const second = await broker.connect({ clientId: '' });
    expect(first.clientId).not.toBe('');
    expect(first.clientId).not.toBe(second.clientId);
    await first.disconnect();
    expect((await broker.connect({ clientId: first.clientId, clean: false })).connack.sessionPresent).toBe(
      true,
    );
  });

  test('v5 [MQTT-3.1.3-6] an empty client id needs no Clean Start', async () => {
    const client = await broker.open(5);
    client.send(connectBytes(5, 0x00, 0, ''));
    expect(await client.next('connack')).toMatchObject({
      reasonCode: 0,
      properties: { assignedClientIdentifier: expect.stringMatching(/./) },
    });
  });

  test('v3.1.1 [MQTT-3.1.3-6] clients with an empty id do not take each other over', async () => {
    const first = await broker.connect({ version: 4, clientId: '' });
    await broker.connect({ version: 4, clientId: '' });
    await first.expectNothing();
  });

  test.for([
    ['v3.1.1 [MQTT-3.1.3-8] an empty id without Clean Session', 4, 0x00],
    ['v3.1 an empty id', 3, 0x02],
  ] as const)('%s gets return code 2', async ([, version, flags]) => {
    const client = await broker.open(version);
    client.send(connectBytes(version, flags, ''));
    expect(await client.waitForClose()).toMatchObject([{ returnCode: 2, sessionPresent: false }]);
  });

  test('v5 section 3.1.2.9 a password may come without a user name', async () => {
    const client = await broker.open(5);
    client.send(connectBytes(5, 0x42, 0, unique(), 'token'));
    expect(connackCode(await client.next('connack'))).toBe(0);
  });

  test('v5 [MQTT-4.12.0-1] an unknown authentication method is refused', async () => {
    const client = await broker.open(5);
    expect(connackCode(await client.tryConnect({ properties: { authenticationMethod: 'GUESS' } }))).toBe(
      0x8c,
    );
    await client.expectClose();
  });

  test('v5 [MQTT-3.1.4-6] nothing sent after a refused CONNECT is processed', async () => {
    const topic = unique();
    const watcher = await subscriber(broker, topic);
    const client = await broker.open(5);
    client.send(
      connectPacket({ properties: { authenticationMethod: 'GUESS' } }),
      client.publishPacket(topic),
    );
    expect(await client.waitForClose()).toMatchObject([{ cmd: 'connack' }]);
    await watcher.expectNothing();
  });

  test.for(VERSIONS)('%s nothing sent after DISCONNECT is processed', async ([, version]) => {
    const topic = unique();
    const watcher = await subscriber(broker, topic);
    const client = await broker.connect({ version });
    client.send(
      client.publishPacket(topic, 'before'),
      { cmd: 'disconnect' },
      client.publishPacket(topic, 'after'),
    );
    await client.expectClose();
    expect(await watcher.receivePayloads(1)).toEqual(['before']);
    await watcher.expectNothing();
  });

  test('v5 [MQTT-3.1.2-28] without response_information, none is given', async () => {
    const { connack } = await broker.connect({ properties: { requestResponseInformation: true } });
    expect(connack.properties).not.toHaveProperty('responseInformation');
  });
});

describe.concurrent('client ids and CONNACK options', () => {
  const broker = sharedBroker({
    server: {
      auto_id_prefix: 'dev-auto-',
      clientid_prefixes: ['dev-', 'app-'],
      response_information: 'replies/%c/%c',
      max_keepalive: 2,
    },
  });
  const clientId = () => unique('dev-');

  test('auto_id_prefix starts an assigned id', async () => {
    expect((await broker.connect({ clientId: '' })).clientId).toMatch(/^dev-auto-./);
  });

  test.for([
    [4, 5],
    [5, 0x87],
  ] as const)('clientid_prefixes: level %i refuses other ids with %i', async ([version, code]) => {
    expect(connackCode(await broker.tryConnect({ version, clientId: unique('app-') }))).toBe(0);
    expect(connackCode(await broker.tryConnect({ version, clientId: 'x-dev-1' }))).toBe(code);
  });

  test('v5 [MQTT-3.1.2-28] response_information goes, with the id as plain text, to those who ask', async () => {
    const asking = await broker.connect({
      clientId: 'dev-$&%c',
      properties: { requestResponseInformation: true },
    });
    expect(asking.connack.properties?.responseInformation).toBe('replies/dev-$&%c/dev-$&%c');
    const silent = await broker.connect({ clientId: clientId() });
    expect(silent.connack.properties).not.toHaveProperty('responseInformation');
  });

  test.for([
    [0, 2],
    [600, 2],
    [2, undefined],
  ])('max_keepalive answers a keep-alive of %i with %s', async ([keepalive, told]) => {
    const { connack } = await broker.connect({ clientId: clientId(), keepalive });
    expect(connack.properties?.serverKeepAlive).toBe(told);
  });

  test('v5 [MQTT-3.2.2-21] the Server Keep Alive is enforced, but never on MQTT 3, which cannot be told', async () => {
    const old = await broker.connect({ version: 4, clientId: clientId() });
    await (await broker.connect({ clientId: clientId() })).expectClose(0x8d);
    await old.expectNothing();
  });
});

describe.concurrent('time limits', () => {
  const ports = { quick: 0, capped: 0 };
  const broker = sharedBroker(async () => {
    ports.quick = await freePort();
    ports.capped = await freePort();
    return {
      listeners: [
        { port: ports.quick, connect_timeout: 1 },
        { port: ports.capped, max_keepalive: 7 },
      ],
    };
  });

  test.for(VERSIONS)(
    '%s silence for one and a half keep-alives closes and sends the will',
    async ([, version]) => {
      const topic = unique();
      const watcher = await subscriber(broker, topic);
      const elapsedMs = stopwatch();
      const client = await broker.connect({ version, keepalive: 1, will: { topic, payload: 'gone' } });
      await client.expectClose(0x8d);
      expect(elapsedMs()).toBeGreaterThanOrEqual(1490);
      expect(await watcher.receivePayloads(1)).toEqual(['gone']);
    },
  );

  test('v5 [MQTT-3.1.2-22] any packet renews the keep-alive, but a delivery does not', async () => {
    const topic = unique();
    const publisher = await broker.connect({ keepalive: 2 });
    const listener = await subscriber(broker, topic, {}, { keepalive: 3 });
    await listener.ping();
    for (let sent = 0; sent < 100 && !listener.closed; sent++) {
      publisher.send(publisher.publishPacket(topic));
      await sleep(200);
    }
    expect(listener.inbox.at(-1)).toMatchObject({ cmd: 'disconnect', reasonCode: 0x8d });
    await publisher.expectNothing();
  });

  test('connect_timeout closes a silent or half-sent connection, on that listener alone', async () => {
    const elapsedMs = stopwatch();
    const patient = await broker.open();
    const silent = await broker.open(5, ports.quick);
    const slow = await broker.open(5, ports.quick);
    slow.send(slow.encode(connectPacket()).subarray(0, 9));
    await silent.expectClose();
    await slow.expectClose();
    expect(elapsedMs()).toBeGreaterThanOrEqual(990);
    await patient.connect();
  });

  test("a listener's max_keepalive holds for its clients alone", async () => {
    expect((await broker.connect({ port: ports.capped })).connack.properties?.serverKeepAlive).toBe(7);
    expect((await broker.connect()).connack.properties?.serverKeepAlive).toBeUndefined();
  });
});

test.concurrent('allow_zero_length_clientid = false refuses an empty id', async (owner) => {
  const broker = await startBroker({ server: { allow_zero_length_clientid: false } }, { owner });
  expect(connackCode(await broker.tryConnect({ version: 5, clientId: '' }))).toBe(0x85);
  expect(connackCode(await broker.tryConnect({ version: 4, clientId: '' }))).toBe(2);
});

test.concurrent.for([
  [false, 0x9c],
  [true, 0x9d],
] as const)('[server.redirect] with permanent = %s answers %i', async ([permanent, reasonCode], owner) => {
  const redirect = { server_reference: 'other.example:1883', permanent };
  const broker = await startBroker({ server: { redirect } }, { owner });
  const client = await broker.open(5);
  expect(await client.tryConnect(persistent())).toMatchObject({
    reasonCode,
    properties: { serverReference: 'other.example:1883' },
  });
  await client.expectClose();
  const small = await broker.tryConnect({ properties: { maximumPacketSize: 16 } });
  expect([small.reasonCode, small.properties]).toEqual([reasonCode, undefined]);
  expect(connackCode(await broker.tryConnect({ version: 4 }))).toBe(3);
  expect(await broker.metric('sessions')).toBe(0);
});

test.concurrent('use_username_as_clientid refuses a user name that nothing checked', async (owner) => {
  const port = await freePort();
  const broker = await startBroker({ listeners: [{ port, use_username_as_clientid: true }] }, { owner });
  expect(connackCode(await broker.tryConnect({ port }))).toBe(0x87);
  expect(connackCode(await broker.tryConnect({ port, username: 'claimed' }))).toBe(0x87);
});

test.concurrent('after a stall of the broker, waiting pings are read before keep-alives are judged', async (owner) => {
  const broker = await startBroker({}, { owner });
  const watcher = await subscriber(broker, 'wills');
  const will = { topic: 'wills', payload: 'false alarm' };
  const clients = await Promise.all(
    Array.from({ length: 100 }, () => broker.connect({ keepalive: 2, will })),
  );
  broker.signal('SIGSTOP');
  for (let round = 0; round < 4; round++) {
    await sleep(900);
    for (const client of clients) client.send({ cmd: 'pingreq' });
  }
  broker.signal('SIGCONT');
  await Promise.all(clients.map((client) => client.next('pingresp')));
  await watcher.expectNothing();
});
