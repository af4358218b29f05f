import { opendirSync } from 'node:fs';
import type { Registry } from 'prom-client';
import { ConfigError } from '../config/error.js';
import {
  type ListenersConfig,
  type ResolvedListener,
  resolveListeners,
} from '../config/sections/listeners.js';
import type { TlsSettings } from '../config/sections/tls.js';
import { prepareBind } from './bind.js';
import type { Accept } from './client.js';
import { Listener, type ListenerContext, type PreparedListener } from './listener.js';
import { Occupancy } from './occupancy.js';
import type { ServerTls, TlsContext } from './tls/server-tls.js';
import type { RenderMetrics } from './websocket/http-routes.js';

const CLOSE_GRACE_MS = 3000;

export interface ListenerStatus {
  readonly settings: ResolvedListener;
  readonly boundTo: Listener['boundTo'];
  readonly connections: number;
}

export interface OpenListeners {
  status(): ListenerStatus[];
  /** Unbinds every listener. Connections on which MQTT has begun stay. */
  stopAccepting(): void;
  /** Waits a few seconds at most for the remaining sockets to end, then cuts them. */
  close(): Promise<void>;
}

/** The listeners of a configuration, with their files loaded. They may be opened again after closing. */
export interface Listeners {
  open(core: { accept: Accept; renderMetrics: RenderMetrics }): Promise<OpenListeners>;
}

function checkDirectory(directory: string): void {
  try {
    opendirSync(directory).closeSync();
  } catch (cause) {
    throw new ConfigError({ file: directory }, `cannot serve it as http_dir: ${(cause as Error).message}`, {
      cause,
    });
  }
}

async function prepareEach(config: ListenersConfig, context: TlsContext): Promise<PreparedListener[]> {
  for (const [index, { tls }] of [config.server, ...config.listeners].entries()) {
    if (!tls || tls.enabled || !tls.cert_path) continue;
    const table = index === 0 ? 'server.tls' : `listeners[${index - 1}].tls`;
    context.logs('listeners').warn({ table }, 'TLS is off, as its table does not say enabled = true');
  }
  const tlsByTable = new Map<TlsSettings | undefined, ServerTls>();
  const prepared: PreparedListener[] = [];
  for (const settings of resolveListeners(config)) {
    if (settings.http_dir !== undefined) checkDirectory(settings.http_dir);
    if (settings.tls && !tlsByTable.has(settings.tls)) {
      const { ServerTls } = await import('./tls/server-tls.js');
      tlsByTable.set(settings.tls, await ServerTls.load(settings.tls, context));
    }
    prepared.push({ settings, tls: tlsByTable.get(settings.tls), bind: await prepareBind(settings) });
  }
  return prepared;
}

async function registerMetrics(
  metrics: Registry,
  current: () => readonly Listener[],
): Promise<ListenerContext['countRefusal']> {
  const { Counter, Gauge } = (await import('prom-client')).default;
  new Gauge({
    name: 'mercurio_listener_connections',
    help: 'Sockets open on a listener, logged in or not.',
    labelNames: ['listener'],
    registers: [metrics],
    collect(): void {
      for (const { settings, clients } of current()) this.set({ listener: settings.name }, clients.size);
    },
  });
  const refusals = new Counter({
    name: 'mercurio_listener_refusals_total',
    help: 'Connections that a listener turned away before MQTT began.',
    labelNames: ['listener', 'cause'],
    registers: [metrics],
  });
  return (listener, cause) => refusals.inc({ listener, cause });
}

/** Opens every listener or, if one fails, none. */
async function openAll(prepared: readonly PreparedListener[], context: ListenerContext): Promise<Listener[]> {
  const opened: Listener[] = [];
  for (const each of prepared) {
    const { table, name } = each.settings;
    try {
      opened.push(await Listener.open(each, context));
    } catch (cause) {
      await Promise.all(opened.map((listener) => listener.close(0)));
      throw new ConfigError({ file: table }, `cannot listen on ${name}: ${(cause as Error).message}`, {
        cause,
      });
    }
  }
  for (const { settings, boundTo } of opened) {
    const { name, protocol, tls } = settings;
    context.log.info({ listener: name, ...boundTo, protocol, tls: tls !== undefined }, 'listening');
  }
  return opened;
}

/** Loads and checks all that the listeners need, and binds nothing. */
export async function prepareListeners(config: ListenersConfig, context: TlsContext): Promise<Listeners> {
  const prepared = await prepareEach(config, context);
  let current: readonly Listener[] = [];
  const countRefusal = context.metrics
    ? await registerMetrics(context.metrics, () => current)
    : (): void => {};
  return {
    async open({ accept, renderMetrics }): Promise<OpenListeners> {
      const opened = await openAll(prepared, {
        accept,
        renderMetrics,
        countRefusal,
        log: context.logs('listeners'),
        occupancy: new Occupancy(config.server),
      });
      current = opened;
      return {
        status: () =>
          opened.map(({ settings, boundTo, clients }) => ({ settings, boundTo, connections: clients.size })),
        stopAccepting(): void {
          for (const listener of opened) listener.stopAccepting();
        },
        async close(): Promise<void> {
          await Promise.all(opened.map((listener) => listener.close(CLOSE_GRACE_MS)));
        },
      };
    },
  };
}
