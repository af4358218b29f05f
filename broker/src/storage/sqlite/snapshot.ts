import Sqlite from 'better-sqlite3';
import { checkReadable, type Snapshot, type TakeRow } from '../store.js';
import { COLUMNS, type Row, type Table } from '../tables.js';
import { readVersion } from './open.js';
import { MIGRATIONS } from './schema.js';

export function sqliteSnapshot(path: string): Snapshot {
  const database = new Sqlite(path, { readonly: true }).exec('BEGIN');
  checkReadable(readVersion(database), MIGRATIONS);
  return async (table: Table, take: TakeRow): Promise<void> => {
    const sql = `SELECT ${Object.keys(COLUMNS[table])} FROM mercurio_${table} ORDER BY id`;
    for (const row of database.prepare<[], Row>(sql).raw().iterate()) {
      const congestion = take(row);
      if (congestion !== undefined) await congestion;
    }
  };
}
