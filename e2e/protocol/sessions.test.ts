import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { connackCode, connectPacket, sharedBroker, startBroker, unique, until } from '../support/index.js';
import {
  numbers,
  offlineSubscriber,
  pending,
  persistent,
  stopwatch,
  subscriber,
  VERSIONS,
} from './helpers.js';

const broker = sharedBroker();

describe.for(VERSIONS)('%s', ([, version]) => {
  test('a resumed session has its subscriptions and what it missed, in order', async () => {
    const topic = unique();
    const session = await offlineSubscriber(broker, topic, { qos: 2 }, persistent(version));
    const sender = await broker.connect();
    for (const payload of numbers(5)) await sender.publish(topic, payload, { qos: 1 });
    const client = await broker.connect(session);
    // MQTT 3.1 has no Session Present flag.
    expect(client.connack.sessionPresent).toBe(version !== 3);
    await sender.publish(topic, '5', { qos: 1 });
    expect(await client.receivePayloads(6)).toEqual(numbers(6));
  });

  test('a clean start discards the session, and leaves none behind', async () => {
    const topic = unique();
    const session = await offlineSubscriber(broker, topic, { qos: 1 }, persistent(version));
    const sender = await broker.connect();
    await sender.publish(topic, 'missed', { qos: 1 });
    const clean = await broker.connect({ version, clientId: session.clientId });
    expect(clean.connack.sessionPresent).toBe(false);
    expect(await sender.publish(topic, 'live', { qos: 1 })).toBe(0x10);
    await clean.expectNothing();
    await clean.subscribe(topic);
    await clean.disconnect();
    expect((await broker.connect(session)).connack.sessionPresent).toBe(false);
  });

  test('unfinished deliveries are resent with their ids: PUBLISH with DUP, or PUBREL', async () => {
    const topic = unique();
    const session = persistent(version);
    const client = await subscriber(broker, topic, { qos: 2 }, session);
    const sender = await broker.connect();
    const sent = [];
    for (const qos of [2, 1, 1, 2] as const) {
      await sender.publish(topic, `at ${qos}`, { qos });
      sent.push(await client.next('publish'));
    }
    const [released, unacknowledged, acknowledged, unreceived] = sent.map((message) => message.messageId);
    client.send({ cmd: 'puback', messageId: acknowledged }, { cmd: 'pubrec', messageId: released });
    await client.next('pubrel');
    await client.hangUp();
    await sender.publish(topic, 'new', { qos: 1 });

    const resent = await (await broker.connect(session)).drain();
    expect(resent.filter(({ cmd }) => cmd === 'pubrel')).toMatchObject([{ messageId: released }]);
    expect(resent.filter(({ cmd }) => cmd !== 'pubrel')).toMatchObject([
      { messageId: unacknowledged, qos: 1, dup: true, payload: Buffer.from('at 1') },
      { messageId: unreceived, qos: 2, dup: true, payload: Buffer.from('at 2') },
      { dup: false, payload: Buffer.from('new') },
    ]);
  });

  test('an unreleased QoS 2 id is remembered across connections', async () => {
    const topic = unique();
    const receiver = await subscriber(broker, topic);
    const session = persistent(version);
    const sender = await broker.connect(session);
    sender.send(sender.publishPacket(topic, 'once', { qos: 2, messageId: 5 }));
    await sender.next('pubrec');
    await sender.hangUp();
    await (await broker.connect(session)).publish(topic, 'once', { qos: 2, messageId: 5, dup: true });
    expect(await pending(receiver)).toEqual(['once']);
  });

  test('a second connection with the same id takes the session over', async () => {
    const topic = unique();
    const session = persistent(version);
    const first = await subscriber(broker, topic, {}, session);
    const second = await broker.connect(session);
    await first.expectClose(0x8e);
    await second.publish(topic, 'inherited');
    expect(await pending(second)).toEqual(['inherited']);
  });
});

test('v3.1.1 [MQTT-3.1.2-6] the state of a clean session is not reused by a takeover', async () => {
  const session = persistent(4);
  await subscriber(broker, session.clientId, {}, { ...session, clean: true });
  const second = await broker.connect(session);
  expect(second.connack.sessionPresent).toBe(false);
  await second.publish(session.clientId);
  await second.expectNothing();
});

test('a session may be resumed on another protocol version', async () => {
  const topic = unique();
  const session = persistent(5);
  const first = await subscriber(
    broker,
    topic,
    { qos: 1, properties: { subscriptionIdentifier: 4 } },
    session,
  );
  await (await broker.connect()).publish(topic, 'body', {
    qos: 1,
    properties: { contentType: 'text/plain' },
  });
  await first.next('publish');
  const second = await broker.connect({ version: 4, clientId: session.clientId, clean: false });
  expect(await second.next('publish')).toMatchObject({ topic, payload: Buffer.from('body'), dup: true });
});

test('a refused CONNECT takes nothing over', async () => {
  const client = await broker.connect();
  await broker.tryConnect({ clientId: client.clientId, properties: { authenticationMethod: 'GUESS' } });
  await client.expectNothing();
});

test('v5 section 3.14.2.2.2 DISCONNECT may set the expiry to zero, but not raise it from zero', async () => {
  const session = persistent();
  await (await broker.connect(session)).disconnect({ properties: { sessionExpiryInterval: 0 } });
  const client = await broker.connect({ ...session, properties: {} });
  expect(client.connack.sessionPresent).toBe(false);
  client.send({ cmd: 'disconnect', properties: { sessionExpiryInterval: 60 } });
  await client.expectClose(0x82);
  expect((await broker.connect(session)).connack.sessionPresent).toBe(false);
});

test('v5 a session is kept for a week at most by default', async () => {
  const forever = await broker.connect(persistent(5, 0xffff_ffff));
  expect(forever.connack.properties?.sessionExpiryInterval).toBe(604_800);
});

test.concurrent('v5 [MQTT-4.1.0-2] a session expires after its last interval, counted from the close', async (owner) => {
  const own = await startBroker({}, { owner });
  const connected = await subscriber(own, 'other', {}, persistent(5, 1));
  const extended = persistent(5, 1);
  await (await own.connect(extended)).disconnect({ properties: { sessionExpiryInterval: 3600 } });
  const session = persistent(5, 1);
  const client = await subscriber(own, 't', { qos: 1 }, session);
  await connected.publish('t', 'unacknowledged', { qos: 1 });
  const elapsedMs = stopwatch();
  await client.disconnect();

  await until(async () => (await own.metric('sessions_expired_total')) === 1);
  expect(elapsedMs()).toBeGreaterThanOrEqual(990);
  expect(await own.dropped('session_ended')).toBe(1);
  expect(await own.metric('subscriptions')).toBe(1);
  expect((await own.connect(session)).connack.sessionPresent).toBe(false);
  expect((await own.connect(extended)).connack.sessionPresent).toBe(true);
  await connected.expectNothing();
});

test.concurrent('v5 resuming a session stops its expiry', async () => {
  const topic = unique();
  const session = persistent(5, 3);
  await offlineSubscriber(broker, topic, {}, session);
  const client = await broker.connect(session);
  await sleep(3500);
  await client.publish(topic, 'still subscribed');
  expect(await pending(client)).toEqual(['still subscribed']);
});

test.concurrent('persistent_client_expiration ends MQTT 3 sessions only', async (owner) => {
  const own = await startBroker({ server: { persistent_client_expiration: 1 } }, { owner });
  const modern = await offlineSubscriber(own, 't');
  const old = await offlineSubscriber(own, 't', {}, persistent(4));
  await until(() => own.metric('sessions_expired_total'));
  expect((await own.connect(old)).connack.sessionPresent).toBe(false);
  expect((await own.connect(modern)).connack.sessionPresent).toBe(true);
});

test.concurrent('max_session_expiry bounds CONNECT, DISCONNECT and MQTT 3 alike', async (owner) => {
  const own = await startBroker(
    { server: { max_session_expiry: 1, persistent_client_expiration: 3600 } },
    { owner },
  );
  const client = await own.connect(persistent());
  expect(client.connack.properties?.sessionExpiryInterval).toBe(1);
  await client.disconnect({ properties: { sessionExpiryInterval: 3600 } });
  await offlineSubscriber(own, 't');
  await offlineSubscriber(own, 't', {}, persistent(4));
  await until(async () => (await own.metric('sessions_expired_total')) === 3);
  expect(await own.metric('sessions')).toBe(0);
});

test.concurrent('intervals beyond the range of a Node timer do not fire early', async (owner) => {
  const own = await startBroker({ server: { max_session_expiry: 'unlimited' } }, { owner });
  const watcher = await subscriber(own, 'will');
  const sessions = [];
  for (const seconds of [30 * 86_400, 0xffff_ffff]) {
    const session = persistent(5, seconds);
    const will = { topic: 'will', payload: 'early', properties: { willDelayInterval: seconds } };
    const client = await subscriber(own, session.clientId, { qos: 1 }, { ...session, will });
    expect(client.connack.properties?.sessionExpiryInterval ?? seconds).toBe(seconds);
    await client.hangUp();
    await watcher.publish(session.clientId, '', { qos: 1, properties: { messageExpiryInterval: seconds } });
    sessions.push({ session, seconds });
  }
  await offlineSubscriber(own, 'clock', {}, persistent(5, 1));
  await until(() => own.metric('sessions_expired_total'));

  await watcher.expectNothing();
  for (const { session, seconds } of sessions) {
    const { properties } = await (await own.connect(session)).receive();
    expect(properties?.messageExpiryInterval).toBeGreaterThan(seconds - 100);
  }
  expect(own.stderr).toBe('');
});

test.concurrent('max_sessions refuses a new lasting session, and nothing else', async (owner) => {
  const own = await startBroker({ server: { max_sessions: 2 } }, { owner });
  const offline = await offlineSubscriber(own, 't');
  const online = await own.connect(persistent(4));
  expect(connackCode(await own.tryConnect(persistent(5)))).toBe(0x97);
  expect(connackCode(await own.tryConnect(persistent(4)))).toBe(3);

  const passing = await own.connect();
  expect(connackCode(await own.tryConnect({ ...persistent(), clientId: passing.clientId }))).toBe(0x97);
  await passing.expectNothing();
  expect((await own.connect(offline)).connack.sessionPresent).toBe(true);
  await own.connect({ ...offline, clean: true });
  await own.connect({ version: 4, clientId: online.clientId });
  expect(connackCode(await own.tryConnect(persistent()))).toBe(0);
});

test.concurrent('of 20 takeovers of a client that never reads, exactly one survives', async (owner) => {
  const own = await startBroker({}, { owner });
  const stuck = await subscriber(own, 't', {}, { clientId: 'contested' });
  stuck.stopReading();
  const sender = await own.connect();
  for (let sent = 0; sent < 30; sent++) await sender.publish('t', Buffer.alloc(500_000));
  await sender.disconnect();

  const rivals = await Promise.all(numbers(20).map(() => own.open()));
  for (const rival of rivals) rival.send(connectPacket({ clientId: 'contested' }));
  await until(() => rivals.filter((rival) => rival.closed).length === 19);
  const survivor = rivals.find((rival) => !rival.closed);
  expect(await survivor?.drain()).toMatchObject([{ cmd: 'connack', reasonCode: 0 }]);
  expect(await own.metric('clients_connected')).toBe(1);
});

test.concurrent('a session that ends with its connection counts what it left unacknowledged', async (owner) => {
  const own = await startBroker({}, { owner });
  const client = await subscriber(own, 't', { qos: 2 });
  for (const qos of [2, 2, 1, 0] as const) await client.publish('t', '', { qos });
  client.send({ cmd: 'pubrec', messageId: (await client.next('publish')).messageId });
  await client.hangUp();
  expect(await own.dropped('session_ended')).toBe(2);
});
