import { parentPort } from 'node:worker_threads';
import type { Batch, Outcome, State } from '../store.js';
import type { Row, Table } from '../tables.js';
import { SqliteFile } from './file.js';

export interface Calls {
  open(path: string): State;
  page(table: Table, afterId: number): Row[];
  write(batch: Batch): Outcome;
  close(): void;
}

export type Answer = { readonly value: unknown } | { readonly failure: string };

let file: SqliteFile;

const calls: Calls = {
  open(path: string): State {
    file = new SqliteFile(path);
    return file.taken;
  },
  page: (table, afterId) => file.page(table, afterId),
  write: (batch) => file.write(batch),
  close: () => file.close(),
};

function answer(name: keyof Calls, parameters: unknown[]): Answer {
  try {
    return { value: Reflect.apply(calls[name], calls, parameters) };
  } catch (error) {
    return { failure: (error as Error).message };
  }
}

parentPort?.on('message', ([name, parameters]: [keyof Calls, unknown[]]) => {
  parentPort?.postMessage(answer(name, parameters));
});
