import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { currentTest, freePort, startBroker, until } from '../support/index.js';
import { Postgres } from '../support/postgres.js';
import {
  countRows,
  describeBackends,
  describePostgres,
  health,
  lasting,
  leaveSession,
  newDatabaseIn,
  newSqlite,
  queuedPayloads,
  refusal,
  startPostgres,
  startProxy,
  untilHealth,
} from './databases.js';
import { NumberedTraffic } from './numbered-traffic.js';

describeBackends('while the database does not commit', (newDatabase) => {
  test('acknowledgements wait, publishers are paused and other traffic goes on', async () => {
    const database = await newDatabase();
    const server = { max_queued_messages: 100_000, max_queued_bytes: 2 ** 30 };
    const broker = await startBroker({ storage: database.storage, server });
    await leaveSession(broker);
    const [publisher, subscriber] = [await broker.connect(), await broker.connect(lasting('s'))];
    const unblock = await database.block();

    subscriber.send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'x', qos: 1 }] });
    const newcomer = await broker.open();
    const connack = newcomer.connect(lasting('new'));
    const payload = Buffer.alloc(64 * 1024);
    for (let sent = 0; sent < 700; sent++) publisher.send(publisher.publishPacket('t', payload, { qos: 1 }));
    await until(() => broker.metric('storage_pauses_total'));
    await broker.waitForLog(/acknowledgements wait/);

    const bystander = await broker.connect();
    await bystander.subscribe('live', { qos: 2 });
    await (await broker.connect()).publish('live', 'flows', { qos: 2 });
    expect(await bystander.receivePayloads(1)).toEqual(['flows']);
    await subscriber.expectNothing();
    expect([publisher.inbox, newcomer.connack]).toEqual([[], undefined]);
    expect(await broker.metric('messages_queued')).toBeLessThan(600);
    expect(await broker.metric('storage_up')).toBe(0);
    expect(await broker.metric('storage_backlog_rows')).toBeGreaterThan(0);
    await unblock();
    await Promise.all([connack, subscriber.next('suback'), until(() => publisher.inbox.length === 700)]);
    expect(await countRows(database, 'deliveries')).toBe(700);
    await untilHealth(broker, { database: 'ok' });
  });
});

describe('on SQLite', () => {
  test('a queue does not overflow while only its CONNACK waits for a commit', async () => {
    const database = await newSqlite();
    const broker = await startBroker({ storage: database.storage, server: { max_queued_messages: 5 } });
    await leaveSession(broker);
    const [publisher, subscriber] = [await broker.connect(), await broker.open()];
    const unblock = await database.block();
    const connected = subscriber.connect(lasting('away'));
    await until(async () => (await broker.metric('clients_connected')) === 2);

    const payloads = [...'abcdefghijklmno'];
    publisher.send(...payloads.map((payload) => publisher.publishPacket('t', payload, { qos: 1 })));
    await until(async () => (await broker.metric('messages_queued')) === 5);
    await unblock();

    await connected;
    expect(await broker.dropped('queue_full')).toBe(0);
    expect(await subscriber.receivePayloads(payloads.length)).toEqual(payloads);
  });

  test('changes that cancel out pause their publisher too, and new wills wait', async () => {
    const database = await newSqlite();
    const broker = await startBroker({ storage: database.storage });
    const [publisher, late] = [await broker.connect(), await broker.open()];
    const unblock = await database.block();

    publisher.send(publisher.publishPacket('first', 'x', { retain: true }));
    await broker.waitForLog(/cannot commit/);
    for (let index = 0; index < 34_000; index++) {
      publisher.send(
        ...['x', ''].map((text) => publisher.publishPacket(`t/${index}`, text, { retain: true })),
      );
    }
    await until(() => broker.metric('storage_pauses_total'));
    const connected = late.connect({ will: { topic: 'w', payload: Buffer.from('x') } });

    expect(await broker.metric('messages_received_total')).toBeLessThan(68_000);
    expect(await broker.metric('sessions')).toBe(1);
    await unblock();
    await connected;
    await until(async () => (await broker.metric('messages_received_total')) === 68_001);
  });

  test('a file that cannot grow holds acknowledgements until it can', async () => {
    const { storage } = await newSqlite();
    const broker = await startBroker({ storage });
    await leaveSession(broker);
    const publisher = await broker.connect();
    const limitFiles = (bytes: string) =>
      execFileSync('prlimit', [`--pid=${broker.pid}`, `--fsize=${bytes}:`]);
    const payload = 'x'.repeat(500_000);
    limitFiles('200000');

    publisher.send(publisher.publishPacket('t', payload, { qos: 1 }));

    expect((await broker.waitForLog(/cannot commit/)).cause).toMatch(/disk/);
    expect(await health(broker)).toMatchObject({ status: 'ok', database: 'failing' });
    await publisher.expectNothing();
    limitFiles('unlimited');
    await publisher.next('puback');
    await broker.restart('SIGKILL');
    expect(await queuedPayloads(broker)).toEqual([payload]);
  });
});

describePostgres('a broker with no standby', (newDatabase) => {
  test('does not apply a commit twice when its answer is lost', async () => {
    const { server, name } = await newDatabase();
    const proxy = await startProxy(server.port);
    const broker = await startBroker({ storage: { backend: 'postgres', url: server.url(name, proxy.port) } });
    await leaveSession(broker);
    proxy.loseAnswerTo = 'only once';

    await (await broker.connect()).publish('t', 'only once', { qos: 1 });

    expect(await broker.metric('storage_batches_retried_total')).toBe(1);
    expect(await broker.metric('storage_rewrites_total')).toBe(0);
    await broker.restart('SIGKILL');
    expect(await queuedPayloads(broker)).toEqual(['only once']);
  });

  test('gives a connection pool_timeout to open, and repeats the write that waited for it', async () => {
    const { server, name } = await newDatabase();
    const proxy = await startProxy(server.port);
    const storage = { backend: 'postgres', url: server.url(name, proxy.port), pool_timeout: 2 };
    proxy.stallAt = 'server_version_num';
    expect(await refusal(storage)).toContain('no answer in 2000 ms');
    const broker = await startBroker({ storage });
    await leaveSession(broker);

    // The first costs the pool its only connection, and the second stalls the login of the next.
    proxy.loseAnswerTo = 'patient';
    proxy.stallAt = 'application_name';
    await (await broker.connect()).publish('t', 'patient', { qos: 1 });

    expect(proxy.stallAt).toBeUndefined();
    expect(await queuedPayloads(broker)).toEqual(['patient']);
  });

  test('says why writes are refused, and commits them once they are not', async () => {
    const { storage, query } = await newDatabase();
    const broker = await startBroker({ storage });
    await leaveSession(broker);
    await query(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE disk_full USING MESSAGE = ''no space left''; END';
      CREATE TRIGGER is_full BEFORE INSERT ON mercurio_messages FOR EACH ROW EXECUTE FUNCTION refuse()`);
    const publisher = await broker.connect();

    publisher.send(publisher.publishPacket('t', 'late', { qos: 1 }));

    expect(await broker.waitForLog(/cannot commit/)).toMatchObject({ cause: 'no space left' });
    expect(await health(broker)).toMatchObject({ status: 'ok', database: 'failing' });
    await publisher.expectNothing();
    await query('DROP TRIGGER is_full ON mercurio_messages');
    await publisher.next('puback');
  });

  test('keeps its clients through an outage, and rewrites a database that comes back older', async () => {
    const server = await startPostgres(currentTest);
    const backup = new Postgres(await freePort());
    currentTest.onTestFinished(() => backup.remove());
    const { storage } = await newDatabaseIn(server);
    const broker = await startBroker({ storage: { ...storage, lease_timeout: 2 } });
    await leaveSession(broker);
    const publisher = await broker.connect({ will: { topic: 'w', payload: Buffer.from('x') } });
    await publisher.publish('t', 'before the backup', { qos: 1, retain: true });

    await server.stop();
    backup.copyFrom(server);
    await untilHealth(broker, { role: 'active', database: 'unreachable', lease: 'unconfirmed' });
    publisher.send(publisher.publishPacket('t', 'during the outage', { qos: 1, retain: true }));
    await publisher.expectNothing();
    expect(await refusal(storage)).toContain('ECONNREFUSED');
    await server.start();
    await publisher.next('puback');
    await server.stop();
    server.copyFrom(backup);
    await server.start();

    await broker.waitForLog('the database is up to date again');
    expect(await broker.metric('storage_rewrites_total')).toBe(1);
    await broker.restart('SIGKILL');
    expect(await queuedPayloads(broker)).toEqual(['before the backup', 'during the outage']);
    expect(await broker.metric('retained_messages')).toBe(1);
  });

  test('takes its lock back from its own connection that went silent', async () => {
    const { server, name } = await newDatabase();
    const proxy = await startProxy(server.port);
    const url = server.url(name, proxy.port);
    const broker = await startBroker({ storage: { backend: 'postgres', url, lease_timeout: 2 } });
    await leaveSession(broker);
    const publisher = await broker.connect();

    proxy.cut();
    proxy.mend();

    await publisher.publish('t', 'x', { qos: 1 });
    expect(await health(broker)).toMatchObject({ role: 'active', epoch: 1 });
    expect(JSON.stringify(broker.logs)).not.toContain('displacing');
  });

  test('exits if another broker had the database while it was cut off', async () => {
    const { server, name, storage } = await newDatabase();
    const proxy = await startProxy(server.port);
    const url = server.url(name, proxy.port);
    const first = await startBroker({ storage: { ...storage, url, lease_timeout: 3 } });
    await leaveSession(first);
    const publisher = await first.connect();
    proxy.cut();
    publisher.send(publisher.publishPacket('t', 'stale', { qos: 1 }));
    const second = await startBroker({ storage: { ...storage, lease_timeout: 2 } });
    await second.stop();

    proxy.mend();

    expect(await first.exited).toBe(1);
    await publisher.expectClose(0x8b);
    await second.start();
    expect(await queuedPayloads(second)).toEqual([]);
  });

  test('follows a switch of primaries that leaves the old connections open', async () => {
    const old = await startPostgres(currentTest);
    const { name } = await newDatabaseIn(old);
    const next = await newDatabase();
    const proxy = await startProxy(old.port);
    await next.server.query(`ALTER DATABASE ${next.name} RENAME TO switched`);
    await old.query(`ALTER DATABASE ${name} RENAME TO switched`);
    const storage = { backend: 'postgres', url: old.url('switched', proxy.port) };
    const broker = await startBroker({ storage });
    const traffic = new NumberedTraffic([broker]);
    await traffic.flows();

    await old.query('ALTER SYSTEM SET default_transaction_read_only = on');
    await old.query('SELECT pg_reload_conf()');
    await broker.waitForLog(/read-only/);
    await untilHealth(broker, { status: 'ok', database: 'unreachable' });
    proxy.targetPort = next.server.port;

    await broker.waitForLog('the database is up to date again');
    await broker.restart('SIGKILL');
    await traffic.flows();
    await traffic.finish();
  });
});
