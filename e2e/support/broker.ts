import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { stringify } from 'smol-toml';
import { afterAll, beforeAll } from 'vitest';
import { MERCURIOD } from './cli.js';
import { currentTest, type Files, type Owner, tempDir, writeFiles } from './owner.js';
import { freePort } from './ports.js';
import { type ConnectOptions, RawClient } from './raw-client.js';
import { until } from './until.js';

type Table = Record<string, unknown>;
export type Config = Table & { server?: Table; monitoring?: Table; admin?: Table };
/** The function form is given the broker's directory, which is also its working directory. */
export type ConfigSource = Config | ((dir: string) => Config | Promise<Config>);
export type LogLine = Table & { msg?: string };

export interface BrokerOptions {
  /** Written beside config.toml. */
  files?: Files;
  args?: string[];
  nodeArgs?: string[];
  env?: Record<string, string>;
  owner?: Owner;
  /** With false, the start does not wait for the `ready` line: for a standby, or a log sent elsewhere. */
  waitForReady?: boolean;
}

/** A real `mercuriod` process with a directory and ports of its own. */
export class TestBroker {
  dir = '';
  port = 0;
  monitoringPort = 0;
  /** The current process's standard output. A line that is not JSON is kept as its `msg`. */
  logs: LogLine[] = [];
  stderr = '';
  /** Settles with the current process's exit code, or null if a signal ended it. */
  exited: Promise<number | null> = Promise.resolve(null);
  private child: ChildProcess | undefined;
  private options: BrokerOptions = {};
  private readonly clients: RawClient[] = [];

  get pid(): number {
    return this.child?.pid ?? Number.NaN;
  }

  get configFile(): string {
    return this.path('config.toml');
  }

  get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  path(name: string): string {
    return join(this.dir, name);
  }

  writeFiles(files: Files): void {
    writeFiles(this.dir, files);
  }

  /** Writes config.toml, filling in the ports and turning the admin socket off. */
  writeConfig(config: Config): void {
    const complete = {
      ...config,
      server: { port: this.port, ...config.server },
      monitoring: { port: this.monitoringPort, ...config.monitoring },
      admin: { socket: '', ...config.admin },
    };
    this.port = complete.server.port;
    this.monitoringPort = complete.monitoring.port;
    this.writeFiles({ 'config.toml': stringify(complete) });
  }

  async prepare(config: ConfigSource, options: BrokerOptions): Promise<void> {
    const owner = options.owner ?? currentTest;
    this.options = options;
    this.dir = tempDir(options.files, owner);
    owner.onTestFinished(async () => {
      await this.stop('SIGKILL');
      for (const client of this.clients) client.drop();
    });
    this.port = await freePort();
    this.monitoringPort = await freePort();
    this.writeConfig(typeof config === 'function' ? await config(this.dir) : config);
  }

  /** Starts the process, or starts it again on the same directory and ports. */
  async start(): Promise<void> {
    const { args = [], nodeArgs = [], env, waitForReady = true } = this.options;
    const child = spawn(process.execPath, [...nodeArgs, MERCURIOD, '-c', this.configFile, ...args], {
      cwd: this.dir,
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.child = child;
    this.logs = [];
    this.stderr = '';
    this.exited = once(child, 'close').then(() => child.exitCode);
    createInterface(child.stdout).on('line', (line) => {
      this.logs.push(line.startsWith('{') ? JSON.parse(line) : { msg: line });
    });
    child.stderr.setEncoding('utf8').on('data', (text) => {
      this.stderr += text;
    });
    if (waitForReady) await this.waitForLog('ready');
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> {
    this.signal(signal);
    return this.exited;
  }

  async restart(signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
    await this.stop(signal);
    await this.start();
  }

  /** A string must equal `msg`; a pattern is tried on the whole JSON line. `from` skips earlier lines. */
  async waitForLog(wanted: string | RegExp | ((line: LogLine) => boolean), from = 0): Promise<LogLine> {
    const matches = (line: LogLine) => {
      if (typeof wanted === 'function') return wanted(line);
      return typeof wanted === 'string' ? line.msg === wanted : wanted.test(JSON.stringify(line));
    };
    const find = () => this.logs.slice(from).find(matches);
    await until(() => find() || !this.running).catch(() => {});
    if (!this.running) await this.exited;
    const line = find();
    if (line !== undefined) return line;
    const tail = this.logs.slice(-20).map((last) => JSON.stringify(last));
    throw new Error(`the broker did not log ${wanted}\n${tail.join('\n')}\n${this.stderr}`);
  }

  /** A GET on the `[monitoring]` port. */
  get(path: string): Promise<Response> {
    return fetch(`http://127.0.0.1:${this.monitoringPort}${path}`);
  }

  /** The sum of the series with these labels. The name may leave out `mercurio_`. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    const page = await (await this.get('/metrics')).text();
    const series = [...page.matchAll(new RegExp(`^(?:mercurio_)?${name}(\\{.*\\})? (\\S+)$`, 'gm'))].filter(
      ([, found]) => Object.entries(labels).every(([key, value]) => found?.includes(`${key}="${value}"`)),
    );
    if (series.length === 0) throw new Error(`/metrics has no ${name} with ${JSON.stringify(labels)}`);
    return series.reduce((sum, [, , value]) => sum + Number(value), 0);
  }

  dropped(cause: string): Promise<number> {
    return this.metric('messages_dropped_total', { cause });
  }

  /** A raw client that has sent nothing yet. It is dropped with the broker. */
  async open(version: ConnectOptions['version'] = 5, port = this.port): Promise<RawClient> {
    const client = await RawClient.open(port, version);
    this.clients.push(client);
    return client;
  }

  /** A raw client whose CONNECT was accepted. */
  async connect(options: ConnectOptions & { port?: number } = {}): Promise<RawClient> {
    return (await this.open(options.version, options.port)).connect(options);
  }

  /** The CONNACK that this CONNECT gets, whether it accepts or refuses. */
  async tryConnect(options: ConnectOptions & { port?: number } = {}) {
    return (await this.open(options.version, options.port)).tryConnect(options);
  }
}

/** A broker with its directory and config written, not yet started. */
export async function prepareBroker(config: ConfigSource = {}, options: BrokerOptions = {}) {
  const broker = new TestBroker();
  await broker.prepare(config, options);
  return broker;
}

/** A broker that is killed when the test ends. */
export async function startBroker(config: ConfigSource = {}, options: BrokerOptions = {}) {
  const broker = await prepareBroker(config, options);
  await broker.start();
  return broker;
}

/** One broker for all the tests of the enclosing file or `describe`. */
export function sharedBroker(config: ConfigSource = {}, options: BrokerOptions = {}): TestBroker {
  const broker = new TestBroker();
  const cleanUps: (() => void | Promise<void>)[] = [];
  beforeAll(async () => {
    await broker.prepare(config, { ...options, owner: { onTestFinished: (step) => cleanUps.unshift(step) } });
    await broker.start();
  });
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });
  return broker;
}
