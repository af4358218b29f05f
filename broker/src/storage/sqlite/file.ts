import type { Database, Statement } from 'better-sqlite3';
import { type Batch, judge, type Outcome, type State } from '../store.js';
import {
  type Binary,
  COLUMNS,
  type RowChanges,
  TABLES,
  type Table,
  type TableChanges,
  toBuffer,
  type Value,
} from '../tables.js';
import { openDatabase } from './open.js';
import { selectAsJson } from './pages.js';

const MAX_PAGE_ROWS = 4096;
const MAX_PAGE_BYTES = 8 * 1024 * 1024;

class TableStatements {
  private readonly save: Statement<Value[]>;
  private readonly remove: Statement<[string]>;
  private readonly select: Statement<[number], string>;
  readonly clear: Statement;
  private readonly bytesColumn: number;

  constructor(database: Database, table: Table) {
    const columns = Object.keys(COLUMNS[table]);
    const name = `mercurio_${table}`;
    this.save = database.prepare(`REPLACE INTO ${name} (${columns}) VALUES (${columns.map(() => '?')})`);
    this.remove = database.prepare(`DELETE FROM ${name} WHERE id IN (SELECT value FROM json_each(?))`);
    this.select = database.prepare<[number], string>(selectAsJson(table)).pluck();
    this.clear = database.prepare(`DELETE FROM ${name}`);
    this.bytesColumn = Object.values(COLUMNS[table]).indexOf('bytes');
  }

  apply({ inserted, upserted, deleted }: TableChanges): void {
    const { bytesColumn } = this;
    if (deleted.length > 0) this.remove.run(JSON.stringify(deleted));
    for (const rows of [inserted, upserted] as Value[][][]) {
      for (const row of rows) {
        if (bytesColumn >= 0) row[bytesColumn] = toBuffer(row[bytesColumn] as Binary);
        this.save.run(...row);
      }
    }
  }

  page(afterId: number): string {
    const rows: string[] = [];
    let bytes = 0;
    for (const row of this.select.iterate(afterId)) {
      bytes += row.length;
      if (rows.push(row) === MAX_PAGE_ROWS || bytes > MAX_PAGE_BYTES) break;
    }
    return `[${rows}]`;
  }
}

/** The SQLite file of one broker. Every call blocks, so it lives in a thread of its own. */
export class SqliteFile {
  readonly taken: State;
  private readonly database: Database;
  private readonly holder: Database;
  private readonly tables: Record<Table, TableStatements>;
  private readonly readBody: Statement<[number], Buffer>;
  private readonly readState: Statement<[], State>;
  private readonly writeState: Statement<[State]>;
  /** Applies a batch in one transaction. */
  readonly write: (batch: Batch) => Outcome;

  constructor(path: string) {
    const { database, holder } = openDatabase(path);
    this.database = database;
    this.holder = holder;
    const statements = TABLES.map((table) => [table, new TableStatements(database, table)]);
    this.tables = Object.fromEntries(statements);
    this.readBody = database
      .prepare<[number], Buffer>('SELECT body FROM mercurio_messages WHERE id = ?')
      .pluck();
    this.readState = database.prepare('SELECT * FROM mercurio_state');
    this.writeState = database.prepare(
      `UPDATE mercurio_state SET database_id = :database_id, epoch = :epoch, taken_at_ms = :taken_at_ms,
         batch = :batch, last_id = :last_id`,
    );
    this.write = database.transaction((batch: Batch) => this.apply(batch)).immediate;
    this.taken = database.transaction(() => this.take()).immediate();
  }

  page(table: Table, afterId: number): string {
    return this.tables[table].page(afterId);
  }

  body(messageId: number): Uint8Array {
    return this.readBody.get(messageId) as Buffer;
  }

  /** Adds to a transaction that only `commitLoad` commits. */
  load(changes: RowChanges): void {
    if (!this.database.inTransaction) this.database.exec('BEGIN IMMEDIATE');
    for (const table of TABLES) this.tables[table].apply(changes[table]);
  }

  commitLoad(): void {
    this.database.exec('COMMIT');
  }

  close(): void {
    this.database.close();
    this.holder.close();
  }

  private take(): State {
    const nowMs = Date.now();
    const found = this.readState.get();
    if (found === undefined) throw new Error('it is damaged: mercurio_state is empty');
    const taken = { ...found, epoch: found.epoch + 1, taken_at_ms: nowMs };
    this.writeState.run(taken);
    this.database
      .prepare('UPDATE mercurio_sessions SET disconnected_at_ms = ? WHERE disconnected_at_ms IS NULL')
      .run(nowMs);
    return taken;
  }

  private apply(batch: Batch): Outcome {
    const verdict = judge(batch, this.taken, this.readState.get() as State);
    if (verdict !== 'due') return verdict;
    for (const table of TABLES) {
      if (batch.replacesAll) this.tables[table].clear.run();
      this.tables[table].apply(batch.changes[table]);
    }
    this.writeState.run({ ...this.taken, batch: batch.number, last_id: batch.lastId });
    return 'committed';
  }
}
