import type { StorageSettings } from '../config/sections/storage.js';
import type { Figure } from '../telemetry/figures.js';

export type Role = 'active' | 'standby';

/**
 * `none`: there is no storage. `unreachable`: no connection. `failing`: commits are refused.
 * `incompatible`: the schema is newer than this release. `foreign`: it has another `owner`.
 */
export type DatabaseState =
  'none' | 'connecting' | 'ok' | 'slow' | 'failing' | 'unreachable' | 'incompatible' | 'foreign';

/** `confirmed` and `unconfirmed` are about this broker's own lock; the rest is what a standby sees of another's. */
export type LeaseState = 'confirmed' | 'unconfirmed' | 'peer_alive' | 'peer_silent' | 'unknown';

export interface Standing {
  role: Role;
  database: DatabaseState;
  /** Only with PostgreSQL. */
  lease: LeaseState | undefined;
  /** Undefined until a database has been read. */
  epoch: number | undefined;
}

export interface Backlog {
  readonly uncommittedRows: number;
  readonly waitingMs: number;
  readonly changedSessions: number;
}

/** How the process stands with its database, across every change of role. */
export class StorageStatus implements Standing {
  role: Role;
  database: DatabaseState;
  lease: LeaseState | undefined;
  epoch: number | undefined;
  backlog: Backlog | undefined;
  /** Why the database is unreachable, failing or foreign. It holds no password. */
  trouble: string | undefined;
  takeovers = 0;
  rewrites = 0;
  droppedBatches = 0;
  rowsSetAside = 0;
  sessionsSetAside = 0;
  private batches = 0;
  private failedBatches = 0;
  private retries = 0;
  private rows = 0;
  private commitMs = 0;
  private lastCommitMs = 0;
  private readonly listeners = new Set<() => void>();

  constructor({ backend, standby }: Pick<StorageSettings, 'backend' | 'standby'>) {
    this.role = standby ? 'standby' : 'active';
    this.database = backend === 'memory' ? 'none' : 'connecting';
    this.lease = backend === 'postgres' ? 'unknown' : undefined;
  }

  get standing(): Standing {
    return { role: this.role, database: this.database, lease: this.lease, epoch: this.epoch };
  }

  /** Calls the listener after each change of the standing. The result stops that. */
  onChange(listener: () => void): () => void {
    this.listeners.add(listener);
    return (): void => void this.listeners.delete(listener);
  }

  update(standing: Partial<Standing>): void {
    if (Object.entries(standing).every(([key, value]) => this[key as keyof Standing] === value)) return;
    Object.assign(this, standing);
    if (!['unreachable', 'failing', 'foreign'].includes(this.database)) this.trouble = undefined;
    for (const listener of this.listeners) listener();
  }

  committed(rows: number, tookMs: number): void {
    this.batches++;
    this.rows += rows;
    this.commitMs += tookMs;
    this.lastCommitMs = tookMs;
    if (this.database !== 'ok' && this.lease !== 'unconfirmed') this.update({ database: 'ok' });
  }

  commitFailed(isFirstAttempt: boolean, cause: string): void {
    this.retries++;
    if (isFirstAttempt) this.failedBatches++;
    if (this.database === 'unreachable') return;
    this.trouble = cause;
    this.update({ database: 'failing' });
  }

  figures(): Figure[] {
    // biome-ignore format: a table reads best with one row to a line
    const rows: [metric: string, topic: string, help: string, read: () => number][] = [
      ['active', 'storage/active', '1 while this broker holds the database, 0 while it stands by', () => Number(this.role === 'active')],
      ['storage_up', 'storage/up', '1 while the database answers promptly and takes writes', () => Number(this.database === 'ok')],
      ['storage_epoch', 'storage/epoch', 'How often any broker has taken the database', () => this.epoch ?? 0],
      ['storage_takeovers_total', 'storage/takeovers', 'Times this process took the database', () => this.takeovers],
      ['storage_batches_total', 'store/batches/committed', 'Batches committed', () => this.batches],
      ['storage_batches_failed_total', 'storage/failed batches', 'Batches that needed more than one attempt', () => this.failedBatches],
      ['storage_batches_retried_total', 'store/batches/retried', 'Attempts to commit that failed', () => this.retries],
      ['storage_batches_dropped_total', 'store/batches/dropped', 'Batches given up, unacknowledged, with the database', () => this.droppedBatches],
      ['storage_rows_total', 'storage/rows written', 'Rows written or deleted', () => this.rows],
      ['storage_commit_seconds_total', 'storage/commit seconds/total', 'Time that committed batches took', () => this.commitMs / 1000],
      ['storage_last_commit_seconds', 'storage/commit seconds/last', 'Time that the last batch took', () => this.lastCommitMs / 1000],
      ['storage_backlog_rows', 'storage/backlog/rows', 'Rows that wait to be committed', () => this.backlog?.uncommittedRows ?? 0],
      ['storage_backlog_sessions', 'storage/dirty clients', 'Sessions with changes that wait for the next batch', () => this.backlog?.changedSessions ?? 0],
      ['storage_backlog_seconds', 'storage/backlog/seconds', 'Time that the batch in flight has waited', () => (this.backlog?.waitingMs ?? 0) / 1000],
      ['storage_rewrites_total', 'storage/rewrites', 'Times the database came back older and was written anew', () => this.rewrites],
      ['storage_rows_set_aside', 'storage/set aside rows', 'Stored rows that could not be restored', () => this.rowsSetAside],
      ['sessions_set_aside', 'storage/set aside sessions', 'Stored sessions that could not be restored, or not whole', () => this.sessionsSetAside],
    ];
    return rows.map(([metric, topic, help, read]) => ({ metric, topic, help, read }));
  }
}
