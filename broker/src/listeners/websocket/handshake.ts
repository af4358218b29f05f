import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { type ServerOptions, WebSocketServer } from 'ws';
import type { ResolvedListener } from '../../config/sections/listeners.js';
import type { Client, Refusal } from '../client.js';
import type { Gate, Handshake } from '../handshake.js';
import { httpRoutes, type RenderMetrics } from './http-routes.js';
import { MqttWebSocket, WebSocketTransport } from './transport.js';

const SUBPROTOCOLS = ['mqtt', 'mqttv3.1'];
const CLOSE_TIMEOUT_MS = 2000;
/** A message may carry many packets, so it has room for a batch of others beside the largest. */
const BATCH_BYTES = 1024 * 1024;
/** Each piece of a message costs more than its bytes, so the largest message may not come in tiny pieces. */
const MIN_AVERAGE_PIECE_BYTES = 256;

/** As a browser writes it: lower case, with no default port and no final slash. */
function normalOrigin(origin: string): string {
  if (!URL.canParse(origin)) return origin;
  const { protocol, host } = new URL(origin);
  return `${protocol}//${host.toLowerCase()}`;
}

function upgraderFor(settings: ResolvedListener): WebSocketServer {
  const maxPayload = settings.max_packet_size + BATCH_BYTES;
  const maxPieces = Math.ceil(maxPayload / MIN_AVERAGE_PIECE_BYTES);
  return new WebSocketServer({
    noServer: true,
    clientTracking: false,
    WebSocket: MqttWebSocket,
    closeTimeout: CLOSE_TIMEOUT_MS,
    maxPayload,
    maxFragments: maxPieces,
    maxBufferedChunks: maxPieces,
    handleProtocols: (offered: Set<string>) => SUBPROTOCOLS.find((name) => offered.has(name)) ?? false,
  } as ServerOptions);
}

/** Speaks HTTP on a listener's streams: upgrades go on to MQTT, and other requests get one answer. */
export async function webSocketHandshake(listener: Gate, renderMetrics: RenderMetrics): Promise<Handshake> {
  const { settings } = listener;
  const clients = new WeakMap<Socket, Client>();
  const origins = settings.allowed_origins?.map(normalOrigin);
  const route = await httpRoutes(settings, renderMetrics);
  const upgrader = upgraderFor(settings);

  const refuse = (stream: Socket, status: number, cause: Refusal, detail: string): void => {
    listener.report(clients.get(stream) as Client, cause, detail);
    stream.write(
      `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`,
    );
    stream.destroySoon();
  };

  const server = createServer((request: IncomingMessage, response: ServerResponse): void => {
    const client = clients.get(request.socket);
    // A connection gets one answer, so requests pipelined behind it would only pile up.
    if (client === undefined) {
      request.socket.destroy();
      return;
    }
    clients.delete(request.socket);
    // A download may take its time, but not stand still.
    client.stopHandshakeTimer();
    request.socket.setTimeout(settings.connect_timeout * 1000);
    route(request, response.setHeader('connection', 'close'));
  });

  server.on('clientError', (error: NodeJS.ErrnoException, stream: Socket): void => {
    if (!error.code?.startsWith('HPE_') || !clients.has(stream) || !stream.writable) stream.destroy();
    else refuse(stream, 400, 'websocket_handshake', `the client does not speak HTTP: ${error.message}`);
  });

  upgrader.on('wsClientError', (error: Error, stream: Socket) =>
    refuse(stream, 400, 'websocket_handshake', error.message),
  );

  server.on('upgrade', (request: IncomingMessage, stream: Socket, head: Buffer): void => {
    const client = clients.get(stream);
    if (client === undefined) {
      stream.destroy();
      return;
    }
    const origin = request.headers.origin ?? request.headers['sec-websocket-origin']?.toString();
    if (origins && origin !== undefined && !origins.includes(normalOrigin(origin))) {
      refuse(stream, 403, 'allowed_origins', origin);
      return;
    }
    upgrader.handleUpgrade(request, stream, head, (webSocket): void => {
      clients.delete(stream);
      const limits = {
        maxBytesBeforeLogin: 2 * settings.max_connect_packet_size,
        warn: (message: string): void => listener.warn(client, message),
      };
      new WebSocketTransport(webSocket, stream, limits, (transport) => listener.startMqtt(client, transport));
    });
  });

  return (client: Client, stream: Socket): void => {
    clients.set(stream, client);
    server.emit('connection', stream);
    stream.resume();
  };
}
