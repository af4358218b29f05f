import { setTimeout as sleep } from 'node:timers/promises';
import type { Journal } from '../session/journal.js';
import { type Log, ThrottledLog } from '../session/log.js';
import { Ledger } from './ledger.js';
import { Linger } from './linger.js';
import type { StorageStatus } from './status.js';
import { type Batch, type Outcome, type Store, SUPERSEDED } from './store.js';
import { countRows, type RowChanges } from './tables.js';

/** With this much gathered behind the batch in flight, clients that add to it are paused. */
const MAX_GATHERED_ROWS = 32_768;
const MAX_GATHERED_BYTES = 16 * 1024 * 1024;
const FIRST_RETRY_MS = 25;
const MAX_RETRY_MS = 500;
const SLOW_COMMIT_MS = 1000;

/** Commits one batch at a time, in order, however many attempts it takes, while the next one gathers. */
export class BatchJournal extends Ledger implements Journal {
  gathering = 1;
  committed = 0;
  lastCommitMs = 0;
  /** Settles, with the reason, when nothing more can be committed. */
  readonly lost: Promise<string>;
  private readonly store: Store;
  private readonly status: StorageStatus;
  private readonly log: Log;
  private readonly warnings: ThrottledLog;
  private readonly listeners: (() => void)[] = [];
  private readonly linger = new Linger();
  private lose: (reason: string) => void = () => {};
  /** Undefined until the start and after the stop. */
  private saveAll: (() => void) | undefined;
  private batchNumber: number;
  private hasChanged = false;
  private mustVerify = false;
  private isScheduled = false;
  private lingerTimer: NodeJS.Timeout | undefined;
  private inFlight: { readonly rows: number; readonly sinceMs: number } | undefined;

  constructor(store: Store, status: StorageStatus, log: Log) {
    super(store.taken.last_id);
    this.store = store;
    this.status = status;
    this.log = log;
    this.warnings = new ThrottledLog(log);
    this.batchNumber = store.taken.batch;
    this.lost = new Promise((resolve) => {
      this.lose = resolve;
    });
    void store.lost.then(this.lose);
    void this.lost.then(() => this.stop());
    store.onReturn(() => {
      this.mustVerify = true;
      this.changed();
    });
  }

  get isBacklogged(): boolean {
    return this.savedCount >= MAX_GATHERED_ROWS || this.gatheredBytes >= MAX_GATHERED_BYTES;
  }

  get leaseEndsAtMs(): number {
    return this.store.leaseEndsAtMs;
  }

  get uncommittedRows(): number {
    return this.rowCount + (this.inFlight?.rows ?? 0);
  }

  /** How long the batch in flight has been waiting. */
  get waitingMs(): number {
    return this.inFlight === undefined ? 0 : performance.now() - this.inFlight.sinceMs;
  }

  onCommit(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** `saveAll` must record all that belongs in the store. It is called if the database turns out to lack some. */
  start(saveAll: () => void): void {
    this.saveAll = saveAll;
    this.schedule();
  }

  /** Waits until everything is committed, or nothing can be, or the time is up. */
  async settle(timeoutMs: number): Promise<void> {
    const deadlineMs = performance.now() + timeoutMs;
    while (this.saveAll !== undefined && (this.hasChanged || this.inFlight !== undefined)) {
      if (performance.now() > deadlineMs) {
        this.log.warn({ rows: this.uncommittedRows }, 'stopping with changes that were never acknowledged');
        return;
      }
      await sleep(2);
    }
  }

  stop(): void {
    if (this.saveAll === undefined) return;
    this.status.droppedBatches += Number(this.inFlight !== undefined) + Number(this.hasChanged);
    this.saveAll = undefined;
  }

  protected changed(): void {
    this.hasChanged = true;
    this.schedule();
  }

  private schedule(): void {
    if (this.isScheduled || this.inFlight !== undefined) return;
    this.isScheduled = true;
    setImmediate(this.endTurn);
  }

  private readonly endTurn = (): void => {
    this.isScheduled = false;
    if (!this.hasChanged || this.saveAll === undefined) return;
    const hasCancelled = this.cancelledCount > 0;
    const mayCancel = !this.mustWrite && this.cancelledCount < this.addedCount && !this.isBacklogged;
    if (mayCancel && this.linger.waits(hasCancelled)) {
      this.lingerTimer ??= setTimeout(() => this.schedule(), 1);
      this.lingerTimer.refresh();
      return;
    }
    this.linger.batchEnded(hasCancelled);
    if (this.rowCount > 0 || this.mustVerify || performance.now() >= this.leaseEndsAtMs) {
      void this.commit(this.closeTicket(), this.cut(), false);
    } else {
      this.forgetCancelled();
      this.announce(this.closeTicket());
    }
  };

  private closeTicket(): number {
    this.hasChanged = false;
    this.mustVerify = false;
    return this.gathering++;
  }

  private async commit(ticket: number, changes: RowChanges, replacesAll: boolean): Promise<void> {
    const batch: Batch = { number: ++this.batchNumber, lastId: this.ids.last, replacesAll, changes };
    this.inFlight = { rows: countRows(changes), sinceMs: performance.now() };
    const watchdog = setInterval(() => this.warnOfDelay(), SLOW_COMMIT_MS).unref();
    const outcome = await this.writeUntilAnswered(batch);
    clearInterval(watchdog);
    if (this.saveAll === undefined) return;
    if (outcome === 'superseded') {
      this.lose(SUPERSEDED);
    } else if (outcome === 'behind') {
      await this.rewrite(this.saveAll);
    } else {
      this.lastCommitMs = this.waitingMs;
      this.status.committed(this.inFlight.rows, this.lastCommitMs);
      if (replacesAll) this.log.info({ rows: this.inFlight.rows }, 'the database is up to date again');
      this.inFlight = undefined;
      this.announce(ticket);
      if (this.hasChanged) this.schedule();
    }
  }

  /** Gives undefined if the journal stops first. */
  private async writeUntilAnswered(batch: Batch): Promise<Outcome | undefined> {
    for (let failures = 0; this.saveAll !== undefined; failures++) {
      try {
        const outcome = await this.store.write(batch);
        if (failures > 0 && outcome === 'committed') this.log.info({ failures }, 'commits succeed again');
        return outcome;
      } catch (error) {
        if (this.saveAll === undefined) break;
        this.status.commitFailed(failures === 0, (error as Error).message);
        this.warnings.warn({ cause: (error as Error).message }, 'cannot commit, so acknowledgements wait');
        await sleep(Math.min(FIRST_RETRY_MS * 2 ** failures, MAX_RETRY_MS));
      }
    }
    return undefined;
  }

  private rewrite(saveAll: () => void): Promise<void> {
    this.log.error({}, 'the database has lost committed changes; writing it anew from memory');
    this.status.rewrites++;
    this.cut();
    this.ids.voidAll();
    saveAll();
    return this.commit(this.closeTicket(), this.cut(), true);
  }

  private warnOfDelay(): void {
    if (this.saveAll === undefined || this.status.database !== 'ok') return;
    this.status.update({ database: 'slow' });
    this.warnings.warn(
      { waitedMs: Math.round(this.waitingMs) },
      'the database is slow, so acknowledgements wait',
    );
  }

  private announce(ticket: number): void {
    this.committed = ticket;
    for (const listener of this.listeners) listener();
  }
}
