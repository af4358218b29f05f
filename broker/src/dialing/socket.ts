import { connect, isIP, type Socket } from 'node:net';
import type { ConnectionOptions } from 'node:tls';

const TCP_KEEP_ALIVE_MS = 60_000;

export interface Destination {
  readonly host: string;
  readonly port: number;
  readonly tls: ConnectionOptions | undefined;
}

export function describeAddress({ host, port }: Pick<Destination, 'host' | 'port'>): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Node gives a name with several addresses one error for each, and no message of its own. */
export function describeError(error: unknown): string {
  const errors: Error[] = error instanceof AggregateError ? error.errors : [error];
  return errors.map(({ message }) => message.trim()).join('; ');
}

/** Starts to connect. What is written meanwhile leaves only once the remote's certificate has passed. */
export function openSocket({ host, port, tls }: Destination): Socket {
  const servername = tls?.servername ?? (isIP(host) === 0 ? host : undefined);
  // Loading TLS takes a noticeable part of a short command's time.
  const socket = tls
    ? process.getBuiltinModule('node:tls').connect({ ...tls, host, port, servername })
    : connect({ host, port });
  return socket.setNoDelay(true).setKeepAlive(true, TCP_KEEP_ALIVE_MS);
}
