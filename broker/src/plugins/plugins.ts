import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Registry } from 'prom-client';
import type { Config } from '../config/schema.js';
import { resolveListeners } from '../config/sections/listeners.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import type { Broker } from '../session/broker.js';
import type { Log, Logs } from '../session/log.js';
import type { AddFigures } from '../telemetry/figures.js';
import { AccessHooks } from './access-hooks.js';
import { Clients } from './clients.js';
import { type Component, compileComponent } from './component/compile.js';
import { pluginFigures, registerLatency } from './figures.js';
import { Plugin, type PluginContext } from './plugin.js';
import { SessionHooks } from './session-hooks.js';

/** How long a stopping broker waits for the calls under way. */
const SETTLE_MS = 2000;
const SETTLE_POLL_MS = 5;

export interface PluginsOptions {
  readonly logs: Logs;
  readonly registerReloadable: RegisterReloadable;
  readonly addFigures: AddFigures;
  readonly metrics: Registry | undefined;
}

/** Compiles a file once, however many entries name it and however often it is reloaded unchanged. */
function rememberingCompiler(files: number): PluginContext['compile'] {
  const compiled = new LRUCache<string, Component>({ max: files });
  return async (bytes, memoryMb) => {
    const key = `${createHash('sha256').update(bytes).digest('hex')} ${memoryMb}`;
    const component = compiled.get(key) ?? (await compileComponent(bytes, memoryMb));
    compiled.set(key, component);
    return component;
  };
}

/** The `[[plugins]]`, loaded once for the process. A standby starts and stops them at each change of role. */
export class Plugins {
  readonly all: readonly Plugin[];
  readonly access: AccessHooks;
  private readonly config: Config;
  private readonly log: Log;
  private readonly clients: Clients;
  private serving: { readonly broker: Broker; readonly hooks: SessionHooks } | undefined;

  private constructor(config: Config, log: Log) {
    const { server } = config;
    const context: PluginContext = {
      log,
      defaultTimeoutMs: server.plugin_timeout * 1000,
      compile: rememberingCompiler(config.plugins.length),
      limits: {
        maxBytes: Math.max(...resolveListeners(config).map(({ max_packet_size }) => max_packet_size)),
        maxQos: server.max_qos,
        retainAvailable: server.retain_available,
      },
    };
    this.config = config;
    this.log = log;
    this.all = config.plugins.map((settings) => new Plugin(settings, context));
    this.clients = new Clients(config, this.all);
    this.access = new AccessHooks(this.clients);
  }

  static async load(config: Config, options: PluginsOptions): Promise<Plugins> {
    const plugins = new Plugins(config, options.logs('plugins'));
    for (const plugin of plugins.all) {
      const reload = (): Promise<void> => plugins.loadOne(plugin);
      options.registerReloadable({
        item: plugin.name,
        paths: [plugin.settings.path],
        reload,
      });
      await reload();
      options.addFigures(pluginFigures(plugin));
    }
    if (options.metrics) registerLatency(options.metrics, plugins.all);
    return plugins;
  }

  /** Comes before the broker takes stored state back, since that can expire sessions. */
  attach(broker: Broker): void {
    const hooks = new SessionHooks(this.all, this.clients, broker);
    broker.services.runtime.hooks = hooks;
    this.serving = { broker, hooks };
  }

  /** Starts the ticks, and lets through what the plugins publish. */
  start(): void {
    this.serving?.hooks.start(this.config.server.plugin_tick_interval * 1000);
  }

  /** Gives the wills of a stopping broker a short while to pass. Then nothing more is published. */
  async finishMessages(): Promise<void> {
    await this.settle();
    this.serving?.hooks.stop();
    this.serving = undefined;
  }

  /** Gives the last events a short while to arrive. */
  async settle(): Promise<void> {
    const deadlineMs = performance.now() + SETTLE_MS;
    while (performance.now() < deadlineMs && !this.all.every(({ pool }) => pool.lanes.isEmpty))
      await sleep(SETTLE_POLL_MS);
  }

  private async loadOne(plugin: Plugin): Promise<void> {
    await plugin.load();
    this.serving?.broker.rulesChanged();
    this.log.info({ plugin: plugin.name, hooks: plugin.hooks }, 'loaded a plugin');
    this.warnIfOverruled(plugin);
  }

  /** Topic rules never defer, so a plugin behind them would be ignored without a word. */
  private warnIfOverruled(plugin: Plugin): void {
    if (!plugin.has('authorize') && !plugin.has('authorizeControl')) return;
    for (const { name, auth } of resolveListeners(this.config)) {
      const { acl_file, dynamic_security, http, permission_groups } = {
        ...(auth ?? this.config.auth),
      } as Config['auth'];
      const hasRules = acl_file || dynamic_security || http?.acl_url || permission_groups?.enabled;
      if (!hasRules || !this.clients.pluginsOf({ listener: name }).includes(plugin)) continue;
      const fields = { plugin: plugin.name, listener: name };
      this.log.warn(fields, 'topic rules decide on this listener, so the plugin is never asked to authorize');
    }
  }
}
