import type { Readable } from 'node:stream';
import type { StorageSettings } from '../../config/sections/storage.js';
import type { Log } from '../../session/log.js';
import { StorageStatus } from '../status.js';
import { loadBackend } from '../storage.js';
import type { Store } from '../store.js';
import { TABLES, type Table } from '../tables.js';
import { BackupReader } from './reader.js';

async function checkEmpty(store: Store): Promise<void> {
  for (const table of TABLES) {
    let rows = 0;
    await store.read(table, () => void rows++);
    if (rows > 0) throw new Error(`the database is not empty: mercurio_${table} has rows`);
  }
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
    await checkEmpty(store);
    await store.load(reader.pages());
  } finally {
    await store.close();
  }
  return reader.rowCounts;
}
