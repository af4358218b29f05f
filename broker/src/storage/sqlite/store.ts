import { type Batch, type Outcome, type State, type Store, UnusableDatabaseError } from '../store.js';
import type { RowChanges, Rows, Table } from '../tables.js';
import { Thread } from '../thread.js';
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
    const thread = new Thread<Calls>(new URL('./worker.js', import.meta.url));
    try {
      return new SqliteStore(thread, await thread.call('open', path));
    } catch (cause) {
      await thread.end();
      throw new UnusableDatabaseError(`cannot use the database ${path}: ${(cause as Error).message}`, {
        cause,
      });
    }
  }

  async read<Name extends Table>(table: Name, take: (row: Rows[Name]) => void): Promise<void> {
    let rows = await this.thread.call('page', table, Number.MIN_SAFE_INTEGER);
    for (let last = rows.at(-1); last !== undefined; last = rows.at(-1)) {
      // The thread reads the next page while this one is handled.
      const next = this.thread.call('page', table, last[0]);
      for (const row of rows) take(row as Rows[Name]);
      rows = await next;
    }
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
