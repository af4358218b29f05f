import type { StorageSettings } from '../../config/sections/storage.js';
import { checkReadable, type Snapshot } from '../store.js';
import { Connector, explain } from './connector.js';
import { MIGRATIONS, readVersion } from './schema.js';
import { readTable } from './statements.js';

/** It takes no part in the contest for the lock, so a takeover does not disturb it. */
export async function postgresSnapshot(settings: StorageSettings): Promise<Snapshot> {
  const connector = new Connector(settings, undefined);
  const client = await connector
    .connect()
    .catch((error: unknown) => Promise.reject(new Error(explain(error))));
  await client.query(
    `SET idle_in_transaction_session_timeout = 0; SET enable_sort = off;
     BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`,
  );
  checkReadable(await readVersion(client), MIGRATIONS);
  return (table, take) => readTable(client, table, take);
}
