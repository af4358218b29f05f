import type { Client, ClientBase } from 'pg';
import { within } from './connector.js';

/** "mercurio" in ASCII. Whoever holds this advisory lock is the active broker. */
const ACTIVE_LOCK = 0x6d65_7263_7572_696fn;
/** Every connection that writes shares this one, so that the next active broker can find them. */
const WRITER_LOCK = ACTIVE_LOCK + 1n;

const LOCK_NOT_AVAILABLE = '55P03';
const BLOCKED_MS = 100;

function holdersOf(lock: bigint): string {
  return `SELECT pid FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND classid = ${lock >> 32n} AND objid = ${lock & 0xffff_ffffn}
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
}

/** Names a connection for all time, which a process id alone does not. */
const CONNECTION_ID = "pid || ' ' || extract(epoch FROM backend_start)";

export interface Holder {
  readonly pid: number;
  readonly id: string | null;
  /** Changes with each heartbeat. Null, like `silent_ms`, if the server does not show us its activity. */
  readonly heartbeat: string | null;
  readonly silent_ms: number | null;
}

export async function markAsWriter(client: ClientBase): Promise<void> {
  await client.query(`SELECT pg_advisory_lock_shared(${WRITER_LOCK})`);
}

/**
 * A connection that does nothing but compete for the lock and hold it. The heartbeat is any query on
 * it, as the server's activity view shows it, so it needs no table and no room on the disk.
 */
export class LockConnection {
  readonly client: Client;
  private readonly timeoutMs: number;

  constructor(client: Client, timeoutMs: number) {
    this.client = client;
    this.timeoutMs = timeoutMs;
  }

  async tryLock(): Promise<boolean> {
    const [row] = await this.ask<{ won: boolean }>(`SELECT pg_try_advisory_lock(${ACTIVE_LOCK}) AS won`);
    return row?.won === true;
  }

  async id(): Promise<string | undefined> {
    const sql = `SELECT ${CONNECTION_ID} AS id FROM pg_stat_activity WHERE pid = pg_backend_pid()`;
    return (await this.ask<{ id: string }>(sql))[0]?.id;
  }

  async holder(): Promise<Holder | undefined> {
    const [holder] = await this.ask<Holder>(
      `SELECT pid, ${CONNECTION_ID} AS id, state_change::text AS heartbeat,
         (extract(epoch FROM clock_timestamp() - state_change) * 1000)::float8 AS silent_ms
       FROM pg_stat_activity WHERE pid IN (${holdersOf(ACTIVE_LOCK)})`,
    );
    return holder;
  }

  /** Ends the holder's connection, unless it has been heard from since. */
  async displace({ pid, heartbeat }: Holder): Promise<void> {
    await this.ask(
      'SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = $1 AND state_change::text = $2',
      [pid, heartbeat],
    );
  }

  /** Ends transactions that would block ours. Those of another database user are left to the epoch check. */
  async evictWriters(): Promise<void> {
    await this.ask(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
       WHERE pid IN (${holdersOf(WRITER_LOCK)})
         AND (pg_has_role(usesysid, 'usage') OR pg_has_role('pg_signal_backend', 'usage'))`,
    );
  }

  /** Gives up reading tables that a migration has locked: its broker may be frozen, and must still be displaced. */
  async unlessBlocked(read: () => Promise<void>): Promise<void> {
    await this.ask(`SET lock_timeout = ${BLOCKED_MS}`);
    await within(this.client, this.timeoutMs, read()).catch((error: { code?: string }) => {
      if (error.code !== LOCK_NOT_AVAILABLE) throw error;
    });
  }

  async beat(): Promise<void> {
    const [row] = await this.ask<{ setting: string }>(
      "SELECT current_setting('transaction_read_only') AS setting",
    );
    if (row?.setting !== 'off') throw new Error('the server has become read-only');
  }

  private async ask<Answer extends object>(sql: string, values?: unknown[]): Promise<Answer[]> {
    return (await within(this.client, this.timeoutMs, this.client.query<Answer>(sql, values))).rows;
  }
}
