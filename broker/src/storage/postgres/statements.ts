import pg, { type Client, type ClientBase, type QueryArrayConfig, type QueryConfig } from 'pg';
import {
  type Batch,
  isSuperseded,
  judge,
  type Outcome,
  type State,
  SUPERSEDED,
  type TakeRow,
} from '../store.js';
import { COLUMNS, type Row, type RowChanges, TABLES, type Table, toBinary, type Value } from '../tables.js';
import { binaryArray, SQL_TYPES } from './arrays.js';
import { lockState, writeState } from './schema.js';

/** Far below the gigabyte that the server takes in one message. */
const MAX_STATEMENT_BYTES = 32 * 1024 * 1024;
const MAX_PREPARED_STATEMENTS = 128;

/** Moves the batch number on only for the broker that took the database, and only from the number before. */
const FENCE = `UPDATE mercurio_state SET batch = $4, last_id = $5
  WHERE id = 1 AND database_id = $1 AND epoch = $2 AND taken_at_ms = $3 AND batch = $4::int8 - 1 RETURNING 1`;

type Part =
  | { readonly table: Table; readonly action: 'delete'; readonly ids: readonly number[] }
  | { readonly table: Table; readonly action: 'insert' | 'upsert'; readonly rows: readonly Row[] };

const preparedNames = new Map<string, string>();

/** Groups a batch's changes into statements of bounded size. Nearly every batch is one. */
function split(changes: RowChanges): Part[][] {
  let parts: Part[] = [];
  const statements = [parts];
  let bytes = 0;
  const add = (table: Table, action: 'insert' | 'upsert', rows: readonly Row[]): void => {
    let first = 0;
    rows.forEach((row, index) => {
      if (bytes > MAX_STATEMENT_BYTES) {
        if (index > first) parts.push({ table, action, rows: rows.slice(first, index) });
        first = index;
        bytes = 0;
        parts = [];
        statements.push(parts);
      }
      for (const value of row) bytes += typeof value === 'number' || value === null ? 12 : value.length;
    });
    if (rows.length > first) parts.push({ table, action, rows: rows.slice(first) });
  };
  for (const table of TABLES) {
    const { inserted, upserted, deleted } = changes[table];
    if (deleted.length > 0) parts.push({ table, action: 'delete', ids: deleted });
    add(table, 'insert', inserted);
    add(table, 'upsert', upserted);
  }
  return statements;
}

/** Gives the SQL of a part, and adds its parameters to the others. */
function render(part: Part, values: unknown[]): string {
  const table = `mercurio_${part.table}`;
  const isDue = 'EXISTS (SELECT FROM fence)';
  if (part.action === 'delete') {
    const place = values.push(binaryArray(part.ids, 'integer'));
    return `DELETE FROM ${table} WHERE id = ANY ($${place}::int8[]) AND ${isDue}`;
  }
  const names = Object.keys(COLUMNS[part.table]);
  const columns = Object.values(COLUMNS[part.table]).map((type, index) => {
    const column = part.rows.map((row) => row[index] as Value);
    return `unnest($${values.push(binaryArray(column, type))}::${SQL_TYPES[type]}[])`;
  });
  const insert = `INSERT INTO ${table} (${names}) SELECT ${columns} WHERE ${isDue}`;
  if (part.action === 'insert') return insert;
  return `${insert} ON CONFLICT (id) DO UPDATE SET ${names.slice(1).map((name) => `${name} = excluded.${name}`)}`;
}

/** One statement that applies the parts if the fence gives a row, and then gives one itself. */
function statement(fence: string, values: unknown[], parts: readonly Part[]): QueryConfig {
  const steps = parts.map((part, index) => `, step${index} AS (${render(part, values)})`);
  const text = `WITH fence AS (${fence})${steps.join('')} SELECT FROM fence`;
  if (!preparedNames.has(text) && preparedNames.size < MAX_PREPARED_STATEMENTS) {
    preparedNames.set(text, `batch${preparedNames.size}`);
  }
  return { text, values, name: preparedNames.get(text) };
}

/** An ordinary batch takes one round trip, so no transaction stays open for a broker that freezes. */
export async function writeBatch(client: ClientBase, batch: Batch, ours: State): Promise<Outcome> {
  const statements = split(batch.changes);
  if (statements.length === 1 && !batch.replacesAll) {
    const values = [ours.database_id, ours.epoch, ours.taken_at_ms, batch.number, batch.lastId];
    if ((await client.query(statement(FENCE, values, statements.flat()))).rowCount === 1) return 'committed';
  }
  await client.query('BEGIN');
  const verdict = judge(batch, ours, await lockState(client));
  if (verdict === 'due') {
    if (batch.replacesAll)
      await client.query(TABLES.map((table) => `DELETE FROM mercurio_${table};`).join(''));
    for (const parts of statements) await client.query(statement('SELECT 1', [], parts));
  }
  const isWritten = verdict === 'due' || verdict === 'committed';
  // Also for a batch that is there already: this commit waits for the replicas that the first may not have.
  if (isWritten) await writeState(client, { ...ours, batch: batch.number, last_id: batch.lastId });
  await client.query('COMMIT');
  return isWritten ? 'committed' : verdict;
}

export async function loadPages(
  client: ClientBase,
  pages: AsyncIterable<RowChanges>,
  ours: State,
): Promise<void> {
  await client.query('SET idle_in_transaction_session_timeout = 0; BEGIN');
  if (isSuperseded(ours, await lockState(client))) throw new Error(SUPERSEDED);
  for await (const changes of pages) {
    for (const parts of split(changes)) await client.query(statement('SELECT 1', [], parts));
  }
  await client.query('COMMIT');
}

/** Hands on each row as it comes off the socket. */
export function readTable(client: ClientBase, table: Table, take: TakeRow): Promise<void> {
  const { stream } = (client as Client).connection;
  const bytesColumn = Object.values(COLUMNS[table]).indexOf('bytes');
  // In hexadecimal, the largest payload would be longer than a string may be.
  const columns = Object.entries(COLUMNS[table]).map(([name, type]) =>
    type === 'bytes' ? `encode(${name}, 'base64')` : name,
  );
  const config: QueryArrayConfig = {
    text: `SELECT ${columns} FROM mercurio_${table} ORDER BY id`,
    rowMode: 'array',
  };
  return new Promise((resolve, reject) => {
    const query = new pg.Query<Value[]>(config);
    query.on('row', (row: Value[]) => {
      if (bytesColumn >= 0) row[bytesColumn] = toBinary(Buffer.from(row[bytesColumn] as string, 'base64'));
      const congestion = take(row as Row);
      if (congestion === undefined) return;
      stream.pause();
      congestion.then(() => stream.resume(), reject);
    });
    query.on('error', reject).on('end', () => resolve());
    client.query(query);
  });
}
