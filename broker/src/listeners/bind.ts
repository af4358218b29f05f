import { once } from 'node:events';
import type { Server } from 'node:net';
import { ConfigError } from '../config/error.js';
import type { ResolvedListener } from '../config/sections/listeners.js';
import { checkSocketPath, listenOnUnixSocket } from './unix-socket.js';

/** Room for a whole fleet reconnecting at once. The kernel lowers it to `net.core.somaxconn`. */
const BACKLOG = 65_535;

export type Bind = (server: Server) => Promise<void>;

async function groupId({ table, group }: ResolvedListener): Promise<number | undefined> {
  if (group === undefined) return undefined;
  const { lookUpGroup } = await import('../linux/groups.js');
  const found = await lookUpGroup(group);
  if (found === undefined) throw new ConfigError({ file: `${table}.group` }, `there is no group ${group}`);
  return found.gid;
}

/** Checks what can be checked without binding, and gives the function that binds. */
export async function prepareBind(listener: ResolvedListener): Promise<Bind> {
  for (const option of ['bind_interface', 'group', 'mode'] as const) {
    if (listener[option] !== undefined && process.platform !== 'linux') {
      throw new ConfigError({ file: `${listener.table}.${option}` }, 'works only on Linux');
    }
  }
  const { path, host, port = 0, bind_interface } = listener;
  if (path !== undefined) {
    checkSocketPath(path);
    const gid = await groupId(listener);
    const mode = Number.parseInt(listener.mode ?? (gid === undefined ? '600' : '660'), 8);
    return (server: Server) => listenOnUnixSocket(server, { path, mode, gid }, BACKLOG);
  }
  return async (server: Server): Promise<void> => {
    if (bind_interface === undefined) server.listen(port, host, BACKLOG);
    else {
      const { bindOnInterface } = await import('../linux/interface-socket.js');
      server.listen({ fd: await bindOnInterface(bind_interface, host, port) }, BACKLOG);
    }
    await once(server, 'listening');
  };
}
