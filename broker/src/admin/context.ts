import type { AccessControl } from '../access/access-control.js';
import type { Bridges } from '../bridges/load.js';
import type { Config } from '../config/schema.js';
import type { OpenListeners } from '../listeners/listeners.js';
import type { Plugins } from '../plugins/plugins.js';
import type { Reloader } from '../reload/reloader.js';
import type { Awaitable } from '../session/access.js';
import type { Broker } from '../session/broker.js';
import type { Figures } from '../telemetry/figures.js';
import type { Logging } from '../telemetry/logging.js';
import type { Health } from '../telemetry/monitoring.js';

/** What commands can reach for as long as the process lives, on a standby too. */
export interface ProcessContext {
  readonly config: Config;
  readonly logging: Logging;
  readonly reloader: Reloader;
  readonly figures: Figures;
  readonly bridges: Bridges;
  readonly plugins: Plugins | undefined;
  health(): Health;
}

/** What they can reach while the broker serves. */
export interface ServingContext {
  readonly broker: Broker;
  readonly access: AccessControl;
  readonly listeners: OpenListeners;
  /** Aborts as the broker begins to close, after which nothing more is stored. */
  readonly stopped: AbortSignal;
}

/** Who sent a command. */
export interface Caller {
  /** For the log. */
  readonly name: string;
  readonly address?: string | undefined;
  /** The key of the session that asks, if one does. */
  readonly sessionKey?: string | undefined;
  mayWrite(controlTopic: string): Awaitable<boolean>;
}

export interface CommandContext extends ProcessContext {
  readonly caller: Caller;
  /** Throws `unavailable` unless the broker is serving. */
  serving(): ServingContext;
}
