import type { StorageSettings } from '../../config/sections/storage.js';
import { toBuffer } from '../tables.js';
import { Thread } from '../thread.js';
import type { Calls } from './worker.js';

/** While a backup lasts, the database cannot reuse the room of deleted rows. */
const MAX_STALL_MS = 60_000;

/** Reads what is committed, as of one moment, in a thread and on a connection of its own. */
export class Backups {
  private readonly settings: StorageSettings;
  private running: Thread<Calls> | undefined;

  constructor(settings: StorageSettings) {
    this.settings = settings;
  }

  /** Gives the bytes of the file, at the pace of the reader. */
  async *stream(signal?: AbortSignal): AsyncGenerator<Buffer> {
    const { settings } = this;
    signal?.throwIfAborted();
    if (settings.backend === 'memory') throw new Error('nothing is stored: [storage] backend is "memory"');
    if (this.running !== undefined) throw new Error('another backup is running');
    const thread = new Thread<Calls>(new URL('./worker.js', import.meta.url));
    const end = (reason: string): Promise<void> => {
      if (this.running === thread) this.running = undefined;
      return thread.end(reason);
    };
    this.running = thread;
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
}
