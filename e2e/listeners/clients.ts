import { once } from 'node:events';
import { connect, type NetConnectOpts, type Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from 'node:tls';
import { type ClientOptions, WebSocket } from 'ws';
import {
  type ConnectOptions,
  connectPacket,
  currentTest,
  RawClient,
  type TestBroker,
} from '../support/index.js';

export async function openSocket(
  target: number | string,
  options: Partial<NetConnectOpts> = {},
): Promise<Socket> {
  const where = typeof target === 'number' ? { host: '127.0.0.1', port: target } : { path: target };
  const socket = connect({ ...where, noDelay: true, ...options } as NetConnectOpts).on('error', () => {});
  currentTest.onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}

export async function openTls(port: number, options: ConnectionOptions): Promise<TLSSocket> {
  const socket = connectTls({ host: '127.0.0.1', port, ...options }).on('error', () => {});
  currentTest.onTestFinished(() => void socket.destroy());
  await once(socket, 'secureConnect');
  return socket;
}

export type WebSocketStream = Duplex & { webSocket: WebSocket };

/** A WebSocket as a byte stream, with one binary message for each write. */
export async function openWebSocket(url: string | number, options: ClientOptions = {}, protocols = ['mqtt']) {
  const webSocket = new WebSocket(
    typeof url === 'number' ? `ws://127.0.0.1:${url}/mqtt` : url,
    protocols,
    options,
  );
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => webSocket.resume(),
    write: (chunk, _encoding, done) => webSocket.send(chunk, () => done()),
    destroy: (error, done) => {
      webSocket.terminate();
      done(error);
    },
  });
  webSocket.on('message', (message) => stream.push(message) || webSocket.pause());
  webSocket.on('close', () => stream.push(null)).on('error', () => {});
  currentTest.onTestFinished(() => void stream.destroy());
  await once(webSocket, 'open');
  return Object.assign(stream, { webSocket }) as WebSocketStream;
}

export async function logIn(
  stream: Duplex | Promise<Duplex>,
  options: ConnectOptions = {},
): Promise<RawClient> {
  return new RawClient(await stream, options.version).connect(options);
}

/** Whether a CONNECT is accepted, as against the handshake failing or the connection closing first. */
export async function isServed(stream: Duplex | Promise<Duplex>): Promise<boolean> {
  const opened = await Promise.resolve(stream).catch(() => undefined);
  if (opened === undefined || opened.destroyed) return false;
  const client = new RawClient(opened);
  client.send(connectPacket());
  try {
    return (await client.next('connack')).reasonCode === 0;
  } catch (error) {
    if (client.closed) return false;
    throw error;
  }
}

export async function closing(stream: Duplex): Promise<void> {
  if (!stream.closed) await new Promise((resolve) => stream.resume().once('close', resolve));
}

/** What the broker logged about a client when it connected. */
export function loginLine(broker: TestBroker, client: RawClient) {
  return broker.waitForLog((line) => Object.values(line).includes(client.clientId));
}

export function refusals(broker: TestBroker, cause: string): Promise<number> {
  return broker.metric('listener_refusals_total', { cause });
}

export function openConnections(broker: TestBroker): Promise<number> {
  return broker.metric('listener_connections');
}

/** A client's frame, masked with zeros so that the payload stays readable. */
export function frame(opcode: number, payload: Buffer = Buffer.alloc(0), announced = payload.length): Buffer {
  const length = Buffer.alloc(announced < 126 ? 1 : 9, 0);
  length[0] = 0x80 | (announced < 126 ? announced : 127);
  if (announced >= 126) length.writeUInt32BE(announced, 5);
  return Buffer.concat([Buffer.of(0x80 | opcode), length, Buffer.alloc(4), payload]);
}

/** A WebSocket whose TCP socket the test may also write to. */
export async function openFramed(port: number, protocols?: string[]) {
  const socket = await openSocket(port);
  return { socket, stream: await openWebSocket(port, { createConnection: () => socket }, protocols) };
}

/** Sends each byte in a segment of its own. */
export async function trickle(socket: Socket, bytes: Buffer): Promise<void> {
  for (const byte of bytes) {
    socket.write(Buffer.of(byte));
    await new Promise((resolve) => setTimeout(resolve, 0));
  }
}
