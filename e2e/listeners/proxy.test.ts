import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';
import { describe, expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, sharedBroker, until } from '../support/index.js';
import { startServer } from '../support/programs.js';
import {
  isServed,
  logIn,
  loginLine,
  openSocket,
  openTls,
  openWebSocket,
  refusals,
  trickle,
} from './clients.js';
import { headerV1, headerV2, LOCAL_HEADER, sslTlv, tlv } from './proxy-headers.js';

const root = new Authority();
const ca = root.cert;
const server = root.issue();
const [tcp, tls, ws, wss, trusting, trustingWs] = await Promise.all([0, 1, 2, 3, 4, 5].map(freePort));
const proxied = { proxy_protocol: true, proxy_from: ['127.0.0.1', '::/0'] };
const broker = sharedBroker(
  {
    listeners: [
      { ...proxied, port: tcp },
      { ...proxied, port: tls, tls: SERVER_TLS },
      { ...proxied, port: ws, protocol: 'websocket' },
      { ...proxied, port: wss, protocol: 'websocket', tls: SERVER_TLS },
      { ...proxied, port: trusting, proxy_identity_as_username: true },
      { ...proxied, port: trustingWs, proxy_identity_as_username: true, protocol: 'websocket' },
      { proxy_protocol: true, path: 'proxied.sock' },
    ],
  },
  { files: { ...serverFiles(server), 'ca.crt': ca, 'haproxy.pem': server.cert + server.key } },
);

type Send = (socket: Socket, bytes: Buffer) => unknown;

/** A stream whose first write goes out with a header before it. */
async function behind(
  header: Buffer,
  to: number | string,
  send: Send = (socket, bytes) => socket.write(bytes),
) {
  const socket = await openSocket(to);
  let isFirst = true;
  const stream = new Duplex({
    allowHalfOpen: false,
    read: () => {},
    write: async (chunk, _encoding, done) => {
      if (isFirst) await send(socket, Buffer.concat([header, chunk]));
      else socket.write(chunk);
      isFirst = false;
      done();
    },
  });
  socket.on('data', (chunk) => stream.push(chunk)).on('close', () => stream.push(null));
  return stream as Socket;
}

/** Runs the handshakes that this listener expects over a stream. */
async function speak(port: number, socket: Socket): Promise<Duplex> {
  const stream = port === tls || port === wss ? await openTls(port, { ca, socket }) : socket;
  return [ws, wss, trustingWs].includes(port)
    ? openWebSocket(port, { createConnection: () => stream })
    : stream;
}

async function seenAs(stream: Duplex | Promise<Duplex>) {
  return loginLine(broker, await logIn(stream));
}

describe.each(Object.entries({ tcp, tls, ws, wss }))('before %s', (_name, port) => {
  test('a header shares a write with what follows it', async () => {
    expect(await seenAs(speak(port, await behind(headerV1('2001:db8::7'), port)))).toMatchObject({
      address: '2001:db8::7',
    });
    expect(await seenAs(speak(port, await behind(headerV2('192.0.2.7'), port)))).toMatchObject({
      address: '192.0.2.7',
    });
  });

  test('a header arrives byte by byte', async () => {
    const slowly: Send = async (socket, bytes) => {
      await trickle(socket, bytes.subarray(0, 40));
      socket.write(bytes.subarray(40));
    };
    const stream = speak(port, await behind(headerV2('192.0.2.8'), port, slowly));
    expect(await seenAs(stream)).toMatchObject({ address: '192.0.2.8' });
  });

  test("LOCAL keeps the socket's address and logs no warning", async () => {
    const from = broker.logs.length;
    expect(await seenAs(speak(port, await behind(LOCAL_HEADER, port)))).toMatchObject({
      address: '127.0.0.1',
    });
    expect(broker.logs.slice(from).filter(({ level }) => level !== 'info')).toEqual([]);
  });
});

test('a Unix socket takes a header too', async () => {
  const stream = behind(headerV2('::ffff:192.0.2.9'), broker.path('proxied.sock'));
  expect(await seenAs(stream)).toMatchObject({ address: '192.0.2.9' });
});

test('a connection with no header, or from outside proxy_from, is closed', async () => {
  expect(await isServed(openSocket(tcp))).toBe(false);
  const stranger = await openSocket(tcp, { localAddress: '127.0.0.2' });
  stranger.write(headerV1('192.0.2.7'));
  expect(await isServed(stranger)).toBe(false);
  expect([await refusals(broker, 'proxy_header'), await refusals(broker, 'proxy_from')]).toEqual([1, 1]);
});

test.each([
  ['TCP', tcp, trusting],
  ['WebSocket', ws, trustingWs],
])(
  'on %s other TLVs are skipped, and a name counts only if opted in and verified',
  async (_name, plain, opted) => {
    const others = [tlv(0x03, Buffer.alloc(4)), tlv(0x04, Buffer.alloc(42)), tlv(0xea, Buffer.alloc(17, 1))];
    const userOf = async (port: number, ...more: Buffer[]) =>
      (await seenAs(speak(port, await behind(headerV2('192.0.2.7', 1, [...others, ...more]), port))))
        .username;
    expect(await userOf(opted)).toBeUndefined();
    expect(await userOf(opted, sslTlv('d1'))).toBe('d1');
    expect(await userOf(opted, sslTlv('d1', { verify: 1 }))).toBeUndefined();
    expect(await userOf(plain, sslTlv('d1'))).toBeUndefined();
  },
);

test('HAProxy passes on the address with v1 and v2, and the name of a certificate that it verified', async () => {
  const [v1, v2, terminating] = await Promise.all([0, 1, 2].map(freePort));
  const route = (from: string, to: string) =>
    `listen l${from.slice(0, 5)}\n bind 127.0.0.1:${from}\n server s 127.0.0.1:${to}\n`;
  broker.writeFiles({
    'haproxy.cfg': [
      'global\n maxconn 50\n nbthread 1\ndefaults\n mode tcp\n timeout connect 20s\n timeout client 20s\n timeout server 20s\n',
      route(`${v1}`, `${ws} send-proxy`),
      route(`${v2}`, `${tls} send-proxy-v2 proxy-v2-options crc32c`),
      route(
        `${terminating} ssl crt haproxy.pem ca-file ca.crt verify optional`,
        `${trusting} send-proxy-v2-ssl-cn`,
      ),
    ].join(''),
  });
  startServer('haproxy', ['-db', '-f', 'haproxy.cfg'], broker.dir);
  const from = (port: number) => until(() => openSocket(port, { localAddress: '127.0.0.9' }));

  expect(await seenAs(speak(ws, await from(v1)))).toMatchObject({ address: '127.0.0.9' });
  expect(await seenAs(speak(tls, await from(v2)))).toMatchObject({ address: '127.0.0.9' });
  const device = openTls(terminating, { ca, ...root.issue('d1'), socket: await from(terminating) });
  expect(await seenAs(device)).toMatchObject({ address: '127.0.0.9', username: 'd1' });
  expect(await seenAs(openTls(terminating, { ca }))).not.toHaveProperty('username');
});
