import type { ClientBase } from 'pg';
import { migrationsFrom, type State, UnusableDatabaseError } from '../store.js';

const DUPLICATE_TABLE = '42P07';

/** Each takes the schema to the next version. One that has been released never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE mercurio_schema (version integer NOT NULL);
  ALTER TABLE mercurio_schema REPLICA IDENTITY FULL;
  INSERT INTO mercurio_schema VALUES (0);
  CREATE TABLE mercurio_state (
    id integer PRIMARY KEY CHECK (id = 1),
    database_id text NOT NULL,
    epoch bigint NOT NULL,
    taken_at_ms bigint NOT NULL,
    batch bigint NOT NULL,
    last_id bigint NOT NULL,
    owner text
  );
  INSERT INTO mercurio_state VALUES (1, md5(random()::text || clock_timestamp()::text), 0, 0, 0, 0, NULL);
  CREATE TABLE mercurio_documents (
    id bigint PRIMARY KEY,
    kind text NOT NULL,
    key text NOT NULL,
    value text NOT NULL
  );
  CREATE TABLE mercurio_publishers (
    id bigint PRIMARY KEY,
    principal text NOT NULL
  );
  CREATE TABLE mercurio_messages (
    id bigint PRIMARY KEY,
    publisher_id bigint,
    expires_at_ms bigint,
    topic_length integer NOT NULL,
    properties_length integer NOT NULL,
    qos smallint NOT NULL,
    retain smallint NOT NULL,
    body bytea NOT NULL
  ) WITH (autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
  ALTER TABLE mercurio_messages ALTER body SET STORAGE EXTERNAL;
  CREATE TABLE mercurio_sessions (
    id bigint PRIMARY KEY,
    principal text NOT NULL,
    expiry_seconds bigint NOT NULL,
    disconnected_at_ms bigint,
    receipts text
  );
  CREATE TABLE mercurio_subscriptions (
    id bigint PRIMARY KEY,
    session_id bigint NOT NULL,
    filter text NOT NULL,
    qos smallint NOT NULL,
    no_local smallint NOT NULL,
    retain_as_published smallint NOT NULL,
    identifier integer,
    replaying smallint NOT NULL
  );
  CREATE TABLE mercurio_deliveries (
    id bigint PRIMARY KEY,
    session_id bigint NOT NULL,
    message_id bigint NOT NULL,
    packet_id integer NOT NULL,
    qos smallint NOT NULL,
    retain smallint NOT NULL,
    stage smallint NOT NULL,
    identifiers text,
    share text
  ) WITH (autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
  CREATE TABLE mercurio_retained (
    id bigint PRIMARY KEY,
    vhost text NOT NULL
  );
  CREATE TABLE mercurio_wills (
    id bigint PRIMARY KEY,
    principal text NOT NULL,
    message_id bigint NOT NULL,
    delay_seconds bigint NOT NULL,
    keep_alive_seconds integer NOT NULL,
    due_at_ms bigint
  );
  `,
];

/** 0 for a database without our tables. */
export async function readVersion(client: ClientBase): Promise<number> {
  const { rows } = await client.query("SELECT to_regclass('mercurio_schema') IS NOT NULL AS is_there");
  if (!rows[0].is_there) return 0;
  return (await client.query('SELECT version FROM mercurio_schema')).rows[0].version;
}

/** Must run in a transaction. */
export async function migrate(client: ClientBase): Promise<void> {
  const migrations = migrationsFrom(await readVersion(client), MIGRATIONS);
  try {
    for (const migration of migrations) await client.query(migration);
  } catch (cause) {
    if ((cause as { code?: string }).code !== DUPLICATE_TABLE) throw cause;
    throw new UnusableDatabaseError(`it has tables of another program: ${(cause as Error).message}`, {
      cause,
    });
  }
  if (migrations.length > 0)
    await client.query('UPDATE mercurio_schema SET version = $1', [MIGRATIONS.length]);
}

/** Must run in a transaction, and holds off every other writer until that ends. */
export async function lockState(client: ClientBase): Promise<State> {
  const [state] = (await client.query<State>('SELECT * FROM mercurio_state WHERE id = 1 FOR UPDATE')).rows;
  if (state === undefined) throw new UnusableDatabaseError('it is damaged: mercurio_state is empty');
  return state;
}

export async function writeState(client: ClientBase, state: State): Promise<void> {
  await client.query(
    `UPDATE mercurio_state SET database_id = $1, epoch = $2, taken_at_ms = $3, batch = $4, last_id = $5,
       owner = $6 WHERE id = 1`,
    [state.database_id, state.epoch, state.taken_at_ms, state.batch, state.last_id, state.owner],
  );
}
