import { setTimeout as sleep } from 'node:timers/promises';
import type { StorageSettings } from '../../config/sections/storage.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import type { StorageStatus } from '../status.js';
import type { State } from '../store.js';
import { type Connector, destroy } from './connector.js';
import { type Holder, LockConnection } from './lock.js';
import { checkOwner } from './owner.js';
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

/** Throws if the database is not for this broker to take, and tells the status what a standby would find. */
async function inspect(
  { client }: LockConnection,
  { settings, status }: Context,
  standsBy: boolean,
): Promise<void> {
  const version = await readVersion(client);
  const isNewer = version > MIGRATIONS.length;
  const [state] =
    version === 0 || isNewer ? [] : (await client.query<State>('SELECT * FROM mercurio_state')).rows;
  checkOwner(state, settings);
  if (standsBy) status.update({ database: isNewer ? 'incompatible' : 'ok', epoch: state?.epoch });
}

async function compete(lock: LockConnection, context: Context, standsBy: boolean): Promise<boolean> {
  const { settings, status, log } = context;
  const warnings = new ThrottledLog(log);
  let before: Holder | undefined;
  for (let poll = 0; ; poll++) {
    if (poll % POLLS_PER_INSPECTION === 0) await lock.unlessBlocked(() => inspect(lock, context, standsBy));
    if (await lock.tryLock()) break;
    const holder = await lock.holder();
    const silentMs = holder?.silent_ms;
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
