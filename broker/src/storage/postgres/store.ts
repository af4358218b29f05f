import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientBase } from 'pg';
import type { StorageSettings } from '../../config/sections/storage.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import type { StorageStatus } from '../status.js';
import {
  type Batch,
  isSuperseded,
  type Outcome,
  type State,
  type Store,
  SUPERSEDED,
  UnusableDatabaseError,
} from '../store.js';
import type { RowChanges, Rows, Table } from '../tables.js';
import { Connector, explain, within } from './connector.js';
import { type Context, leaseMs, POLL_MS, winLock } from './contest.js';
import { Link } from './link.js';
import type { LockConnection } from './lock.js';
import { checkOwner, ForeignDatabaseError } from './owner.js';
import { lockState, migrate, writeState } from './schema.js';
import { loadPages, readTable, writeBatch } from './statements.js';
import { readTarget } from './target.js';

/** A write that gets no answer in this time is tried on a new connection, with twice the time. */
const FIRST_WRITE_TIMEOUT_MS = 15_000;
const MAX_WRITE_TIMEOUT_MS = 3_600_000;
const STANDBY_RETRY_MS = 500;
/** After an outage the active broker gets the first try, since it may know more than the database. */
const HEAD_START_MS = 500;

/** Migrates, and gives the state as `change` leaves it. */
async function withState(client: ClientBase, change: (found: State) => Promise<State>): Promise<State> {
  await client.query('BEGIN');
  await migrate(client);
  const state = await change(await lockState(client));
  await client.query('COMMIT');
  return state;
}

function raiseEpoch(client: ClientBase, settings: StorageSettings): Promise<State> {
  return withState(client, async (found) => {
    checkOwner(found, settings);
    const nowMs = Date.now();
    const taken = {
      ...found,
      epoch: found.epoch + 1,
      taken_at_ms: Math.max(nowMs, found.taken_at_ms + 1),
      owner: found.owner ?? settings.owner ?? null,
    };
    await writeState(client, taken);
    await client.query(
      'UPDATE mercurio_sessions SET disconnected_at_ms = $1 WHERE disconnected_at_ms IS NULL',
      [nowMs],
    );
    return taken;
  });
}

/** A PostgreSQL database, from the takeover until another broker has it. It outlasts broken connections. */
class PostgresStore implements Store {
  taken!: State;
  leaseEndsAtMs = Infinity;
  readonly lost: Promise<string>;
  private readonly context: Context;
  private readonly warnings: ThrottledLog;
  /** A restore must not piece its rows together from before and after an outage. */
  private readonly firstLink: Link;
  /** The newest, and the one that has been checked to lead to our database. */
  private latestLink: Link;
  private link: Link;
  private announceLoss: (reason: string) => void = () => {};
  private returned = (): void => {};
  private isOver = false;
  private leaseTimer: NodeJS.Timeout | undefined;
  private writeTimeoutMs = FIRST_WRITE_TIMEOUT_MS;

  constructor(lock: LockConnection, context: Context) {
    this.context = context;
    this.warnings = new ThrottledLog(context.log);
    this.lost = new Promise((resolve) => {
      this.announceLoss = resolve;
    });
    this.link = this.linkThrough(lock);
    this.firstLink = this.link;
    this.latestLink = this.link;
  }

  async take(): Promise<this> {
    const wonAtMs = performance.now();
    try {
      this.taken = await this.link.use((client) => raiseEpoch(client, this.context.settings));
    } catch (error) {
      await this.close();
      throw error;
    }
    if (this.leaseTimer === undefined) this.confirm(wonAtMs);
    void this.keepLinked();
    return this;
  }

  read<Name extends Table>(table: Name, take: (row: Rows[Name]) => void): Promise<void> {
    return this.firstLink.use((client) => readTable(client, table, (row) => void take(row as Rows[Name])));
  }

  load(pages: AsyncIterable<RowChanges>): Promise<void> {
    return this.firstLink.use((client) => loadPages(client, pages, this.taken));
  }

  async write(batch: Batch): Promise<Outcome> {
    const startedAtMs = performance.now();
    try {
      const outcome = await this.link.use((client) =>
        within(client, this.writeTimeoutMs, writeBatch(client, batch, this.taken)),
      );
      this.writeTimeoutMs = FIRST_WRITE_TIMEOUT_MS;
      return outcome;
    } catch (cause) {
      if (performance.now() - startedAtMs > this.writeTimeoutMs / 2) {
        this.writeTimeoutMs = Math.min(2 * this.writeTimeoutMs, MAX_WRITE_TIMEOUT_MS);
      }
      throw new Error(explain(cause), { cause });
    }
  }

  onReturn(listener: () => void): void {
    this.returned = listener;
  }

  async close(): Promise<void> {
    this.isOver = true;
    this.leaseEndsAtMs = 0;
    clearTimeout(this.leaseTimer);
    this.latestLink.end('the database was given up');
    this.context.status.update({ lease: 'unknown' });
  }

  private linkThrough(lock: LockConnection): Link {
    const link: Link = new Link(lock, this.context, (atMs) => {
      if (link === this.link) this.confirm(atMs);
    });
    return link;
  }

  private confirm(atMs: number): void {
    const { settings, status } = this.context;
    // Clients were ignored from the moment that the lease ended, so it is never renewed.
    if (this.link.isBroken || performance.now() >= this.leaseEndsAtMs) return;
    status.update({ lease: 'confirmed' });
    if (!settings.standby) return;
    this.leaseEndsAtMs = atMs + leaseMs(settings);
    clearTimeout(this.leaseTimer);
    this.leaseTimer = setTimeout(
      () => this.lose('the lock could not be confirmed within lease_timeout'),
      this.leaseEndsAtMs - performance.now(),
    );
  }

  private lose(reason: string): void {
    if (this.isOver) return;
    void this.close();
    this.announceLoss(reason);
  }

  private async keepLinked(): Promise<void> {
    const { status, log } = this.context;
    while (!this.isOver) {
      const cause = await this.link.broken;
      if (this.isOver) return;
      status.trouble = cause;
      status.update({ database: 'unreachable', lease: 'unconfirmed' });
      log.warn({ cause }, 'lost the connection that holds the lock');
      while (!this.isOver && !(await this.relink())) await sleep(POLL_MS);
    }
  }

  private async relink(): Promise<boolean> {
    const { status, log } = this.context;
    try {
      const lock = await winLock(this.context, false);
      if (lock === undefined) throw new UnusableDatabaseError(SUPERSEDED);
      const wonAtMs = performance.now();
      this.latestLink = this.linkThrough(lock);
      if (this.isOver) throw new Error('the database was given up');
      const found = await this.latestLink.use((client) => withState(client, async (state) => state));
      if (isSuperseded(this.taken, found)) throw new UnusableDatabaseError(SUPERSEDED);
      this.link = this.latestLink;
      this.confirm(wonAtMs);
      status.update({ database: 'ok' });
      log.info({}, 'holding the lock again');
      this.returned();
      return true;
    } catch (error) {
      this.latestLink.end(explain(error));
      if (!this.isOver) status.trouble = explain(error);
      if (error instanceof UnusableDatabaseError) this.lose(error.message);
      else if (!this.isOver) this.warnings.warn({ cause: explain(error) }, 'cannot reach the database');
      return false;
    }
  }
}

async function take(context: Context): Promise<Store> {
  const { settings, connector, status, log } = context;
  const warnings = new ThrottledLog(log);
  for (let deferMs = 0; ; deferMs = HEAD_START_MS) {
    try {
      const lock = await winLock(context, settings.standby, deferMs);
      if (lock !== undefined) return await new PostgresStore(lock, context).take();
      throw new UnusableDatabaseError('another broker is using it; with standby = true this one would wait');
    } catch (error) {
      const cause = explain(error);
      const isForeign = error instanceof ForeignDatabaseError;
      if (!settings.standby || (error instanceof UnusableDatabaseError && !isForeign)) {
        throw new UnusableDatabaseError(`cannot use the database ${connector.address}: ${cause}`);
      }
      status.trouble = cause;
      status.update({ database: isForeign ? 'foreign' : 'unreachable', lease: 'unknown' });
      warnings.warn(
        { address: connector.address, cause },
        isForeign ? 'cannot use the database' : 'cannot reach the database',
      );
      await sleep(STANDBY_RETRY_MS);
    }
  }
}

/** Checks the URL and the files, and gives the function that takes the database. */
export function preparePostgres(
  settings: StorageSettings,
  status: StorageStatus,
  log: Log,
): () => Promise<Store> {
  readTarget(settings);
  return () => take({ settings, status, log, connector: new Connector(settings, log) });
}
