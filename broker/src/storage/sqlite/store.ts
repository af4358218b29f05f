import { Worker } from 'node:worker_threads';
import { type Batch, type Outcome, type State, type Store, UnusableDatabaseError } from '../store.js';
import type { Rows, Table } from '../tables.js';
import type { Answer, Calls } from './worker.js';

/** The thread that owns the file. It answers calls in order. */
class Thread {
  readonly ended: Promise<string>;
  private readonly worker = new Worker(new URL('./worker.js', import.meta.url));
  private readonly waiting: ((answer: Answer) => void)[] = [];
  private failure: string | undefined;

  constructor() {
    this.worker.on('message', (answer: Answer) => this.waiting.shift()?.(answer));
    this.ended = new Promise((resolve) => {
      this.worker.once('error', ({ message }: Error) => {
        this.failure = `the SQLite thread failed: ${message}`;
        for (const settle of this.waiting.splice(0)) settle({ failure: this.failure });
        resolve(this.failure);
      });
    });
  }

  async call<Name extends keyof Calls>(
    name: Name,
    ...parameters: Parameters<Calls[Name]>
  ): Promise<ReturnType<Calls[Name]>> {
    if (this.failure !== undefined) throw new Error(this.failure);
    this.worker.postMessage([name, parameters]);
    const answer = await new Promise<Answer>((resolve) => this.waiting.push(resolve));
    if ('failure' in answer) throw new Error(answer.failure);
    return answer.value as ReturnType<Calls[Name]>;
  }

  async end(): Promise<void> {
    await this.worker.terminate();
  }
}

export class SqliteStore implements Store {
  readonly taken: State;
  readonly lost: Promise<string>;
  readonly leaseEndsAtMs = Infinity;
  private readonly thread: Thread;

  private constructor(thread: Thread, taken: State) {
    this.thread = thread;
    this.taken = taken;
    this.lost = thread.ended;
  }

  static async take(path: string): Promise<SqliteStore> {
    const thread = new Thread();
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

  /** An open file never goes away. */
  onReturn(): void {}

  async close(): Promise<void> {
    // What is committed is in the write-ahead log, even if folding that into the file fails.
    await this.thread.call('close').catch(() => {});
    await this.thread.end();
  }
}
