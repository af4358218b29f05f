import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { connectMqttJs, connectPacket, freePort, RawClient, sharedBroker, until } from '../support/index.js';
import {
  closing,
  frame,
  isServed,
  logIn,
  openFramed,
  openSocket,
  openWebSocket,
  trickle,
} from './clients.js';

const [TEXT, BINARY, PING] = [1, 2, 9];
const MIB = 1024 * 1024;
const [port, web, small, impatient] = await Promise.all([0, 1, 2, 3].map(freePort));
const broker = sharedBroker(
  {
    server: { websocket_port: port, http_dir: 'www', max_memory_bytes: 32 * MIB },
    listeners: [
      {
        port: web,
        protocol: 'websocket',
        health: true,
        metrics: true,
        allowed_origins: ['https://App.example.com:443/'],
      },
      { port: small, protocol: 'websocket', max_connect_packet_size: 200, max_packet_size: 1000 },
      { port: impatient, protocol: 'websocket', http_dir: 'www', connect_timeout: 1 },
    ],
  },
  {
    files: {
      'www/index.html': '<p>home',
      'www/café/index.html': '<p>inner',
      'www/.env': 'secret',
      'www/large': Buffer.alloc(16 * MIB),
    },
  },
);

async function request(to: number, path: string, method = 'GET'): Promise<string> {
  const socket = await openSocket(to);
  socket.write(`${method} ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
  return text(socket);
}

test.each([3, 4, 5] as const)(
  'MQTT.js at level %i exchanges messages with a TCP client',
  async (protocolVersion) => {
    const { client, payloads } = await connectMqttJs(`ws://127.0.0.1:${port}/any/path`, { protocolVersion });
    const tcp = await broker.connect();
    const large = 'x'.repeat(500_000);
    await tcp.subscribe('up');
    await client.subscribeAsync('down', { qos: 2 });
    await client.publishAsync('up', large, { qos: 1 });
    for (const payload of [large, 'small']) await tcp.publish('down', payload, { qos: 2 });
    expect(await tcp.receivePayloads(1)).toEqual([large]);
    expect(await payloads(2)).toEqual([large, 'small']);
  },
);

describe('framing', () => {
  test.each(['mqtt', 'mqttv3.1'])(
    '%s: CONNECT a byte a frame, among empty frames and pings',
    async (name) => {
      const { socket, stream } = await openFramed(port, ['other', name]);
      const client = new RawClient(stream);
      const frames = [...client.encode(connectPacket())].flatMap((byte) => [
        frame(BINARY, Buffer.of(byte)),
        frame(BINARY),
        frame(PING),
      ]);
      await trickle(socket, Buffer.concat(frames.slice(0, 6)));
      socket.write(Buffer.concat(frames.slice(6)));
      expect(await client.next()).toMatchObject({ cmd: 'connack', reasonCode: 0 });
      expect(stream.webSocket.protocol).toBe(name);
    },
  );

  test('three packets in one frame', async () => {
    const client = new RawClient(await openWebSocket(port));
    const subscriptions = [{ topic: 'three', qos: 0 as const }];
    client.send(
      connectPacket(),
      { cmd: 'subscribe', messageId: 1, subscriptions },
      client.publishPacket('three'),
    );
    for (const cmd of ['connack', 'suback', 'publish'] as const) expect((await client.next()).cmd).toBe(cmd);
  });

  test('[MQTT-6.0.0-1] a text frame closes the connection', async () => {
    const { socket, stream } = await openFramed(port);
    const client = await logIn(stream);
    socket.write(frame(TEXT, client.encode({ cmd: 'pingreq' }).fill(0x41)));
    await client.expectClose(0x82);
  });

  test('a bare MQTT client is refused, and the log says why', async () => {
    const socket = await openSocket(port);
    socket.write(Buffer.of(0x10, 0x0c, 0, 4));
    expect(await text(socket)).toMatch(/^HTTP\/1.1 400/);
    await broker.waitForLog(/does not speak HTTP/);
  });
});

describe('limits', () => {
  test('twice max_connect_packet_size may be sent before login, and any amount after', async () => {
    const emptyFrames = (bytes: number) => Buffer.concat(Array(Math.floor(bytes / 6)).fill(frame(BINARY)));
    const polite = await openFramed(small);
    polite.socket.write(emptyFrames(360));
    const client = await logIn(polite.stream);
    polite.socket.write(emptyFrames(6000));
    await client.expectNothing();

    const greedy = await openFramed(small);
    greedy.socket.write(emptyFrames(402));
    await closing(greedy.socket);
    await broker.waitForLog(/over twice max_connect_packet_size/);
  });

  test('an oversized message is refused from its header', async () => {
    const { socket, stream } = await openFramed(small);
    const client = await logIn(stream);
    socket.write(frame(BINARY, undefined, 2 * MIB));
    await client.expectClose(0x95);
  });

  test('unfinished messages share a quarter of max_memory_bytes, and the longest stalled gives way', async () => {
    const hoard = async (bytes: number) => {
      const { socket, stream } = await openFramed(port);
      const client = await logIn(stream);
      socket.write(frame(BINARY, Buffer.alloc(bytes), 2 * MIB));
      return client;
    };
    const modest = await hoard(1000);
    const hoarders = await Promise.all([1, 2, 3, 4, 5].map(() => hoard(1.75 * MIB)));
    await (await until(() => hoarders.find(({ closed }) => closed))).expectClose(0x89);
    const busy = await logIn(openWebSocket(port));
    for (let sent = 0; sent < 40; sent++) await busy.publish('whole', Buffer.alloc(MIB / 4));
    expect([modest, ...hoarders].filter(({ closed }) => closed)).toHaveLength(1);
    expect(modest.closed).toBe(false);
  });
});

test('allowed_origins refuses other pages, and lets in clients that are no browser', async () => {
  expect(await isServed(openWebSocket(web, { origin: 'https://app.example.com' }))).toBe(true);
  expect(await isServed(openWebSocket(web))).toBe(true);
  for (const origin of ['https://app.example.com.evil.test', 'http://app.example.com', 'null']) {
    await expect(openWebSocket(web, { origin })).rejects.toThrow('403');
    expect(await isServed(openWebSocket(port, { origin }))).toBe(true);
  }
});

describe('plain HTTP', () => {
  test('/healthz and /metrics answer only where they are turned on', async () => {
    expect(await request(web, '/healthz?probe')).toMatch(/^HTTP\/1.1 200.*\bok\b/s);
    expect(await request(web, '/metrics')).toMatch(/version=0\.0\.4.*mercurio_clients_connected/s);
    for (const path of ['/healthz', '/metrics']) expect(await request(small, path)).toMatch(/^HTTP\/1.1 404/);
    expect(await request(web, '/healthz', 'POST')).toMatch(/^HTTP\/1.1 405/);
  });

  test('http_dir serves its files and nothing else', async () => {
    expect(await request(port, '/')).toMatch(/text\/html.*<p>home$/s);
    expect(await (await fetch(`http://127.0.0.1:${port}/café`)).text()).toBe('<p>inner');
    for (const path of [
      '/../config.toml',
      '/%2e%2e/config.toml',
      '/..%2fconfig.toml',
      '/.env',
      '/%00',
      '/%',
    ]) {
      const response = await request(port, path);
      expect(response).toMatch(/^HTTP\/1.1 40[034]/);
      expect(response).not.toContain(broker.dir);
    }
  });

  test('a download that stands still is cut', async () => {
    const socket = await openSocket(impatient);
    socket.write('GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await once(socket, 'readable');
    await until(
      async () => (await broker.metric('listener_connections', { listener: `tcp:${impatient}` })) === 0,
    );
  });

  test('requests cannot pile up behind a download', async () => {
    const socket = await openSocket(port);
    socket.write('GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await once(socket, 'readable');
    socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await closing(socket);
    expect(socket.bytesRead).toBeLessThan(16 * MIB);
  });

  test('downloads beyond 32 at once get 503, until some end', async () => {
    const stalled = await Promise.all(Array.from({ length: 32 }, () => openSocket(port)));
    for (const socket of stalled) socket.write('GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n');
    await Promise.all(stalled.map((socket) => once(socket, 'readable')));
    expect(await request(port, '/')).toMatch(/^HTTP\/1.1 503/);
    expect(await isServed(openWebSocket(port))).toBe(true);
    for (const socket of stalled) socket.destroy();
    await until(async () => (await request(port, '/')).startsWith('HTTP/1.1 200'));
  });
});
