import type { Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { fastify } from 'fastify';
import type { ManagementSettings } from '../../config/sections/management.js';
import { enabledTls } from '../../config/sections/tls.js';
import { ServerTls, type TlsContext } from '../../listeners/tls/server-tls.js';
import type { Admin } from '../admin.js';
import { MAX_REQUEST_BYTES } from '../names.js';
import { addApi } from './api.js';
import { addConsole } from './console.js';
import { sendFailure } from './failures.js';

const MAX_CONNECTIONS = 256;
/** Room for the longest name, percent-encoded. */
const MAX_PARAMETER_LENGTH = 9216;
const REQUEST_TIMEOUT_MS = 60_000;
const HEADERS_TIMEOUT_MS = 10_000;

export interface Management {
  open(): Promise<AddressInfo>;
  close(): Promise<void>;
}

/** Checks each client certificate before HTTP sees the connection, and follows reloads. */
function guard(server: Server, tls: ServerTls): void {
  const holders = new Map<TLSSocket, () => boolean>();
  server.prependListener('secureConnection', (socket: TLSSocket): void => {
    try {
      const { chain } = tls.identify(socket);
      if (chain)
        holders.set(
          socket.once('close', () => holders.delete(socket)),
          () => tls.isRevoked(chain),
        );
    } catch {
      socket.destroy();
    }
  });
  tls.on('reloaded', (): void => {
    server.setSecureContext(tls.options);
    for (const [socket, isRevoked] of holders) if (isRevoked()) socket.destroy();
  });
}

/** Loads what the `[management]` port needs, and binds nothing until `open`. */
export async function prepareManagement(
  { host, port, tls: tlsSection }: ManagementSettings,
  context: TlsContext,
  admin: Admin,
): Promise<Management> {
  const tlsSettings = enabledTls(tlsSection);
  const tls = tlsSettings && (await ServerTls.load(tlsSettings, context));
  const app = fastify({
    https: tls ? { ...tls.options, handshakeTimeout: HEADERS_TIMEOUT_MS } : null,
    forceCloseConnections: true,
    bodyLimit: MAX_REQUEST_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    routerOptions: { maxParamLength: MAX_PARAMETER_LENGTH, ignoreTrailingSlash: true },
    frameworkErrors: sendFailure,
  });
  app.server.maxConnections = MAX_CONNECTIONS;
  app.server.headersTimeout = HEADERS_TIMEOUT_MS;
  if (tls) guard(app.server, tls);
  app.setErrorHandler(sendFailure);
  await addConsole(app);
  await app.register(async (api) => addApi(api, admin), { prefix: '/api' });
  return {
    async open(): Promise<AddressInfo> {
      try {
        await app.listen({ host, port });
      } catch (cause) {
        throw new Error(`cannot open the [management] port: ${(cause as Error).message}`, { cause });
      }
      return app.server.address() as AddressInfo;
    },
    close: (): Promise<void> => app.close(),
  };
}
