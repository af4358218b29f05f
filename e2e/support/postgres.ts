import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, cpSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';

const DEBIAN_ROOT = '/usr/lib/postgresql';
const START_TIMEOUT_MS = 60_000;

function outputOf(command: string, ...args: string[]): string {
  return execFileSync(command, args, { encoding: 'utf8', stdio: 'pipe' }).trim();
}

function* candidateDirectories(): Generator<string> {
  const path = (process.env.PATH ?? '').split(delimiter);
  yield* path;
  const versions = existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [];
  yield* versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_ROOT, version, 'bin'));
  if (path.some((directory) => existsSync(join(directory, 'pg_config'))))
    yield outputOf('pg_config', '--bindir');
}

/** The directory of PostgreSQL's server programs, if they are installed. */
export function findPostgres(): string | undefined {
  for (const directory of candidateDirectories()) {
    if (existsSync(join(directory, 'initdb'))) return directory;
  }
  return undefined;
}

export const INSTALL_HINT = 'install it with `apt-get install postgresql`, or put its initdb on the PATH';

/** PostgreSQL refuses to run as root. */
function account(): { uid: number; gid: number } | undefined {
  if (process.getuid?.() !== 0) return undefined;
  return { uid: Number(outputOf('id', '-u', 'nobody')), gid: Number(outputOf('id', '-g', 'nobody')) };
}

/** A PostgreSQL cluster in a temporary directory, on a loopback port. Its superuser is `postgres`. */
export class Postgres {
  readonly directory = mkdtempSync(join(tmpdir(), 'mercurio-postgres-'));
  readonly port: number;
  private readonly data = join(this.directory, 'data');
  private readonly account = account();
  private server: ChildProcess | undefined;
  private log = '';
  private databases = 0;
  private roleCreated: Promise<unknown> | undefined;

  constructor(port: number) {
    this.port = port;
    this.own(this.directory);
  }

  get pid(): number | undefined {
    return this.server?.pid;
  }

  program(name: string): string {
    const directory = findPostgres();
    if (directory === undefined) throw new Error(`PostgreSQL is missing: ${INSTALL_HINT}`);
    return join(directory, name);
  }

  /** Creates the cluster. The user `broker` needs its password over TCP, and is no superuser. */
  async create(): Promise<void> {
    const args = ['-D', this.data, '-U', 'postgres', '-E', 'UTF8', '--no-locale', '--no-sync', '-A', 'trust'];
    await promisify(execFile)(this.program('initdb'), args, { ...this.account, cwd: this.directory });
    const rules = ['local all all trust', 'host all postgres samehost trust', 'host all all samehost md5'];
    this.write('data/pg_hba.conf', `${rules.join('\n')}\n`);
  }

  /** Takes the files of a stopped cluster. */
  copyFrom(other: Postgres): void {
    rmSync(this.data, { recursive: true, force: true });
    cpSync(other.data, this.data, { recursive: true });
    this.own(this.data);
    for (const name of readdirSync(this.data, { recursive: true })) this.own(join(this.data, String(name)));
  }

  /** Returns the path of a file that only the server can read. */
  write(name: string, content: string): string {
    const path = join(this.directory, name);
    writeFileSync(path, content, { mode: 0o600 });
    this.own(path);
    return path;
  }

  /** `launcher` is a command to start the server through, such as `taskset`. */
  async start(settings: Record<string, string> = {}, launcher: string[] = []): Promise<void> {
    const all = { listen_addresses: '127.0.0.1', unix_socket_directories: this.directory, ...settings };
    const options = Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`]);
    const [command, ...args] = [...launcher, this.program('postgres'), '-D', this.data, '-p', `${this.port}`];
    const server = spawn(command as string, [...args, ...options], {
      ...this.account,
      cwd: this.directory,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.server = server;
    server.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.log = (this.log + text).slice(-2000);
    });
    const deadlineMs = performance.now() + START_TIMEOUT_MS;
    while (!(await this.query('SELECT').catch(() => undefined))) {
      if (server.exitCode !== null || performance.now() > deadlineMs) throw new Error(this.log);
      await sleep(20);
    }
  }

  /** SIGINT is a fast shutdown. SIGQUIT is as good as a crash. */
  async stop(signal: 'SIGINT' | 'SIGQUIT' = 'SIGINT'): Promise<void> {
    const { server } = this;
    if (server === undefined || server.exitCode !== null || server.signalCode !== null) return;
    server.kill(signal);
    await once(server, 'exit');
  }

  async remove(): Promise<void> {
    await this.stop('SIGQUIT');
    rmSync(this.directory, { recursive: true, force: true });
  }

  /** Returns the name of a new database that belongs to `broker`. */
  async createDatabase(options = ''): Promise<string> {
    const name = `mercurio${++this.databases}`;
    this.roleCreated ??= this.query("CREATE ROLE broker LOGIN PASSWORD 's3cr3t/pass'");
    await this.roleCreated;
    await this.query(`CREATE DATABASE ${name} OWNER broker ${options}`);
    return name;
  }

  url(database: string, port: number = this.port, host = '127.0.0.1'): string {
    return `postgres://broker:s3cr3t%2Fpass@${host}:${port}/${database}`;
  }

  async connect(database = 'postgres', user = 'postgres'): Promise<pg.Client> {
    const client = new pg.Client({ host: this.directory, port: this.port, user, database, ssl: false });
    await client.on('error', () => {}).connect();
    return client;
  }

  async query(sql: string, database?: string, user?: string): Promise<Record<string, unknown>[]> {
    const client = await this.connect(database, user);
    try {
      return (await client.query(sql)).rows ?? [];
    } finally {
      await client.end();
    }
  }

  private own(path: string): void {
    if (this.account !== undefined) chownSync(path, this.account.uid, this.account.gid);
  }
}
