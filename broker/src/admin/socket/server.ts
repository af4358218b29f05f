import { createServer, type Server, type Socket } from 'node:net';
import { dirname } from 'node:path';
import { ConfigError } from '../../config/error.js';
import type { AdminSettings } from '../../config/sections/admin.js';
import { lookUpGroup, userIdsOf } from '../../linux/groups.js';
import { peerCredentials } from '../../linux/peer-credentials.js';
import { plainDescriptor } from '../../listeners/direct-io.js';
import { attachSocket } from '../../listeners/socket-transport.js';
import { checkSocketPath, listenOnUnixSocket } from '../../listeners/unix-socket.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import type { Admin } from '../admin.js';
import { AdminPeer } from '../admin-client.js';
import { DEFAULT_ADMIN_GROUP, DEFAULT_ADMIN_SOCKET } from '../names.js';
import { secureDirectory } from './directory.js';

const MAX_CONNECTIONS = 256;

interface Members {
  readonly gid: number;
  readonly uids: ReadonlySet<number>;
}

function mayGiveFilesTo(gid: number): boolean {
  return process.geteuid?.() === 0 || process.getgroups?.().includes(gid) === true;
}

async function membersOf(name: string): Promise<Members> {
  const group = await lookUpGroup(name);
  if (group === undefined) throw new Error(`there is no group ${name}`);
  return { gid: group.gid, uids: new Set(await userIdsOf(group)) };
}

/** `[admin]`'s socket, which is open for the life of the process. */
export class AdminSocket {
  private readonly settings: AdminSettings;
  private readonly admin: Admin;
  private readonly log: Log;
  private readonly warnings: ThrottledLog;
  private readonly server: Server = createServer((socket) => this.admit(socket));
  private members: Members | undefined;
  private groupProblem: string | undefined;

  private constructor(settings: AdminSettings, admin: Admin) {
    this.settings = settings;
    this.admin = admin;
    this.log = admin.process.logging.logs('admin');
    this.warnings = new ThrottledLog(this.log);
    this.server.maxConnections = MAX_CONNECTIONS;
  }

  /** Checks the settings and binds nothing. Undefined when the socket is off. */
  static async prepare(settings: AdminSettings, admin: Admin): Promise<AdminSocket | undefined> {
    const { socket: path, group } = settings;
    if (path === '' || process.platform !== 'linux') return undefined;
    checkSocketPath(path);
    const socket = new AdminSocket(settings, admin);
    try {
      if (group !== '') socket.members = await membersOf(group);
    } catch (cause) {
      socket.groupProblem = (cause as Error).message;
      if (group !== DEFAULT_ADMIN_GROUP) throw new ConfigError({ file: 'admin.group' }, socket.groupProblem);
    }
    return socket;
  }

  /** Devices matter more than administrators, so most failures are only warnings. */
  async open(): Promise<void> {
    const { socket: path, group } = this.settings;
    if (this.members !== undefined && !mayGiveFilesTo(this.members.gid)) {
      this.groupProblem = `the broker's user is not in the group ${group}`;
      this.members = undefined;
    }
    const gid = this.members?.gid;
    try {
      secureDirectory(dirname(path));
      await listenOnUnixSocket(this.server, { path, gid, mode: gid === undefined ? 0o600 : 0o660 });
    } catch (error) {
      const { code, message: cause } = error as NodeJS.ErrnoException;
      if (code === 'EADDRINUSE' && path !== DEFAULT_ADMIN_SOCKET) {
        throw new ConfigError({ file: 'admin.socket' }, cause);
      }
      this.log.warn({ path, cause }, 'running without the admin socket');
      return;
    }
    this.server.on('error', ({ message }) =>
      this.warnings.warn({ cause: message }, 'cannot accept a connection'),
    );
    this.log.info({ path }, 'serving the admin socket');
    if (this.groupProblem === undefined) return;
    this.log.warn({ cause: this.groupProblem }, "only root and the broker's user may use the admin socket");
  }

  /** Removes the socket's file. Its clients stay until their broker closes. */
  close(): void {
    if (this.server.listening) this.server.close();
  }

  private admit(socket: Socket): void {
    const peer = new AdminPeer(this.administratorOn(socket));
    attachSocket(socket, (transport) => this.admin.accept(transport, peer));
  }

  /** The file's mode keeps most others out. This holds even if someone has loosened it. */
  private administratorOn(socket: Socket): string | undefined {
    try {
      const { uid, gid } = peerCredentials(plainDescriptor(socket) ?? -1);
      const isMember = gid === this.members?.gid || this.members?.uids.has(uid);
      if (uid === 0 || uid === process.geteuid?.() || isMember) return `uid=${uid}`;
      this.warnings.warn({ uid }, 'refused a user on the admin socket');
    } catch (error) {
      this.warnings.warn({ cause: (error as Error).message }, 'cannot check a client of the admin socket');
    }
    return undefined;
  }
}
