import type { Socket } from 'node:net';
import { createServer, type TLSSocket } from 'node:tls';
import { Reason } from '../../mqtt/reason.js';
import type { Client } from '../client.js';
import type { Gate, Handshake } from '../handshake.js';
import type { ServerTls } from './server-tls.js';

type OpenSslError = NodeJS.ErrnoException & { reason?: string };

/** The listener's own timer covers the handshake, so Node's must never fire first. */
const NEVER_MS = 2 ** 31 - 1;

function explain(error: OpenSslError, tls: ServerTls): string {
  switch (error.code) {
    case 'ERR_SSL_NO_SHARED_CIPHER':
      return `the client offers no cipher suite that fits the certificate's ${tls.keyTypes} key`;
    case 'ERR_SSL_UNSUPPORTED_PROTOCOL':
      return 'the client speaks a TLS version below min_version';
    case 'ERR_SSL_WRONG_VERSION_NUMBER':
    case 'ERR_SSL_HTTP_REQUEST':
      return 'the client does not speak TLS';
    default:
      return error.reason ?? error.message;
  }
}

function channelBindingOf(stream: TLSSocket): Client['channelBinding'] {
  if (stream.getProtocol() !== 'TLSv1.3') return undefined;
  return () => stream.exportKeyingMaterial(32, 'EXPORTER-Channel-Binding', Buffer.alloc(0));
}

/** Runs TLS over a listener's sockets, and drops the clients that a reload revokes. */
export function tlsHandshake(tls: ServerTls, listener: Gate, next: Handshake): Handshake {
  // It never listens, but only sockets that pass through a server get their certificate verified.
  const server = createServer({ ...tls.options, handshakeTimeout: NEVER_MS });
  // Node has no public way from a TLS stream to the socket beneath it.
  const clientOf = (stream: TLSSocket): Client | undefined =>
    listener.clients.get((stream as TLSSocket & { _parent: Socket })._parent);

  server.on('secureConnection', (stream: TLSSocket): void => {
    const client = clientOf(stream);
    if (client === undefined) {
      stream.destroy();
      return;
    }
    try {
      const { username, chain } = tls.identify(stream);
      client.provenUsername = username ?? client.provenUsername;
      client.chain = chain;
    } catch (error) {
      listener.report(client, 'client_certificate', (error as Error).message);
      stream.destroy();
      return;
    }
    client.channelBinding = channelBindingOf(stream);
    next(
      client,
      stream.on('error', () => stream.destroy()),
    );
  });

  server.on('tlsClientError', (error: OpenSslError, stream: TLSSocket): void => {
    const client = clientOf(stream);
    const { authorizationError } = stream;
    stream.destroy();
    if (client === undefined) return;
    if (authorizationError) listener.report(client, 'client_certificate', String(authorizationError));
    // Anything else is a peer that went away, as port probes do.
    else if (error.code?.startsWith('ERR_SSL')) listener.report(client, 'tls_handshake', explain(error, tls));
  });

  const applyReload = (): void => {
    server.setSecureContext(tls.options);
    for (const { chain, events, socket } of listener.clients.values()) {
      if (chain === undefined || !tls.isRevoked(chain)) continue;
      if (events) events.disconnect(Reason.notAuthorized, 'its certificate was revoked');
      else socket.destroy();
    }
  };
  tls.on('reloaded', applyReload);
  listener.closed.addEventListener('abort', () => tls.off('reloaded', applyReload));

  return (_client: Client, socket: Socket): void => void server.emit('connection', socket);
}
