import { isDeepStrictEqual } from 'node:util';
import type { ConfigFiles } from '../config/load.js';
import type { Config } from '../config/schema.js';
import type { BridgeSettings } from '../config/sections/bridges.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import type { Broker } from '../session/broker.js';
import type { Documents } from '../session/documents.js';
import type { Log, Logs } from '../session/log.js';
import type { AddFigures } from '../telemetry/figures.js';
import type { Bridge, BridgeState, PreparedBridge } from './bridge.js';
import { Credentials } from './credentials.js';
import { BRIDGE_LISTENER } from './local-session.js';
import { BridgeRecords } from './records.js';
import { RunningBridges } from './running.js';

export interface BridgesOptions {
  readonly logs: Logs;
  readonly registerReloadable: RegisterReloadable;
  readonly addFigures: AddFigures;
  readonly configFiles: ConfigFiles | undefined;
}

/** `[[bridges]]` and their files, for the life of the process. Nothing is contacted until `start`. */
export class Bridges {
  private readonly config: Config;
  private readonly options: BridgesOptions;
  private readonly log: Log;
  private prepared: readonly PreparedBridge[] = [];
  private readonly registrations = new Map<PreparedBridge, () => void>();
  private running: RunningBridges | undefined;

  constructor(config: Config, options: BridgesOptions) {
    const { configFiles, logs, registerReloadable } = options;
    this.config = config;
    this.options = options;
    this.log = logs('bridges');
    if (configFiles === undefined) {
      this.adopt(config.bridges);
      return;
    }
    registerReloadable({
      item: 'bridges',
      get paths(): readonly string[] {
        return configFiles.list();
      },
      reload: (): void => this.reload(configFiles.read()),
    });
    // `config` was read before that registration, and its files may have changed since.
    this.adopt(configFiles.read().bridges);
  }

  /** Empty while the broker is not serving. */
  get states(): BridgeState[] {
    return this.running?.states ?? [];
  }

  /** `[[bridges]]` as last reloaded. */
  get settings(): BridgeSettings[] {
    return this.prepared.map(({ settings }) => settings);
  }

  /** Empty while the broker is not serving. */
  list(): Bridge[] {
    return this.running?.list() ?? [];
  }

  /** Comes after the broker's start and before its listeners open. The result is called before it closes. */
  start(broker: Broker, documents: Documents): () => void {
    const { log, config, options } = this;
    const records = new BridgeRecords(documents, log);
    const limits = {
      ...config.server,
      name: BRIDGE_LISTENER,
      mount_point: '',
      use_username_as_clientid: false,
    };
    const running = new RunningBridges({ broker, records, limits, log }, options.addFigures);
    broker.services.brokerId = records.brokerId();
    running.apply(this.prepared);
    this.running = running;
    return (): void => {
      running.stop();
      this.running = undefined;
    };
  }

  private reload(config: Config): void {
    this.adopt(config.bridges);
    const sections = (Object.keys({ ...config, ...this.config }) as (keyof Config)[]).filter(
      (section) => section !== 'bridges' && !isDeepStrictEqual(config[section], this.config[section]),
    );
    if (sections.length > 0) this.log.warn({ sections }, 'changes outside [[bridges]] need a restart');
  }

  /** Throws, having changed nothing, if any file of a new or changed bridge is bad. */
  private adopt(bridges: readonly BridgeSettings[]): void {
    const before = new Map(this.prepared.map((bridge) => [bridge.settings.name, bridge]));
    this.prepared = bridges.map((settings) => {
      const old = before.get(settings.name);
      return old && isDeepStrictEqual(old.settings, settings)
        ? old
        : { settings, credentials: new Credentials(settings) };
    });
    const current = new Set(this.prepared);
    for (const [bridge, unregister] of this.registrations) {
      if (current.has(bridge)) continue;
      unregister();
      this.registrations.delete(bridge);
    }
    for (const bridge of this.prepared) {
      if (bridge.credentials.paths.length === 0 || this.registrations.has(bridge)) continue;
      this.registrations.set(bridge, this.options.registerReloadable(bridge.credentials));
    }
    this.running?.apply(this.prepared);
  }
}
