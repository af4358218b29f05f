import { setTimeout as sleep } from 'node:timers/promises';
import { loadAccess } from './access/load.js';
import { Admin } from './admin/admin.js';
import type { Management } from './admin/http/management.js';
import { AdminSocket } from './admin/socket/server.js';
import { Bridges } from './bridges/load.js';
import type { Signals } from './cli/signals.js';
import type { ConfigFiles } from './config/load.js';
import type { Config } from './config/schema.js';
import type { RoleLabeller } from './kubernetes/role-labeller.js';
import { prepareListeners } from './listeners/listeners.js';
import { Reloader } from './reload/reloader.js';
import { type Lasting, type Serving, serve } from './serve.js';
import type { Log } from './session/log.js';
import { Stats } from './session/stats.js';
import { StorageStatus } from './storage/status.js';
import { loadStorage } from './storage/storage.js';
import { RestoreError } from './storage/store.js';
import { Figures, processFigures, statsFigures } from './telemetry/figures.js';
import { loadFigures } from './telemetry/load-averages.js';
import { checkLogging, type Logging, openLogging } from './telemetry/logging.js';
import type { Metrics } from './telemetry/metrics.js';
import type { Health, Monitoring } from './telemetry/monitoring.js';
import { systemdNotifier } from './telemetry/systemd.js';
import { type LoadedTracer, loadTracer } from './telemetry/tracing/load.js';
import { VERSION } from './version.js';

/** How long an exit waits for a log destination, or systemd, that is not reading. */
const LAST_WORDS_MS = 1000;

/** The process around the serving broker: its files, logs, HTTP port and signals. */
export class Shell {
  private status: Health['status'] = 'starting';
  private metrics: Promise<Metrics> | undefined;
  private monitoring: Monitoring | undefined;
  private management: Management | undefined;
  private adminSocket: AdminSocket | undefined;
  private labeller: RoleLabeller | undefined;
  private stopLabelling: (() => void) | undefined;
  private bridges: Bridges | undefined;
  private tracing: LoadedTracer | undefined;
  private serving: Serving | undefined;
  private readonly config: Config;
  private readonly storage: StorageStatus;
  private readonly notify: (state: string) => Promise<void>;
  private readonly logging: Logging;
  private readonly log: Log;
  private readonly reloader: Reloader;
  private readonly stats = new Stats();
  private readonly figures = new Figures();
  private readonly checking: boolean;
  private readonly configFiles: ConfigFiles | undefined;

  constructor(
    config: Config,
    options: { checking: boolean; verbose: boolean; configFiles: ConfigFiles | undefined },
  ) {
    this.config = config;
    this.checking = options.checking;
    this.configFiles = options.configFiles;
    this.logging = options.checking ? checkLogging(config.logging) : openLogging(config.logging);
    if (options.verbose) this.logging.beVerbose();
    this.log = this.logging.logs('broker');
    this.storage = new StorageStatus(config.storage);
    this.notify = systemdNotifier(this.log);
    this.reloader = new Reloader(this.logging.logs('reload'));
    for (const reloadable of this.logging.reloadables) this.reloader.register(reloadable);
    this.figures.add([
      ...statsFigures(this.stats),
      ...loadFigures(this.stats),
      ...(config.storage.backend === 'memory' ? [] : this.storage.figures()),
      ...processFigures(VERSION, this.logging, this.reloader),
    ]);
  }

  /** Reads every file that the configuration names, and binds nothing: all of `--check`. */
  async load(): Promise<Lasting> {
    const { config, stats, figures, checking } = this;
    const servesMetrics = config.monitoring !== undefined || config.listeners.some(({ metrics }) => metrics);
    const metrics = servesMetrics ? (await this.loadMetrics()).registry : undefined;
    const { logs } = this.logging;
    const shared = { logs, registerReloadable: this.reloader.register };
    if (!checking) this.tracing = await loadTracer(config.storage.backend, logs('tracing'));
    const listeners = await prepareListeners(config, { ...shared, metrics });
    const access = await loadAccess(config, { ...shared, checking });
    const plugins =
      config.plugins.length === 0
        ? undefined
        : await (await import('./plugins/plugins.js')).Plugins.load(config, {
            ...shared,
            metrics,
            addFigures: figures.add,
          });
    const takeStorage = await loadStorage(config.storage, this.storage, logs('storage'));
    const bridges = new Bridges(config, {
      ...shared,
      addFigures: figures.add,
      configFiles: this.configFiles,
    });
    this.bridges = bridges;
    if (config.kubernetes) {
      const { prepareLabeller } = await import('./kubernetes/role-labeller.js');
      this.labeller = prepareLabeller(config.kubernetes, this.storage, logs('kubernetes'));
      figures.add(this.labeller.figures());
    }
    const { logging, reloader } = this;
    const admin = new Admin({
      config,
      logging,
      reloader,
      figures,
      bridges,
      plugins,
      health: (): Health => this.health(),
    });
    this.adminSocket = await AdminSocket.prepare(config.admin, admin);
    if (config.management) {
      const { prepareManagement } = await import('./admin/http/management.js');
      this.management = await prepareManagement(config.management, { ...shared, metrics }, admin);
    }
    return {
      config,
      logs,
      stats,
      figures,
      tracer: this.tracing?.tracer,
      listeners,
      access,
      admin,
      bridges,
      plugins,
      takeStorage,
      renderMetrics: this.renderMetrics,
    };
  }

  /** Serves, or stands by, until a signal says to stop. */
  async run(signals: Signals): Promise<void> {
    const stopRequested = signals.stopRequested().then((signal) => this.log.info({ signal }, 'stopping'));
    // A start can wait on the network, and must not make a stop wait with it.
    await Promise.race([this.start(signals), stopRequested]);
    this.status = 'stopping';
    this.reloader.stopWatching();
    this.stopLabelling?.();
    await Promise.all([briefly(this.notify('STOPPING=1')), this.serving?.dispose()]);
    await Promise.all([this.monitoring?.close(), this.management?.close()]);
    this.log.info({}, 'stopped');
  }

  /** Gets the last log lines out, with the error that ends the process if there is one. */
  async finish(error?: unknown): Promise<void> {
    if (error !== undefined) this.log.error({ error }, 'stopping after an unexpected error');
    this.adminSocket?.close();
    await this.tracing?.shutdown();
    await briefly(this.logging.flush());
  }

  private async start(signals: Signals): Promise<void> {
    const { monitoring } = this.config;
    this.log.debug({ node: process.version, levels: this.logging.level }, 'starting');
    if (monitoring) {
      const { openMonitoring } = await import('./telemetry/monitoring.js');
      this.monitoring = await openMonitoring(monitoring, {
        health: (): Health => this.health(),
        renderMetrics: this.renderMetrics,
      });
      const { address, port } = this.monitoring.address;
      this.log.info({ address, port }, 'serving /healthz and /metrics');
    }
    const lasting = await this.load();
    await this.adminSocket?.open();
    if (this.management) {
      const { address, port } = await this.management.open();
      this.log.info({ address, port }, 'serving the management API');
    }
    this.stopLabelling = this.labeller?.start();
    signals.onHangUp(() => void this.reloader.reloadAll());
    if (this.config.server.watch_files) this.reloader.watch();
    while (!this.isStopping) {
      const cause = await this.serveOneTerm(lasting);
      if (this.isStopping) return;
      if (!this.config.storage.standby) throw new Error(`stopped serving: ${cause}`);
      this.log.warn({ cause }, 'stopped serving');
    }
  }

  /** Waits for the database, and serves for as long as it is ours. Gives the reason why that ended. */
  private async serveOneTerm(lasting: Lasting): Promise<string> {
    if (this.config.storage.standby) {
      this.enter('ok');
      this.storage.update({ role: 'standby' });
      this.log.info({}, 'standing by');
      void this.notify('STATUS=Standing by: waiting for the database lock');
    }
    try {
      const persistence = await lasting.takeStorage(() => this.enter('restoring'));
      this.serving = await serve(lasting, persistence);
      this.enter('ok');
      this.log.info({ version: VERSION, pid: process.pid }, 'ready');
      void this.notify('READY=1\nSTATUS=Serving');
      return await persistence.lost;
    } catch (error) {
      if (error instanceof RestoreError) return error.message;
      throw error;
    } finally {
      const { serving } = this;
      this.serving = undefined;
      await serving?.dispose();
    }
  }

  private get isStopping(): boolean {
    return this.status === 'stopping';
  }

  private enter(status: Health['status']): void {
    if (!this.isStopping) this.status = status;
  }

  /** The library is heavy, so a broker that serves no metrics never loads it. */
  private loadMetrics(): Promise<Metrics> {
    this.metrics ??= import('./telemetry/metrics.js').then(({ Metrics }) => new Metrics(this.figures));
    return this.metrics;
  }

  private readonly renderMetrics = async (): Promise<string> => (await this.loadMetrics()).render();

  private health(): Health {
    return {
      status: this.status,
      ...this.storage.standing,
      database_error: this.storage.trouble,
      label: this.labeller?.state,
      version: VERSION,
      digest: this.reloader.digest(this.config),
      files: this.reloader.hashesInForce(),
      failures: this.reloader.failures(),
      bridges: this.bridges?.states ?? [],
    };
  }
}

function briefly(work: Promise<void>): Promise<void> {
  return Promise.race([work, sleep(LAST_WORDS_MS)]);
}
