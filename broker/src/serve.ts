import type { LoadedAccess } from './access/load.js';
import type { Admin } from './admin/admin.js';
import type { Bridges } from './bridges/load.js';
import type { Config } from './config/schema.js';
import type { Listeners, OpenListeners } from './listeners/listeners.js';
import type { Plugins } from './plugins/plugins.js';
import { DEFAULT_VHOST } from './session/access.js';
import { Broker } from './session/broker.js';
import type { Logs } from './session/log.js';
import type { Stats } from './session/stats.js';
import type { Tracer } from './session/tracer.js';
import type { Persistence } from './storage/persistence.js';
import type { TakeStorage } from './storage/storage.js';
import type { Figures } from './telemetry/figures.js';
import { publishSysTopics } from './telemetry/sys-topics.js';

/** What lasts as long as the process, across every period of serving. */
export interface Lasting {
  readonly config: Config;
  readonly logs: Logs;
  readonly stats: Stats;
  readonly figures: Figures;
  readonly tracer: Tracer | undefined;
  readonly access: LoadedAccess;
  readonly admin: Admin;
  readonly listeners: Listeners;
  readonly bridges: Bridges;
  readonly plugins: Plugins | undefined;
  readonly takeStorage: TakeStorage;
  renderMetrics(): Promise<string>;
}

export interface Serving {
  /** Tells every client, and leaves no port, timer, session or lock behind. */
  dispose(): Promise<void>;
}

/** The most messages that any client may have had in flight. */
function largestWindow({ server, listeners }: Config): number {
  return Math.max(server.max_inflight, ...listeners.map(({ max_inflight = 0 }) => max_inflight));
}

/** Builds a broker from its store and opens its listeners. If that fails, nothing is left running. */
export async function serve(lasting: Lasting, persistence: Persistence): Promise<Serving> {
  const { config, logs, stats, figures, admin, renderMetrics, plugins } = lasting;
  // Only a started broker tells the store what it deletes.
  let removedEarly: string[] | undefined = [];
  const access = lasting.access.start({
    documents: persistence.documents,
    plugins: plugins?.access,
    rulesChanged: (): void => broker.rulesChanged(),
    vhostRemoved: (vhost: string): void => {
      if (removedEarly === undefined) broker.clearVhost(vhost);
      else removedEarly.push(vhost);
    },
  });
  const broker: Broker = new Broker({
    settings: config.server,
    tracer: lasting.tracer,
    logs,
    stats,
    access: admin.around(access),
  });
  plugins?.attach(broker);
  let stopSysTopics: (() => void) | undefined;
  let stopBridges: (() => void) | undefined;
  let detachAdmin: (() => void) | undefined;
  let listeners: OpenListeners | undefined;
  const dispose = async (): Promise<void> => {
    listeners?.stopAccepting();
    detachAdmin?.();
    stopSysTopics?.();
    stopBridges?.();
    await broker.close(async () => {
      await plugins?.finishMessages();
      await persistence.settle();
    });
    await Promise.all([listeners?.close(), persistence.close(), plugins?.settle()]);
    access.stop();
  };
  try {
    await persistence.start(broker, largestWindow(config));
    access.restored();
    for (const vhost of removedEarly) broker.clearVhost(vhost);
    removedEarly = undefined;
    plugins?.start();
    stopBridges = lasting.bridges.start(broker, persistence.documents);
    stopSysTopics = publishSysTopics(figures, config.server.sys_interval, (topic, text) =>
      broker.publish({ vhost: DEFAULT_VHOST, topic, payload: Buffer.from(text), qos: 0, retain: true }),
    );
    listeners = await lasting.listeners.open({ accept: broker.accept.bind(broker), renderMetrics });
    detachAdmin = admin.attach({ broker, access, listeners });
  } catch (error) {
    await dispose();
    throw error;
  }
  return { dispose };
}
