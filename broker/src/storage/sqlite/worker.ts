import type { Batch, Outcome, State } from '../store.js';
import type { RowChanges, Table } from '../tables.js';
import { answerCalls } from '../thread.js';
import { SqliteFile } from './file.js';

export interface Calls {
  open(path: string): State;
  page(table: Table, afterId: number): string;
  body(messageId: number): Uint8Array;
  write(batch: Batch): Outcome;
  load(changes: RowChanges): void;
  commitLoad(): void;
  close(): void;
}

let file: SqliteFile;

answerCalls<Calls>({
  open(path: string): State {
    file = new SqliteFile(path);
    return file.taken;
  },
  page: (table, afterId) => file.page(table, afterId),
  body: (messageId) => file.body(messageId),
  write: (batch) => file.write(batch),
  load: (changes) => file.load(changes),
  commitLoad: () => file.commitLoad(),
  close: () => file.close(),
});
