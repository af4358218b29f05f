import type { Row, RowChanges, Rows, Table } from './tables.js';

/** The one row of `mercurio_state`: who took the database last, and how far that broker has written. */
export interface State {
  /** Chosen at random when the tables are created. */
  readonly database_id: string;
  readonly epoch: number;
  readonly taken_at_ms: number;
  readonly batch: number;
  /** Ids come from one series for all tables, and none is used twice. */
  readonly last_id: number;
  /** Only in PostgreSQL: the first `[storage] owner` that took the database. */
  readonly owner?: string | null;
}

export interface Batch {
  /** One more than that of the batch before. */
  readonly number: number;
  readonly lastId: number;
  /** It holds every row, and takes the place of whatever the database has. */
  readonly replacesAll: boolean;
  readonly changes: RowChanges;
}

/** `behind`: the database lacks earlier batches. `superseded`: it is another broker's now. */
export type Outcome = 'committed' | 'behind' | 'superseded';

/** A database that this broker has taken. */
export interface Store {
  /** As the takeover left it. */
  readonly taken: State;
  /** Settles, with the reason, when this broker may no longer act for the database. */
  readonly lost: Promise<string>;
  /** From when, by `performance.now()`, another broker may serve in this one's place. Once past, it stays. */
  readonly leaseEndsAtMs: number;
  /** Gives every row in the order of the ids, holding only a few at a time. */
  read<Name extends Table>(table: Name, take: (row: Rows[Name]) => void): Promise<void>;
  /** One transaction. After a rejection it may have been applied or not, and is safe to repeat. */
  write(batch: Batch): Promise<Outcome>;
  /** Writes all the pages in one transaction, outside the series of batches. After a rejection, only `close` may follow. */
  load(pages: AsyncIterable<RowChanges>): Promise<void>;
  /** The listener is called when the database is back after an outage, possibly with older contents. */
  onReturn(listener: () => void): void;
  close(): Promise<void>;
}

/** A promise asks that no more rows be fetched until it settles. */
export type TakeRow = (row: Row) => Promise<unknown> | undefined;

/** Gives a table's rows in the order of their ids, all tables as of one moment. It lasts as long as its thread. */
export type Snapshot = (table: Table, take: TakeRow) => Promise<void>;

/** A database that no retry will make usable. */
export class UnusableDatabaseError extends Error {
  override readonly name: string = 'UnusableDatabaseError';
  readonly code = 'ERR_DATABASE_UNUSABLE';
}

/** A restore that the database broke off. */
export class RestoreError extends Error {
  override readonly name = 'RestoreError';
  readonly code = 'ERR_RESTORE';

  constructor(cause: Error) {
    super(`cannot read the database: ${cause.message}`, { cause });
  }
}

export const SUPERSEDED = 'another broker has taken the database';

/** The migrations that a database of this version still needs. */
export function migrationsFrom(version: number, migrations: readonly string[]): readonly string[] {
  if (version <= migrations.length) return migrations.slice(version);
  throw new UnusableDatabaseError(
    `its schema has version ${version}, and this release of Mercurio knows only up to ${migrations.length}`,
  );
}

/** For a reader that may not migrate. */
export function checkReadable(version: number, migrations: readonly string[]): void {
  if (migrationsFrom(version, migrations).length === 0) return;
  throw new UnusableDatabaseError('no broker of this release has used it yet');
}

function isSameTakeover(first: State, second: State): boolean {
  return (
    first.database_id === second.database_id &&
    first.epoch === second.epoch &&
    first.taken_at_ms === second.taken_at_ms
  );
}

/** A database that went back in time hands out an epoch again, so the time of the takeover counts too. */
export function isSuperseded(ours: State, found: State): boolean {
  if (found.epoch === 0 || isSameTakeover(ours, found)) return false;
  return (
    found.database_id !== ours.database_id ||
    found.epoch >= ours.epoch ||
    found.taken_at_ms > ours.taken_at_ms
  );
}

/** What becomes of a batch that meets this state; `due` means that it is to be applied. */
export function judge(batch: Batch, ours: State, found: State): Outcome | 'due' {
  if (isSuperseded(ours, found)) return 'superseded';
  const isOurs = isSameTakeover(ours, found);
  if (isOurs && found.batch >= batch.number) return 'committed';
  return batch.replacesAll || (isOurs && found.batch === batch.number - 1) ? 'due' : 'behind';
}
