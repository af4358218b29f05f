import { once } from 'node:events';
import { chmodSync, chownSync, lstatSync, unlinkSync } from 'node:fs';
import { connect, type Server } from 'node:net';

export interface UnixSocket {
  readonly path: string;
  readonly mode: number;
  readonly gid?: number | undefined;
}

/** Node 20 cuts a longer path short without a word. */
const MAX_PATH_BYTES = process.platform === 'linux' ? 107 : 103;

export function checkSocketPath(path: string): void {
  if (Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw new Error(`${path} is longer than the ${MAX_PATH_BYTES} bytes that a socket's path may have`);
  }
}

async function removeIfAbandoned(path: string): Promise<void> {
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (existing === undefined) return;
  if (!existing.isSocket()) throw new Error(`${path} exists and is not a socket`);
  const probe = connect(path);
  try {
    await once(probe, 'connect');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ECONNREFUSED') throw error;
    return unlinkSync(path);
  } finally {
    probe.destroy();
  }
  throw Object.assign(new Error(`another process serves ${path}`), { code: 'EADDRINUSE' });
}

/** Listens on a socket that nobody else can open until its group and mode are in place. */
export async function listenOnUnixSocket(
  server: Server,
  socket: UnixSocket,
  backlog?: number,
): Promise<void> {
  const { path, mode, gid } = socket;
  checkSocketPath(path);
  await removeIfAbandoned(path);
  const umask = process.umask(0o177);
  try {
    server.listen(path, backlog);
  } finally {
    process.umask(umask);
  }
  await once(server, 'listening');
  try {
    if (gid !== undefined) chownSync(path, -1, gid);
    chmodSync(path, mode);
  } catch (error) {
    server.close();
    throw error;
  }
}
