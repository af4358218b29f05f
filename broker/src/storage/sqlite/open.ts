import { closeSync, openSync, realpathSync, statSync } from 'node:fs';
import Sqlite, { type Database } from 'better-sqlite3';
import { migrationsFrom } from '../store.js';
import { APPLICATION_ID, MIGRATIONS } from './schema.js';

/** How long a write waits for another program's lock before it reports that and tries again. */
const BUSY_TIMEOUT_MS = 1000;
const MAX_IDLE_WAL_BYTES = 64 * 1024 * 1024;

/** The lock is on a file of its own, so that other programs can still read the database. */
function lock(path: string): Database {
  const holder = new Sqlite(`${path}.lock`, { timeout: BUSY_TIMEOUT_MS });
  try {
    holder.pragma('journal_mode = MEMORY');
    return holder.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    holder.close();
    throw (error as { code?: string }).code === 'SQLITE_BUSY'
      ? new Error('another broker is using it')
      : error;
  }
}

/** 0 for a file with nothing in it. */
export function readVersion(database: Database): number {
  const owner = database.pragma('application_id', { simple: true });
  if (owner === 0 && database.prepare('SELECT 1 FROM sqlite_schema').get() === undefined) return 0;
  if (owner !== APPLICATION_ID) throw new Error('it is the database of another program');
  return database.pragma('user_version', { simple: true }) as number;
}

/** Gives the migrations that the file needs, without writing to it. */
function inspect(path: string): readonly string[] {
  const database = new Sqlite(path, { readonly: true });
  try {
    const due = migrationsFrom(readVersion(database), MIGRATIONS);
    const finding = database.pragma('quick_check(1)', { simple: true });
    if (finding !== 'ok') throw new Error(`it is damaged: ${String(finding).replaceAll('\n', ' ')}`);
    return due;
  } finally {
    database.close();
  }
}

/** Opens the file for this broker alone, with the current schema. Closing `holder` lets another have it. */
export function openDatabase(written: string): { database: Database; holder: Database } {
  // SQLite would let everybody read the messages.
  closeSync(openSync(written, 'a', 0o600));
  const path = realpathSync(written);
  const holder = lock(path);
  // SQLite takes a file of one byte for an empty one.
  if (statSync(path).size === 1) throw new Error('file is not a database');
  const migrations = inspect(path);
  const database = new Sqlite(path, { timeout: BUSY_TIMEOUT_MS });
  database.pragma('journal_mode = WAL');
  database.pragma('synchronous = FULL');
  database.pragma(`journal_size_limit = ${MAX_IDLE_WAL_BYTES}`);
  database.transaction(() => {
    for (const migration of migrations) database.exec(migration);
    database.pragma(`application_id = ${APPLICATION_ID}`);
    database.pragma(`user_version = ${MIGRATIONS.length}`);
  })();
  return { database, holder };
}
