import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { IPubackPacket } from 'mqtt-packet';
import { expect, test } from 'vitest';
import { freePort, startBroker, until } from '../support/index.js';
import { countRows, describeBackends, lasting, leaveSession } from './databases.js';

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

describeBackends('what outlasts a kill', (newDatabase) => {
  async function start(server = {}, tables = {}) {
    const database = await newDatabase();
    return { database, broker: await startBroker({ storage: database.storage, server, ...tables }) };
  }

  test('subscriptions with their options, and queued messages with their properties', async () => {
    const { broker, database } = await start();
    const before = await broker.connect(lasting('s'));
    await before.subscribe('a/#', { qos: 2, nl: true, rap: true, properties: { subscriptionIdentifier: 7 } });
    await before.subscribe('gone', { qos: 1 });
    await before.unsubscribe('gone');
    await before.disconnect();
    const other = await broker.connect({ version: 4, clientId: 'other', clean: false });
    await other.subscribe('a/+', { qos: 1 });
    await other.disconnect();
    const properties = { contentType: 'é', correlationData: EVERY_BYTE, userProperties: { k: ['1', '2'] } };
    const publisher = await broker.connect();
    await publisher.publish('a/1', 'first', { qos: 2, properties });
    await publisher.publish('a/2', '', { qos: 1, retain: true });

    await broker.restart('SIGKILL');

    expect([await countRows(database, 'messages'), await countRows(database, 'deliveries')]).toEqual([2, 4]);
    const after = await broker.connect(lasting('s'));
    expect(after.connack.sessionPresent).toBe(true);
    const [first, second] = [await after.next('publish'), await after.next('publish')];
    expect(first).toMatchObject({
      topic: 'a/1',
      qos: 2,
      properties: { ...properties, subscriptionIdentifier: 7 },
    });
    expect(second).toMatchObject({ topic: 'a/2', qos: 1, retain: true });
    await after.publish('a/own/x', 'not for me', { qos: 1 });
    await after.publish('gone', 'not subscribed', { qos: 1 });
    await after.expectNothing();
    await (await broker.connect()).publish('a/3', 'live', { retain: true });
    expect(await after.next('publish')).toMatchObject({
      retain: true,
      properties: { subscriptionIdentifier: 7 },
    });
    const resumed = await broker.connect({ version: 4, clientId: 'other', clean: false });
    expect(await resumed.receivePayloads(2)).toEqual(['first', '']);
  });

  test('messages in flight, with their packet ids and QoS 2 steps in both directions', async () => {
    const { broker } = await start();
    let subscriber = await broker.connect(lasting('s'));
    let publisher = await broker.connect(lasting('p'));
    await subscriber.subscribe('t', { qos: 2 });
    await publisher.publish('t', 'done', { qos: 1 });
    await subscriber.receive();
    await publisher.publish('t', 'released', { qos: 2 });
    const released = await subscriber.next('publish');
    subscriber.send({ cmd: 'pubrec', messageId: released.messageId });
    await subscriber.next('pubrel');
    await publisher.publish('t', 'once', { qos: 1 });
    const unreleased = publisher.publishPacket('t', 'twice', { qos: 2 });
    publisher.send(unreleased);
    await publisher.next('pubrec');
    const sent = [await subscriber.next('publish'), await subscriber.next('publish')];

    await broker.restart('SIGKILL');

    publisher = await broker.connect(lasting('p'));
    publisher.send({ ...unreleased, dup: true }, { cmd: 'pubrel', messageId: unreleased.messageId });
    await publisher.next('pubrec');
    expect(await publisher.next('pubcomp')).toMatchObject({ reasonCode: 0 });
    subscriber = await broker.connect(lasting('s'));
    expect(await subscriber.drain()).toMatchObject([
      { cmd: 'pubrel', messageId: released.messageId },
      ...sent.map(({ messageId, payload }) => ({ cmd: 'publish', dup: true, messageId, payload })),
    ]);
  });

  test('topics, ids and payloads of any length and content', async () => {
    const { broker } = await start({
      max_packet_size: 4_000_000,
      max_connect_packet_size: 4_000_000,
      max_topic_filter_length: 65_535,
    });
    const clientId = `'"\\é😀${randomBytes(32_000).toString('hex')}`;
    const messages = [
      [`'; DROP TABLE x; --/\\x00/é😀/{"}`, EVERY_BYTE],
      [randomBytes(32_768).toString('hex').slice(1), randomBytes(1_000_000)],
    ] as const;
    const before = await broker.connect(lasting(clientId));
    for (const [topic] of messages) await before.subscribe(topic, { qos: 1 });
    await before.disconnect();
    const publisher = await broker.connect({ clientId: `p${clientId}` });
    for (const [topic, payload] of messages)
      await publisher.publish(topic, payload, { qos: 1, retain: true });
    const invalid = await broker.open(4);
    await expect(invalid.tryConnect({ clientId: 'a\0b', clean: false })).rejects.toThrow('closed');

    await broker.restart('SIGKILL');

    const after = await broker.connect(lasting(clientId));
    const fresh = await broker.connect();
    for (const [topic, payload] of messages) {
      await fresh.subscribe(topic);
      for (const received of [await after.receive(), await fresh.receive()]) {
        expect(received.topic).toBe(topic);
        expect(payload.equals(received.payload as Buffer)).toBe(true);
      }
    }
  });

  test("a shared group's backlog, and mount points", async () => {
    const port = await freePort();
    const { broker } = await start({}, { listeners: [{ port, mount_point: 'tenant/' }] });
    for (const options of [lasting('a'), { ...lasting('a'), port }]) {
      const member = await broker.connect(options);
      await member.subscribe('$share/g/jobs', { qos: 1 });
      await member.disconnect();
    }
    await (await broker.connect({ port })).publish('jobs', 'inside', { qos: 1 });
    await (await broker.connect()).publish('jobs', 'outside', { qos: 1 });

    await broker.restart('SIGKILL');

    const heir = await broker.connect({ port });
    await heir.subscribe('$share/g/jobs', { qos: 1 });
    await broker.connect({ clientId: 'a', port });
    expect(await heir.receive()).toMatchObject({ topic: 'jobs', payload: Buffer.from('inside') });
    expect(await (await broker.connect(lasting('a'))).receivePayloads(1)).toEqual(['outside']);
  });

  test('expiry times, however near or far', async () => {
    const { broker, database } = await start({ max_session_expiry: 'unlimited' });
    for (const options of [lasting('forever', 0xffff_ffff), lasting('brief', 1)]) {
      const client = await broker.connect(options);
      await client.subscribe('t/#', { qos: 1 });
      await client.disconnect();
    }
    await broker.connect(lasting('connected', 30));
    const publisher = await broker.connect();
    for (const messageExpiryInterval of [1, 0xffff_ffff]) {
      const properties = { messageExpiryInterval };
      await publisher.publish(`t/${messageExpiryInterval}`, 'x', { qos: 1, retain: true, properties });
    }

    await broker.stop('SIGKILL');
    await sleep(1050);
    const restartedAtMs = Date.now();
    await broker.start();

    const [, connected] = await database.query(
      'SELECT * FROM mercurio_sessions WHERE expiry_seconds > 1 ORDER BY id',
    );
    expect(Number(connected?.disconnected_at_ms)).toBeGreaterThanOrEqual(restartedAtMs);
    expect((await broker.connect(lasting('brief'))).connack.sessionPresent).toBe(false);
    const forever = await broker.connect(lasting('forever'));
    const { topic, properties } = await forever.receive();
    expect(topic).toBe('t/4294967295');
    expect(properties?.messageExpiryInterval).toBeLessThan(0xffff_ffff);
    expect(properties?.messageExpiryInterval).toBeGreaterThan(0xffff_ff00);
    await until(async () => (await countRows(database, 'retained')) === 1);
  });

  test.for(['SIGKILL', 'SIGTERM'] as const)(
    'wills, after %s, unless the client comes back',
    async (signal) => {
      const { broker, database } = await start();
      const device = (clientId: string, keepalive: number, willDelayInterval = 0) => ({
        clientId,
        keepalive,
        will: {
          topic: `st/${clientId}`,
          payload: Buffer.from('off'),
          retain: true,
          properties: { willDelayInterval },
        },
      });
      await broker.connect(device('back', 30));
      await broker.connect({ ...device('delayed', 2, 0xffff_ffff), ...lasting('delayed') });
      await broker.connect(device('gone', 2));

      await broker.stop(signal);
      const restartedAtMs = performance.now();
      await broker.start();

      await broker.connect({ clientId: 'back' });
      const watcher = await broker.connect();
      await watcher.subscribe('st/#');
      expect(await watcher.next('publish')).toMatchObject({ topic: 'st/gone' });
      expect(performance.now() - restartedAtMs).toBeGreaterThanOrEqual(3000);
      await watcher.expectNothing();
      await until(async () => (await countRows(database, 'wills')) === 1);
    },
  );

  test('the retained value that follows a will at each takeover', async () => {
    const { broker } = await start();
    const watcher = await broker.connect();
    await watcher.subscribe('st/d1');
    const will = { topic: 'st/d1', payload: Buffer.from('off'), retain: true };
    await broker.connect({ clientId: 'd1', will });
    for (let round = 0; round < 500; round++) {
      await (await broker.connect({ clientId: 'd1', will })).publish('st/d1', 'on', { qos: 1, retain: true });
      expect(await watcher.receivePayloads(2)).toEqual(['off', 'on']);
    }

    await broker.restart('SIGKILL');

    const late = await broker.connect();
    await late.subscribe('st/d1');
    expect(await late.receivePayloads(1)).toEqual(['on']);
  });

  test('nothing, once all is delivered, cleared and ended', async () => {
    const { broker, database } = await start();
    const client = await broker.connect({ ...lasting('s'), will: { topic: 'w', payload: Buffer.from('x') } });
    await client.subscribe('t', { qos: 1 });
    await (await broker.connect()).publish('t', 'x', { qos: 1, retain: true });
    await broker.restart('SIGKILL');

    const fresh = await broker.connect({ clientId: 's' });
    await fresh.publish('t', '', { qos: 1, retain: true });

    for (const table of [
      'sessions',
      'subscriptions',
      'deliveries',
      'messages',
      'publishers',
      'retained',
      'wills',
    ]) {
      expect(await countRows(database, table), table).toBe(0);
    }
  });

  test('all that filled max_memory_bytes, even if that is lower at the next start', async () => {
    const limits = { max_memory_bytes: 2_000_000, max_queued_messages: 100_000 };
    const { broker, database } = await start(limits);
    await leaveSession(broker);
    const publisher = await broker.connect();
    const payloads = Array.from({ length: 7000 }, (_, index) => String(index));
    const packets = payloads.map((text) => publisher.publishPacket('t', text, { qos: 1 }));
    for (let index = 0; index < 100; index++)
      publisher.send(publisher.publishPacket(`r/${index}`, 'x', { retain: true }));
    publisher.send(...packets);
    await until(() => publisher.inbox.length === packets.length);
    const accepted = payloads.filter((_, index) => !(publisher.inbox[index] as IPubackPacket).reasonCode);
    expect(accepted.length).toBeLessThan(payloads.length);

    broker.writeConfig({ storage: database.storage, server: { ...limits, max_memory_bytes: 2 ** 20 } });
    await broker.restart('SIGKILL');

    expect(await broker.metric('memory_used_bytes')).toBeGreaterThan(1_500_000);
    expect(await broker.metric('retained_messages')).toBe(100);
    expect(await (await broker.connect(lasting('away'))).receivePayloads(accepted.length)).toEqual(accepted);
  });

  test('sessions beyond a lowered max_sessions, which count toward it', async () => {
    const { broker, database } = await start();
    for (const clientId of ['a', 'b']) await broker.connect(lasting(clientId));

    broker.writeConfig({ storage: database.storage, server: { max_sessions: 1 } });
    await broker.restart('SIGKILL');

    expect(await broker.tryConnect(lasting('c'))).toMatchObject({ reasonCode: 0x97 });
    for (const clientId of ['a', 'b'])
      expect((await broker.connect(lasting(clientId))).connack.sessionPresent).toBe(true);
  });

  test('everything but a damaged row, which is reported and left in place', async () => {
    const { broker, database } = await start();
    const before = await broker.connect(lasting('s'));
    await before.subscribe('t', { qos: 1 });
    await before.disconnect();
    const publisher = await broker.connect();
    for (const payload of ['damaged', 'whole']) await publisher.publish('t', payload, { qos: 1 });
    await broker.stop();
    await database.query('UPDATE mercurio_messages SET topic_length = 99 WHERE length(body) = 8');

    await broker.start();

    expect(await broker.waitForLog(/set aside/)).toMatchObject({ table: 'mercurio_messages' });
    expect(await broker.metric('sessions_set_aside')).toBe(1);
    expect(await (await broker.connect(lasting('s'))).receivePayloads(1)).toEqual(['whole']);
    await until(async () => (await countRows(database, 'messages')) === 1);
  });
});
