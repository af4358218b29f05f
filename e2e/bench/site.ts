import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { loopback, type Transport } from './generator/target.js';

const startTimeoutMs = 20_000;
/** Long enough to write out a CPU profile. */
const stopTimeoutMs = 20_000;
const logTailChars = 500;

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, loopback);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

async function accepts(port: number): Promise<boolean> {
  const socket = connect(port, loopback);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

function hasEnded(child: ChildProcess): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

async function stop(child: ChildProcess): Promise<void> {
  if (hasEnded(child)) return;
  const impatience = setTimeout(() => child.kill('SIGKILL'), stopTimeoutMs);
  child.kill('SIGTERM');
  await once(child, 'exit');
  clearTimeout(impatience);
}

/** Where one run's broker lives: a scratch directory, the port for clients, and processes pinned to one core. */
export class Site {
  readonly directory = mkdtempSync(join(tmpdir(), 'mercurio-bench-'));
  readonly certPath = join(this.directory, 'cert.pem');
  readonly keyPath = join(this.directory, 'key.pem');
  readonly port: number;
  readonly transport: Transport;
  readonly core: number;
  /** Run at the close, after the processes have stopped. */
  readonly cleanUps: (() => Promise<void>)[] = [];
  /** A command that each process is started through, and that becomes that process. */
  launcher: string[] = [];
  private readonly children: ChildProcess[] = [];

  constructor(port: number, transport: Transport, core: number) {
    this.port = port;
    this.transport = transport;
    this.core = core;
  }

  get pids(): number[] {
    return this.children.flatMap((child) => child.pid ?? []);
  }

  /** Returns the path of the file. */
  write(name: string, text: string): string {
    const path = join(this.directory, name);
    writeFileSync(path, text);
    return path;
  }

  /** Creates `certPath` and `keyPath`, and returns the certificate. */
  makeCertificate(): string {
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=bench';
    const files = ['-keyout', this.keyPath, '-out', this.certPath];
    execFileSync('openssl', [...request.split(' '), '-addext', `subjectAltName=IP:${loopback}`, ...files], {
      stdio: 'pipe',
    });
    return readFileSync(this.certPath, 'utf8');
  }

  /** Starts a process and waits until it accepts connections on `port`. */
  async start(command: string[], port: number = this.port): Promise<void> {
    const logPath = join(this.directory, `${port}.log`);
    const log = openSync(logPath, 'w');
    const child = spawn('taskset', ['-c', String(this.core), ...this.launcher, ...command], {
      stdio: ['ignore', log, log],
      // Debian keeps mosquitto in /usr/sbin, which only root has in its path.
      env: { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, PORT: String(port), DIR: this.directory },
    });
    closeSync(log);
    await once(child, 'spawn');
    this.children.push(child);

    const deadlineMs = performance.now() + startTimeoutMs;
    while (!(await accepts(port))) {
      if (hasEnded(child) || performance.now() > deadlineMs) {
        const tail = readFileSync(logPath, 'utf8').slice(-logTailChars).trim();
        throw new Error(`${command[0]} did not listen on port ${port}: ${tail}`);
      }
      await sleep(20);
    }
  }

  async close(): Promise<void> {
    for (const child of this.children.toReversed()) await stop(child);
    for (const cleanUp of this.cleanUps) await cleanUp();
    rmSync(this.directory, { recursive: true, force: true });
  }
}

/** Measures at a new site on the first core, and clears it away. */
export async function atSite(measure: (site: Site) => Promise<void>): Promise<void> {
  const site = new Site(await freePort(), 'tcp', 0);
  try {
    await measure(site);
  } finally {
    await site.close();
  }
}
