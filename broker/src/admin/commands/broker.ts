import { z } from 'zod';
import { describeAddress } from '../../dialing/socket.js';
import { parseLevels } from '../../telemetry/log-levels.js';
import { VERSION } from '../../version.js';
import { AdminError } from '../command.js';
import { redacted } from '../redact.js';
import { change, NO_ARGUMENTS, query } from './define.js';
import { PAGE, pageOf, TOTAL, toUnixSeconds, unixSeconds } from './fields.js';

const levelResult = z.object({ level: z.string() });

const listener = z.object({
  name: z.string(),
  address: z.string().optional(),
  path: z.string().optional(),
  protocol: z.enum(['mqtt', 'websocket']),
  tls: z.boolean(),
  mountPoint: z.string().nullable(),
  connections: z.int(),
});

const bridge = z.object({
  name: z.string(),
  connected: z.boolean(),
  remoteAddress: z.string(),
  connectedSince: unixSeconds.optional(),
  disconnectedSince: unixSeconds.optional(),
  queued: z.int(),
  forwardedOut: z.int(),
  forwardedIn: z.int(),
  dropped: z.int(),
  lastError: z.string().optional().describe('Why the latest attempts to connect failed'),
});

function checkLevels(list: string): void {
  try {
    const [unknown] = parseLevels(list).unknown;
    if (unknown !== undefined) throw new Error(`there is no module ${JSON.stringify(unknown)}`);
  } catch (error) {
    throw new AdminError('invalidArgument', `level: ${(error as Error).message}`);
  }
}

export const BROKER_COMMANDS = {
  getBrokerInfo: query({
    summary: 'Gives the version, the role and the statistics.',
    args: NO_ARGUMENTS,
    result: z.object({
      version: z.string(),
      startedAt: unixSeconds,
      uptime: z.int().describe('Seconds'),
      status: z.string().describe('As in /healthz'),
      role: z.enum(['active', 'standby']),
      storage: z.enum(['memory', 'sqlite', 'postgres']),
      database: z.string().describe('As in /healthz'),
      stats: z.record(z.string(), z.number()).describe('By topic below $SYS/broker/'),
    }),
    run({ config, figures, health }) {
      const { status, role, database } = health();
      const stats = figures.all().flatMap((figure) => {
        const { topic } = figure;
        return topic === undefined || topic === 'version' ? [] : [[topic, figure.read()] as const];
      });
      return {
        version: VERSION,
        startedAt: toUnixSeconds(performance.timeOrigin),
        uptime: Math.floor(process.uptime()),
        ...{ status, role, storage: config.storage.backend, database },
        stats: Object.fromEntries(stats),
      };
    },
  }),
  getConfig: query({
    summary: 'Gives the configuration in force, with its secrets redacted.',
    args: NO_ARGUMENTS,
    result: z.record(z.string(), z.unknown()),
    run: ({ config, bridges }) =>
      redacted({ ...config, bridges: bridges.settings }) as Record<string, unknown>,
  }),
  getLogLevel: query({
    summary: 'Gives the log levels in force.',
    args: NO_ARGUMENTS,
    result: levelResult,
    run: ({ logging }) => ({ level: logging.level }),
  }),
  setLogLevel: change({
    summary: 'Sets the log levels until the next start.',
    args: z.strictObject({ level: z.string().max(1024).describe('Such as info,session=debug') }),
    result: levelResult,
    run({ logging, caller }, { level }) {
      checkLevels(level);
      // The new level may hide the line that follows every change.
      logging
        .logs('admin')
        .warn({ by: caller.name, from: logging.level, to: level }, 'changing the log level');
      logging.setLevel(level);
      return { level: logging.level };
    },
  }),
  reload: change({
    summary: 'Reads again all that SIGHUP does.',
    args: NO_ARGUMENTS,
    result: z.object({
      items: z.array(
        z.object({
          item: z.string(),
          path: z.string().optional(),
          ok: z.boolean(),
          error: z.string().optional(),
        }),
      ),
    }),
    run: async ({ reloader }) => ({ items: await reloader.reloadAll() }),
  }),
  listListeners: query({
    summary: 'Lists the MQTT listeners.',
    args: z.strictObject(PAGE),
    result: z.object({ ...TOTAL, listeners: z.array(listener) }),
    run({ serving }, page) {
      const all = serving().listeners.status();
      const listeners = pageOf(all, page).map(({ settings, boundTo, connections }) => ({
        name: settings.name,
        ...('path' in boundTo ? boundTo : { address: describeAddress(boundTo) }),
        protocol: settings.protocol,
        tls: settings.tls !== undefined,
        mountPoint: settings.mount_point || null,
        connections,
      }));
      return { totalCount: all.length, listeners };
    },
  }),
  listBridges: query({
    summary: 'Lists the bridges with their state.',
    args: z.strictObject(PAGE),
    result: z.object({ ...TOTAL, bridges: z.array(bridge) }),
    run({ serving, bridges: running }, page) {
      serving();
      const all = running.list();
      const bridges = pageOf(all, page).map(({ state, remoteAddress, changedAtMs, context }) => {
        const { queue, window } = context.session.mailbox.backlog;
        const { forwardedOut, forwardedIn, dropped } = context.counts;
        return {
          name: state.name,
          connected: state.connected,
          remoteAddress,
          [state.connected ? 'connectedSince' : 'disconnectedSince']: toUnixSeconds(changedAtMs),
          queued: queue.length + window.size,
          ...{ forwardedOut, forwardedIn, dropped, lastError: state.error },
        };
      });
      return { totalCount: all.length, bridges };
    },
  }),
};
