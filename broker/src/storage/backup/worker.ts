import { once } from 'node:events';
import { createGzip } from 'node:zlib';
import type { StorageSettings } from '../../config/sections/storage.js';
import type { Snapshot } from '../store.js';
import { TABLES } from '../tables.js';
import { answerCalls } from '../thread.js';
import { endLine, headerLine, rowLine, tableLine } from './format.js';

const CHUNK_BYTES = 256 * 1024;

export interface Calls {
  open(settings: StorageSettings): Promise<void>;
  /** Undefined after the last chunk. */
  next(): Promise<Uint8Array | undefined>;
}

const gzip = createGzip({ level: 1, chunkSize: CHUNK_BYTES });
const chunks = gzip[Symbol.asyncIterator]();

async function openSnapshot(settings: StorageSettings): Promise<Snapshot> {
  if (settings.backend === 'sqlite')
    return (await import('../sqlite/snapshot.js')).sqliteSnapshot(settings.path as string);
  return (await import('../postgres/snapshot.js')).postgresSnapshot(settings);
}

async function dump(snapshot: Snapshot): Promise<void> {
  let text = headerLine(new Date());
  let rows = 0;
  for (const table of TABLES) {
    text += tableLine(table);
    await snapshot(table, (row) => {
      rows++;
      text += rowLine(table, row);
      if (text.length < CHUNK_BYTES) return undefined;
      const hasRoom = gzip.write(text);
      text = '';
      return hasRoom ? undefined : once(gzip, 'drain');
    });
  }
  gzip.end(text + endLine(rows));
}

// `next` reports it.
gzip.on('error', () => {});

answerCalls<Calls>({
  async open(settings: StorageSettings): Promise<void> {
    dump(await openSnapshot(settings)).catch((error: Error) => gzip.destroy(error));
  },
  next: async () => (await chunks.next()).value,
});
