import { setTimeout as sleep } from 'node:timers/promises';
import type { StorageSettings } from '../../config/sections/storage.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import type { StorageStatus } from '../status.js';
import { type Connector, destroy, within } from './connector.js';
import { type Holder, LockConnection } from './lock.js';
import { MIGRATIONS, readVersion } from './schema.js';

export const POLL_MS = 100;
/** Several missed heartbeats. */
const SILENT_MS = 1500;
const POLLS_PER_INSPECTION = 10;

/** What all parts of the PostgreSQL backend work with. */
export interface Context {
  readonly settings: StorageSettings;
  readonly connector: Connector;
  readonly status: StorageStatus;
  readonly log: Log;
  /** The last connection that held the lock for us. The server may not have noticed that it is gone. */
  lastHolderId?: string | undefined;
}

/** How long a broker may go on without an answer on its lock connection. */
export function leaseMs({ lease_timeout }: StorageSettings): number {
  return (lease_timeout - 1) * 1000;
}

/** Tells the status what a standby would find if it took over now. */
async function inspect({ client }: LockConnection, { status }: Context): Promise<void> {
  const version = await readVersion(client);
  if (version === 0 || version > MIGRATIONS.length) {
    status.update({ database: version === 0 ? 'ok' : 'incompatible' });
    return;
  }
  const { rows } = await client.query('SELECT epoch FROM mercurio_state');
  status.update({ database: 'ok', epoch: rows[0]?.epoch });
}

async function compete(lock: LockConnection, context: Context, standsBy: boolean): Promise<boolean> {
  const { settings, status, log } = context;
  const warnings = new ThrottledLog(log);
  let before: Holder | undefined;
  for (let poll = 0; !(await lock.tryLock()); poll++) {
    const holder = await lock.holder();
    const silentMs = holder?.silent_ms;
    if (standsBy && poll % POLLS_PER_INSPECTION === 0) {
      await within(lock.client, leaseMs(settings), inspect(lock, context));
    }
    if (holder !== undefined && holder.id === context.lastHolderId) {
      await lock.displace(holder);
    } else if (silentMs === null) {
      if (!standsBy) return false;
      status.update({ lease: 'unknown' });
      warnings.warn(
        {},
        "cannot see the active broker's heartbeat: use its database user, with track_activities on",
      );
    } else if (holder !== undefined && silentMs !== undefined) {
      if (!standsBy && before?.pid === holder.pid && before.heartbeat !== holder.heartbeat) return false;
      if (standsBy) status.update({ lease: silentMs < SILENT_MS ? 'peer_alive' : 'peer_silent' });
      if (silentMs >= settings.lease_timeout * 1000) {
        warnings.warn({ silentMs: Math.round(silentMs) }, 'displacing a silent broker');
        await lock.displace(holder);
      }
    }
    before = holder;
    await sleep(POLL_MS);
  }
  context.lastHolderId = await lock.id();
  return true;
}

/**
 * Connects and wins the lock, from a holder that has been silent for `lease_timeout` if need be.
 * A holder that is alive is waited for if `standsBy`; otherwise the result is undefined.
 */
export async function winLock(
  context: Context,
  standsBy: boolean,
  deferMs = 0,
): Promise<LockConnection | undefined> {
  const lock = new LockConnection(await context.connector.connect(), leaseMs(context.settings));
  let hasWon = false;
  try {
    if (deferMs > 0) await sleep(deferMs);
    hasWon = await compete(lock, context, standsBy);
    return hasWon ? lock : undefined;
  } finally {
    if (!hasWon) destroy(lock.client);
  }
}
