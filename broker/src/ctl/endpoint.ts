import { existsSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { ConnectionOptions as TlsOptions } from 'node:tls';
import { DEFAULT_ADMIN_SOCKET } from '../admin/names.js';
import { describeAddress, openSocket } from '../dialing/socket.js';
import { MAX_PACKET_BYTES } from '../mqtt/publish-encoder.js';
import { Exit, Failure, reading } from './failure.js';
import type { ConnectionOptions } from './options.js';

/** The options that leave the admin socket as the default. */
const NEUTRAL_OPTIONS = ['clientId', 'timeout'];

/** A connection that is being made. */
export interface Endpoint {
  readonly name: string;
  readonly socket: Socket;
  /** What carries MQTT: the socket, or a WebSocket over it. */
  readonly stream: Duplex;
}

function usesTls({ tls, cafile, insecure, cert }: ConnectionOptions): boolean {
  return Boolean(tls || cafile || insecure || cert);
}

function usesWebSocket({ ws, wsPath }: ConnectionOptions): boolean {
  return Boolean(ws || wsPath);
}

export function checkCombination(options: ConnectionOptions): void {
  const { unix, host, port, cert, key, authMethod, username } = options;
  const refuseIf = (isWrong: unknown, problem: string): void => {
    if (isWrong) throw new Failure(Exit.usage, problem);
  };
  refuseIf(!cert !== !key, '--cert and --key need each other');
  refuseIf(
    unix && (host || port || usesTls(options) || usesWebSocket(options)),
    '--unix cannot be combined with a host, a port, TLS or WebSocket',
  );
  refuseIf(authMethod && !username, '--auth-method needs --username');
  refuseIf(authMethod?.endsWith('PLUS') && !usesTls(options), '--auth-method scram-sha-256-plus needs TLS');
}

async function loadTls({ cafile, cert, key, insecure }: ConnectionOptions): Promise<TlsOptions> {
  const { loadClientTls } = await import('../dialing/tls.js');
  const files = await reading(() => loadClientTls({ ca_path: cafile, cert_path: cert, key_path: key }));
  return { ...files, rejectUnauthorized: !insecure };
}

export async function openEndpoint(options: ConnectionOptions): Promise<Endpoint> {
  const { host = 'localhost', port = 1883, wsPath = '/mqtt' } = options;
  const isDefault = Object.keys(options).every((name) => NEUTRAL_OPTIONS.includes(name));
  const path = isDefault && existsSync(DEFAULT_ADMIN_SOCKET) ? DEFAULT_ADMIN_SOCKET : options.unix;
  if (path !== undefined) {
    const socket = connect({ path });
    return { name: path, socket, stream: socket };
  }
  const tls = usesTls(options) ? await loadTls(options) : undefined;
  const ws = usesWebSocket(options) ? await import('ws') : undefined;
  const name = describeAddress({ host, port });
  const url = ws && (await reading(() => new URL(`ws://${name}/${wsPath.replace(/^\//, '')}`)));
  const socket = openSocket({ host, port, tls });
  if (ws === undefined || url === undefined) return { name, socket, stream: socket };
  const webSocket = new ws.WebSocket(url, 'mqtt', {
    createConnection: (): Socket => socket,
    perMessageDeflate: false,
    maxPayload: MAX_PACKET_BYTES,
  });
  return { name, socket, stream: ws.createWebSocketStream(webSocket) };
}
