import type { StorageSettings } from '../config/sections/storage.js';
import type { Log } from '../session/log.js';
import { inMemory, type Persistence, persistIn } from './persistence.js';
import type { StorageStatus } from './status.js';
import type { Store } from './store.js';

/** Takes the database for this broker. A standby waits for its turn. `onTaken` comes before any reading. */
export type TakeStorage = (onTaken: () => void) => Promise<Persistence>;

/** Gives the function that takes the database. */
export async function loadBackend(
  settings: StorageSettings,
  status: StorageStatus,
  log: Log,
): Promise<() => Promise<Store>> {
  if (settings.backend === 'sqlite') {
    const { SqliteStore } = await import('./sqlite/store.js');
    return () => SqliteStore.take(settings.path as string);
  }
  const { preparePostgres } = await import('./postgres/store.js');
  return preparePostgres(settings, status, log);
}

/** Reads the files that `[storage]` names, and opens no database: its part of `--check`. */
export async function loadStorage(
  settings: StorageSettings,
  status: StorageStatus,
  log: Log,
): Promise<TakeStorage> {
  if (settings.backend === 'memory') return async () => inMemory();
  const take = await loadBackend(settings, status, log);
  return async (onTaken: () => void) => {
    const store = await take();
    onTaken();
    const { epoch } = store.taken;
    status.takeovers++;
    status.update({ role: 'active', database: 'ok', epoch });
    log.info({ backend: settings.backend, epoch }, 'took the database');
    return persistIn(store, status, log);
  };
}
