import { builtFile } from '../../built-files.js';
import type { StorageSettings } from '../../config/sections/storage.js';
import { toBuffer } from '../tables.js';
import { Thread } from '../thread.js';
import type { Calls } from './worker.js';

/** While a backup lasts, the database cannot reuse the room of deleted rows. */
const MAX_STALL_MS = 60_000;

let running: Thread<Calls> | undefined;

/**
 * Gives the bytes of a backup at the pace of their reader. It holds what is committed as of one
 * moment, and is made in a thread and on a connection of its own.
 */
export async function* streamBackup(settings: StorageSettings, signal?: AbortSignal): AsyncGenerator<Buffer> {
  if (settings.backend === 'memory') throw new Error('nothing is stored: [storage] backend is "memory"');
  if (running !== undefined) throw new Error('another backup is running');
  const thread = new Thread<Calls>(builtFile('src/storage/backup/worker.js'));
  const end = (reason: string): Promise<void> => {
    if (running === thread) running = undefined;
    return thread.end(reason);
  };
  running = thread;
  signal?.addEventListener('abort', () => void end('it was cancelled'), { once: true });
  const stall = setTimeout(() => void end(`nothing moved for ${MAX_STALL_MS / 1000} s`), MAX_STALL_MS);
  try {
    await thread.call('open', settings);
    for (let chunk = await thread.call('next'); chunk !== undefined; chunk = await thread.call('next')) {
      stall.refresh();
      yield toBuffer(chunk);
    }
  } catch (cause) {
    throw new Error(`cannot back up ${settings.path ?? 'the database'}: ${(cause as Error).message}`, {
      cause,
    });
  } finally {
    clearTimeout(stall);
    await end('it has ended');
  }
}
