import { builtFile } from '../../built-files.js';
import { type Batch, type Outcome, type State, type Store, UnusableDatabaseError } from '../store.js';
import type { RowChanges, Rows, Table } from '../tables.js';
import { Thread } from '../thread.js';
import { type PageSource, readPages } from './pages.js';
import type { Calls } from './worker.js';

export class SqliteStore implements Store {
  readonly taken: State;
  readonly lost: Promise<string>;
  readonly leaseEndsAtMs = Infinity;
  private readonly thread: Thread<Calls>;

  private constructor(thread: Thread<Calls>, taken: State) {
    this.thread = thread;
    this.taken = taken;
    this.lost = thread.failed;
  }

  static async take(path: string): Promise<SqliteStore> {
    const thread = new Thread<Calls>(builtFile('src/storage/sqlite/worker.js'));
    try {
      return new SqliteStore(thread, await thread.call('open', path));
    } catch (cause) {
      await thread.end();
      throw new UnusableDatabaseError(`cannot use the database ${path}: ${(cause as Error).message}`, {
        cause,
      });
    }
  }

  read<Name extends Table>(table: Name, take: (row: Rows[Name]) => void): Promise<void> {
    const source: PageSource = {
      page: (name, afterId) => this.thread.call('page', name, afterId),
      body: (messageId) => this.thread.call('body', messageId),
    };
    return readPages(source, table, take);
  }

  write(batch: Batch): Promise<Outcome> {
    return this.thread.call('write', batch);
  }

  async load(pages: AsyncIterable<RowChanges>): Promise<void> {
    for await (const changes of pages) await this.thread.call('load', changes);
    await this.thread.call('commitLoad');
  }

  /** An open file never goes away. */
  onReturn(): void {}

  async close(): Promise<void> {
    // What is committed is in the write-ahead log, even if folding that into the file fails.
    await this.thread.call('close').catch(() => {});
    await this.thread.end();
  }
}
