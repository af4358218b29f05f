import type { Readable } from 'node:stream';
import type { StorageSettings } from '../../config/sections/storage.js';
import type { Log } from '../../session/log.js';
import { StorageStatus } from '../status.js';
import { loadBackend } from '../storage.js';
import type { Store } from '../store.js';
import { noChanges, type RowChanges, TABLES, type Table } from '../tables.js';
import { BackupReader } from './reader.js';

/** What a broker makes up for itself at its first start: its id and a secret. The backup's take their place. */
const GENERATED_KINDS: readonly unknown[] = ['broker', 'secret'];

/** Throws if the database holds anything else. */
async function clearingOf(store: Store): Promise<RowChanges> {
  const clearing = noChanges();
  for (const table of TABLES) {
    let isEmpty = true;
    await store.read(table, ([id, kind]) => {
      if (table === 'documents' && GENERATED_KINDS.includes(kind)) clearing.documents.deleted.push(id);
      else isEmpty = false;
    });
    if (!isEmpty) throw new Error(`the database is not empty: mercurio_${table} has rows`);
  }
  return clearing;
}

async function* after(first: RowChanges, rest: AsyncIterable<RowChanges>): AsyncGenerator<RowChanges> {
  yield first;
  yield* rest;
}

/** Fills an empty database with all of a backup, or with none of it. Gives the rows of each table. */
export async function restoreBackup(
  open: () => Readable,
  settings: StorageSettings,
  log: Log,
): Promise<Record<Table, number>> {
  if (settings.backend === 'memory') throw new Error('there is no database: [storage] backend is "memory"');
  const reader = new BackupReader(open());
  await reader.readHeader();
  const alone = { ...settings, standby: false };
  const store = await (await loadBackend(alone, new StorageStatus(alone), log))();
  try {
    await store.load(after(await clearingOf(store), reader.pages()));
  } finally {
    await store.close();
  }
  return reader.rowCounts;
}
