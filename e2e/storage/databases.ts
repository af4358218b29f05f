import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, describe, expect, test } from 'vitest';
import { DatabaseProxy } from '../support/database-proxy.js';
import {
  currentTest,
  type Files,
  freePort,
  type Owner,
  startBroker,
  type TestBroker,
  tempDir,
  until,
} from '../support/index.js';
import { findPostgres, INSTALL_HINT, Postgres } from '../support/postgres.js';

export interface TestDatabase {
  /** The `[storage]` table that leads to it. */
  storage: Record<string, unknown>;
  query(sql: string): Promise<Record<string, unknown>[]>;
  /** Keeps every commit waiting until the result is called. */
  block(): Promise<() => Promise<void>>;
}

export type NewDatabase = (owner?: Owner) => Promise<TestDatabase>;

// No test cuts the power, so none needs the server to wait for the disk.
const SETTINGS = { fsync: 'off', shared_buffers: '16MB' };

export async function newSqlite(owner = currentTest) {
  const path = join(tempDir({}, owner), 'mercurio.db');
  return {
    storage: { backend: 'sqlite', path },
    async query(sql: string) {
      const database = new Sqlite(path);
      try {
        if (sql.startsWith('SELECT')) return database.prepare(sql).all() as Record<string, unknown>[];
        database.exec(sql);
        return [];
      } finally {
        database.close();
      }
    },
    async block() {
      const database = new Sqlite(path).exec('BEGIN IMMEDIATE');
      return async () => void database.close();
    },
  };
}

export async function newDatabaseIn(server: Postgres, options?: string) {
  const name = await server.createDatabase(options);
  return {
    server,
    name,
    storage: { backend: 'postgres', url: server.url(name) },
    query: (sql: string) => server.query(sql, name, 'broker'),
    async block() {
      const client = await server.connect(name);
      await client.query('BEGIN; SELECT FROM mercurio_state FOR UPDATE');
      return () => client.end();
    },
  };
}

export async function startPostgres(owner: Owner, settings: Record<string, string> = {}) {
  const server = new Postgres(await freePort());
  owner.onTestFinished(() => server.remove());
  await server.create();
  await server.start({ ...SETTINGS, ...settings });
  return server;
}

export function startProxy(targetPort: number, owner = currentTest): Promise<DatabaseProxy> {
  const proxy = new DatabaseProxy(targetPort);
  owner.onTestFinished(() => proxy.close());
  return proxy.listen();
}

export type NewPostgresDatabase = (options?: string) => ReturnType<typeof newDatabaseIn>;

let sharedServer: Promise<Postgres> | undefined;
afterAll(async () => (await sharedServer)?.remove());

/** All such suites of a file share one server. Without PostgreSQL it is skipped, but fails in CI. */
export function describePostgres(title: string, suite: (newDatabase: NewPostgresDatabase) => void): void {
  if (findPostgres() === undefined) {
    const notice = `"${title}" needs PostgreSQL: ${INSTALL_HINT}`;
    process.stderr.write(`Skipped: ${notice}\n`);
    test.runIf(process.env.CI)(title, () => Promise.reject(new Error(notice)));
    return;
  }
  describe(title, () => {
    suite(async (options) => {
      sharedServer ??= startPostgres({ onTestFinished: () => {} });
      return newDatabaseIn(await sharedServer, options);
    });
  });
}

export function describeBackends(title: string, suite: (newDatabase: NewDatabase) => void): void {
  describe(`${title}, on SQLite`, () => suite(newSqlite));
  describePostgres(`${title}, on PostgreSQL`, (newDatabase) => suite(() => newDatabase()));
}

export async function countRows(database: TestDatabase, table: string): Promise<number> {
  return Number((await database.query(`SELECT count(*) AS count FROM mercurio_${table}`))[0]?.count);
}

/** CONNECT options of a session that outlasts its connection. */
export function lasting(clientId: string, sessionExpiryInterval = 3600) {
  return { clientId, clean: false, properties: { sessionExpiryInterval } };
}

export async function health(broker: TestBroker): Promise<Record<string, unknown>> {
  return (await broker.get('/healthz')).json() as Promise<Record<string, unknown>>;
}

export function untilHealth(broker: TestBroker, expected: Record<string, unknown>): Promise<unknown> {
  return until(async () => expect(await health(broker)).toMatchObject(expected) ?? true);
}

/** Starts a broker that must exit with status 1, and gives its error. */
export async function refusal(storage: Record<string, unknown>, files?: Files): Promise<string> {
  const broker = await startBroker({ storage }, { waitForReady: false, files });
  expect(await broker.exited).toBe(1);
  expect(broker.stderr + JSON.stringify(broker.logs)).not.toContain('s3cr3t');
  return broker.stderr;
}

/** Leaves the session `away` with a subscription to `t`. */
export async function leaveSession(broker: TestBroker): Promise<void> {
  const client = await broker.connect(lasting('away'));
  await client.subscribe('t', { qos: 1 });
  await client.disconnect();
}

/** Resumes the session `away`, and gives the payloads that waited for it. */
export async function queuedPayloads(broker: TestBroker): Promise<string[]> {
  const packets = await (await broker.connect(lasting('away'))).drain();
  return packets.map((packet) => (packet.cmd === 'publish' ? String(packet.payload) : packet.cmd));
}
