import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { pending, subscriber } from '../protocol/helpers.js';
import { datagramReceiver } from '../shell/datagrams.js';
import { type Owner, startBroker, type TestBroker, unique, until } from '../support/index.js';
import {
  describePostgres,
  health,
  leaveSession,
  newDatabaseIn,
  queuedPayloads,
  refusal,
  startPostgres,
  startProxy,
  untilHealth,
} from './databases.js';
import { NumberedTraffic } from './numbered-traffic.js';

const LOCK_HOLDER = `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

async function startPair(owner: Owner, activeUrl: string, standbyUrl = activeUrl, lease_timeout = 4) {
  const storage = (url: string) => ({ backend: 'postgres', url, standby: true, lease_timeout });
  const active = await startBroker({ storage: storage(activeUrl) }, { owner, waitForReady: false });
  await active.waitForLog('ready');
  const standby = await startBroker({ storage: storage(standbyUrl) }, { owner, waitForReady: false });
  await untilHealth(standby, { role: 'standby', lease: 'peer_alive' });
  const traffic = new NumberedTraffic([active, standby], owner);
  await traffic.flows();
  return { active, standby, traffic };
}

async function roles(...brokers: TestBroker[]) {
  return (await Promise.all(brokers.map(health))).map(({ role }) => role).sort();
}

describePostgres('a standby pair loses and repeats nothing', (newDatabase) => {
  test.concurrent('when the active is killed, and its successor stopped', async (owner) => {
    const { url } = (await newDatabase()).storage;
    const { active, standby, traffic } = await startPair(owner, url, url, 60);

    await active.restart('SIGKILL');
    await standby.waitForLog('ready');
    await traffic.flows();
    await untilHealth(active, { role: 'standby', database: 'ok', epoch: 2 });
    expect(await standby.stop()).toBe(0);

    await traffic.flows();
    await traffic.finish();
    expect([await active.metric('active'), await active.metric('storage_epoch')]).toEqual([1, 3]);
  });

  test.concurrent('when a device dies with the active: its will is published, and that of one that returns is not', async (owner) => {
    const { active, standby } = await startPair(owner, (await newDatabase()).storage.url);
    const device = (clientId: string, keepalive: number) => ({
      clientId,
      keepalive,
      will: { topic: `st/${clientId}`, payload: Buffer.from('off'), retain: true },
    });
    for (const options of [device('back', 30), device('gone', 2)])
      await (await active.connect(options)).publish(options.will.topic, 'on', { qos: 1, retain: true });

    await active.stop('SIGKILL');
    await standby.waitForLog('ready');
    await standby.connect(device('back', 30));

    const stateOf = async (clientId: string) => pending(await subscriber(standby, `st/${clientId}`));
    await until(async () => (await stateOf('gone')).includes('off'));
    expect([await stateOf('gone'), await stateOf('back')]).toEqual([['off'], ['on']]);
  });

  test.concurrent('when the active freezes, and wakes after the takeover', async (owner) => {
    const database = await newDatabase();
    const { active, standby, traffic } = await startPair(owner, database.storage.url);
    const stranded = await active.connect();

    active.signal('SIGSTOP');
    await standby.waitForLog('ready');
    stranded.send(stranded.publishPacket('needs no commit', 'x', { qos: 1 }));
    stranded.send(stranded.publishPacket('stale', 'x', { qos: 1, retain: true }));
    active.signal('SIGCONT');

    expect((await stranded.waitForClose()).map(({ cmd }) => cmd)).not.toContain('puback');
    await untilHealth(active, { role: 'standby', status: 'ok' });
    await traffic.flows();
    await traffic.finish();
    expect(await database.query('SELECT FROM mercurio_retained')).toEqual([]);
  });

  test.concurrent('when only the connection that holds the lock is ended', async (owner) => {
    const database = await newDatabase();
    const { active, standby, traffic } = await startPair(owner, database.storage.url);

    for (let round = 0; round < 3; round++) {
      await until(
        async () => (await database.query(`SELECT pg_terminate_backend(pid) FROM (${LOCK_HOLDER}) l`))[0],
      );
      await traffic.flows();
    }

    await traffic.finish();
    await until(async () => String(await roles(active, standby)) === 'active,standby');
  });

  test.concurrent('when the active is cut off without a word', async (owner) => {
    const { server, name } = await newDatabase();
    const proxy = await startProxy(server.port, owner);
    const { active, standby, traffic } = await startPair(
      owner,
      server.url(name, proxy.port),
      server.url(name),
    );
    const stranded = await active.connect();

    proxy.cut();

    await stranded.expectClose(0x8b);
    await standby.waitForLog('ready');
    await untilHealth(active, { role: 'standby', database: 'unreachable' });
    await traffic.flows();
    proxy.mend();
    await untilHealth(active, { role: 'standby', database: 'ok', lease: 'peer_alive' });
    await traffic.finish();
  });

  test.concurrent('when PostgreSQL restarts, and when it stays away for longer than the lease', async (owner) => {
    const server = await startPostgres(owner);
    const { active, standby, traffic } = await startPair(owner, (await newDatabaseIn(server)).storage.url);

    await server.stop();
    await server.start();
    await traffic.flows();
    await server.stop('SIGQUIT');
    await until(async () => String(await roles(active, standby)) === 'standby,standby');
    await server.start();

    await traffic.flows();
    await traffic.finish();
  });
});

describePostgres('a second broker', (newDatabase) => {
  test('stands by with no MQTT port, and says so', async () => {
    const { storage, query } = await newDatabase();
    const active = await startBroker({ storage });
    const NOTIFY_SOCKET = `@${unique()}`;
    const systemd = await datagramReceiver(NOTIFY_SOCKET);
    systemd.read();
    const options = { waitForReady: false, env: { NOTIFY_SOCKET } };
    const standby = await startBroker({ storage: { ...storage, standby: true } }, options);

    await untilHealth(standby, {
      status: 'ok',
      role: 'standby',
      database: 'ok',
      lease: 'peer_alive',
      epoch: 1,
    });
    await untilHealth(active, { status: 'ok', role: 'active', database: 'ok', lease: 'confirmed', epoch: 1 });
    expect((await standby.get('/healthz?ready')).status).toBe(200);
    await expect(once(connect(standby.port, '127.0.0.1'), 'connect')).rejects.toThrow('ECONNREFUSED');
    await expect.poll(() => systemd.messages).toEqual([expect.stringMatching(/^STATUS=Standing by: /)]);
    await query('UPDATE mercurio_schema SET version = 99');
    await untilHealth(standby, { database: 'incompatible' });
    await active.stop();
    expect(await standby.exited).toBe(1);
    expect(standby.stderr).toContain('version 99');
  });

  test('with another owner never takes the database', async () => {
    const { storage, query } = await newDatabase();
    await (await startBroker({ storage: { ...storage, owner: 'a/one' } })).stop();
    const foreign = { ...storage, owner: 'b/two' };

    expect(await refusal(foreign)).toContain('the database belongs to "a/one"');
    const standby = await startBroker({ storage: { ...foreign, standby: true } }, { waitForReady: false });
    await untilHealth(standby, { role: 'standby', database: 'foreign' });
    await query('UPDATE mercurio_state SET owner = NULL');

    await standby.waitForLog('ready');
    expect(await query('SELECT owner, epoch::int FROM mercurio_state')).toEqual([
      { owner: 'b/two', epoch: 2 },
    ]);
  });

  test('displaces one that froze while it migrated', async () => {
    const { server, name, storage } = await newDatabase();
    await (await startBroker({ storage })).stop();
    const frozen = await server.connect(name, 'broker');
    await frozen.query(`SELECT pg_advisory_lock(x'6d6572637572696f'::int8); BEGIN; LOCK mercurio_state`);

    const standby = await startBroker({ storage: { ...storage, standby: true, lease_timeout: 2 } });

    await standby.waitForLog('displacing a silent broker');
    await expect(frozen.query('SELECT')).rejects.toThrow();
  });

  test('without standby exits while the holder lives, and displaces it once it is silent', async () => {
    const { storage } = await newDatabase();
    const first = await startBroker({ storage });
    await leaveSession(first);
    await (await first.connect()).publish('t', 'kept', { qos: 1 });
    expect(await refusal({ ...storage, lease_timeout: 60 })).toContain('another broker is using it');

    first.signal('SIGSTOP');
    const second = await startBroker({ storage: { ...storage, lease_timeout: 2 } });
    first.signal('SIGCONT');

    expect(await first.exited).toBe(1);
    expect(first.stderr).toContain('another broker has taken the database');
    expect(await queuedPayloads(second)).toEqual(['kept']);
  });
});
