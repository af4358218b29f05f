import type { AddressInfo } from 'node:net';
import { fastify } from 'fastify';
import { prometheusContentType } from 'prom-client';
import type { BridgeState } from '../bridges/bridge.js';
import type { LabelState } from '../kubernetes/role-labeller.js';
import type { ReloadFailure } from '../reload/reloader.js';
import type { Standing } from '../storage/status.js';

export interface Health extends Standing {
  readonly status: 'starting' | 'restoring' | 'ok' | 'stopping';
  /** Of the configuration and the reloadable files in force. */
  readonly digest: string;
  readonly version: string;
  readonly database_error: string | undefined;
  /** The SHA-256 of each reloadable file in force, by its path. */
  readonly files: Readonly<Record<string, string>>;
  readonly failures: readonly ReloadFailure[];
  readonly bridges: readonly BridgeState[];
  /** Only with `[kubernetes]`. */
  readonly label: LabelState | undefined;
}

export interface Monitored {
  health(): Health;
  renderMetrics(): Promise<string>;
}

export interface Monitoring {
  readonly address: AddressInfo;
  close(): Promise<void>;
}

const MAX_CONNECTIONS = 256;
const IDLE_TIMEOUT_MS = 10_000;

function noSchemas(): never {
  throw new Error('monitoring routes have no schemas');
}

/** Opens the `[monitoring]` port. */
export async function openMonitoring(
  { host, port }: { host: string; port: number },
  broker: Monitored,
): Promise<Monitoring> {
  const app = fastify({
    forceCloseConnections: true,
    connectionTimeout: IDLE_TIMEOUT_MS,
    requestTimeout: IDLE_TIMEOUT_MS,
    bodyLimit: 1024,
    // Without these, fastify loads two schema compilers that no route here uses.
    schemaController: { compilersFactory: { buildValidator: noSchemas, buildSerializer: noSchemas } },
  });
  app.server.maxConnections = MAX_CONNECTIONS;
  app.get<{ Querystring: { ready?: string } }>('/healthz', (request, reply) => {
    const health = broker.health();
    const isUnready = request.query.ready !== undefined && health.status !== 'ok';
    return reply.code(isUnready ? 503 : 200).send(health);
  });
  app.get('/metrics', async (_request, reply) =>
    reply.type(prometheusContentType).send(await broker.renderMetrics()),
  );
  try {
    await app.listen({ host, port });
  } catch (cause) {
    throw new Error(`cannot open the [monitoring] port: ${(cause as Error).message}`, { cause });
  }
  return { address: app.server.address() as AddressInfo, close: (): Promise<void> => app.close() };
}
