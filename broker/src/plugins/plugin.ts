import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { ConfigError } from '../config/error.js';
import { type PluginSettings, pluginName } from '../config/sections/plugins.js';
import type { Log } from '../session/log.js';
import type { Component } from './component/compile.js';
import type { HostServices } from './exchange.js';
import { Outlet } from './outlet.js';
import type { MessageLimits } from './packed-message.js';
import { type Answer, type Call, type Caller, FAILED, SerializedCall } from './pool/call.js';
import { Pool } from './pool/pool.js';
import { Store } from './store.js';
import { type Guest, HOOK_NAMES, HOOKS, type Hook, type Registration, registers, WORLD } from './world.js';

/** Past either, a call that nothing else holds back is refused. */
const MAX_WAITING_CALLS = 200_000;
const MAX_WAITING_BYTES = 128 * 1024 * 1024;

export interface PluginContext {
  readonly log: Log;
  readonly limits: MessageLimits;
  readonly defaultTimeoutMs: number;
  compile(bytes: Buffer, memoryMb: number): Promise<Component>;
}

export interface PluginReport {
  name: string;
  kind: 'wasm';
  hooks: string[];
  interface: string;
  instances: number;
  failures: number;
  lastError: string | null;
}

/** One `[[plugins]]` entry. Its store and its figures outlast every reload. */
export class Plugin {
  readonly name: string;
  readonly pool: Pool;
  readonly outlet: Outlet;
  readonly store = new Store();
  /** Set by the first `load`. */
  registration!: Registration;
  readonly settings: PluginSettings;
  private readonly context: PluginContext;

  constructor(settings: PluginSettings, context: PluginContext) {
    this.name = pluginName(settings);
    this.settings = settings;
    this.context = context;
    this.outlet = new Outlet(this.name);
    this.pool = new Pool({
      name: this.name,
      maxInstances: settings.instances ?? availableParallelism(),
      timeoutMs: settings.timeout_ms ?? context.defaultTimeoutMs,
      services: this.services(),
      log: context.log,
    });
  }

  /** Reads, compiles and initialises the file. If that fails, what was loaded before stays in force. */
  async load(): Promise<void> {
    const { path, memory_mb, config, allow_http, allow_sockets } = this.settings;
    try {
      this.registration = await this.pool.adopt({
        component: await this.context.compile(await readFile(path), memory_mb),
        config: Object.entries(config),
        allowHttp: allow_http,
        allowSockets: allow_sockets,
        limits: this.context.limits,
      });
    } catch (cause) {
      const problem = `cannot load the plugin ${JSON.stringify(this.name)}: ${(cause as Error).message}`;
      throw new ConfigError({ file: path }, problem, { cause });
    }
  }

  get hooks(): string[] {
    return HOOKS.filter((hook) => this.has(hook)).map((hook) => HOOK_NAMES[hook]);
  }

  /** Its row of `listPlugins`. */
  describe(): PluginReport {
    const { instances, tally } = this.pool;
    const failures = Object.values(tally.failures).reduce((sum, count) => sum + count);
    return {
      name: this.name,
      kind: 'wasm',
      hooks: this.hooks,
      interface: WORLD,
      instances,
      failures,
      lastError: tally.lastError ?? null,
    };
  }

  has(hook: Hook): boolean {
    return registers(this.registration, hook);
  }

  /** For calls other than a client's messages, which its pipeline bounds. */
  submit(call: Call): void {
    const { pool } = this;
    if (pool.lanes.waitingCalls < MAX_WAITING_CALLS && pool.lanes.waitingBytes < MAX_WAITING_BYTES) {
      pool.submit(call);
      return;
    }
    pool.countFailure('overload', 'too many calls are waiting for it', call);
    queueMicrotask(() => call.settle(FAILED, undefined));
  }

  ask<Name extends Exclude<Hook, 'onMessage' | 'authorize'>>(
    caller: Caller,
    hook: Name,
    args: Parameters<Guest[Name]>,
    waiter?: { isAbandoned(): boolean },
  ): Promise<Answer> {
    const call = new SerializedCall(caller, hook, args, waiter);
    this.submit(call);
    return call.answer;
  }

  private services(): HostServices {
    const { name, store, outlet } = this;
    return {
      log: (level, text) => this.context.log[level]({ plugin: name, text }, 'a plugin says'),
      kvGet: (key) => store.get(key),
      kvSet: (key, value) => store.set(key, value),
      kvDelete: (key) => store.delete(key),
      kvList: (prefix) => store.list(prefix),
      publish: (vhost, packed) => outlet.publish(vhost, packed),
    };
  }
}
