import { readdirSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, prepareBroker, runMercuriod, startBroker, until } from '../support/index.js';
import {
  closing,
  isServed,
  logIn,
  openConnections,
  openSocket,
  openTls,
  openWebSocket,
  refusals,
} from './clients.js';
import { headerV2 } from './proxy-headers.js';

const root = new Authority();
const ca = root.cert;
const files = serverFiles(root.issue());
const proxied = { proxy_protocol: true, proxy_from: ['127.0.0.1'] };

test('max_connections holds on a listener and over all of them, and a slot comes back', async () => {
  const port = await freePort();
  const broker = await startBroker({
    server: { max_connections: 2 },
    listeners: [{ port, max_connections: 1 }],
  });
  const first = await logIn(openSocket(port));
  expect(await isServed(openSocket(port))).toBe(false);
  expect(await isServed(openSocket(broker.port))).toBe(true);
  expect(await isServed(openSocket(broker.port))).toBe(false);
  expect([
    await refusals(broker, 'listener_max_connections'),
    await refusals(broker, 'max_connections'),
  ]).toEqual([1, 1]);
  await first.disconnect();
  await until(async () => (await openConnections(broker)) === 1);
  expect(await isServed(openSocket(port))).toBe(true);
});

test('max_connections_per_ip counts from before the handshake, by the true address', async () => {
  const [tls, proxy] = [await freePort(), await freePort()];
  const broker = await startBroker(
    {
      server: { max_connections_per_ip: 1 },
      listeners: [
        { port: tls, tls: SERVER_TLS },
        { port: proxy, ...proxied },
      ],
    },
    { files },
  );
  const servesProxied = async (address: string) => {
    const socket = await openSocket(proxy);
    socket.write(headerV2(address));
    return isServed(socket);
  };
  const silent = await openSocket(tls);
  await until(async () => (await openConnections(broker)) === 1);
  expect(await isServed(openSocket(broker.port))).toBe(false);
  expect(await isServed(openSocket(broker.port, { localAddress: '127.0.0.2' }))).toBe(true);
  const served: boolean[] = [];
  for (const address of ['2001:db8::1', '2001:db8::2', '2001:db8:0:1::1', '::ffff:127.0.0.2']) {
    served.push(await servesProxied(address));
  }
  expect(served).toEqual([true, false, true, false]);
  silent.destroy();
  await until(() => isServed(openSocket(broker.port)));
});

test('max_connection_rate admits a burst, then as time passes', async () => {
  const [slow, quick] = [await freePort(), await freePort()];
  const broker = await startBroker({
    listeners: [
      { port: slow, max_connection_rate: 0.001, connection_rate_burst: 3 },
      { port: quick, max_connection_rate: 20, connection_rate_burst: 1 },
    ],
  });
  const served = await Promise.all([1, 2, 3, 4, 5].map(() => isServed(openSocket(slow))));
  expect(served.filter(Boolean)).toHaveLength(3);
  expect(await refusals(broker, 'max_connection_rate')).toBe(2);
  for (let admitted = 0; admitted < 3; admitted++) await until(() => isServed(openSocket(quick)));
});

test('connect_timeout ends a connection stalled at any step, and spares one that logged in', async () => {
  const port = await freePort();
  const broker = await startBroker(
    {
      server: { connect_timeout: 600 },
      listeners: [{ port, ...proxied, tls: SERVER_TLS, protocol: 'websocket', connect_timeout: 2 }],
    },
    { files },
  );
  const afterHeader = async (bytes = headerV2('192.0.2.1')) => {
    const socket = await openSocket(port);
    socket.write(bytes);
    return socket;
  };
  const afterTls = async () => openTls(port, { ca, socket: await afterHeader() });
  const afterUpgrade = async () => {
    const socket = await afterTls();
    return openWebSocket(port, { createConnection: () => socket });
  };
  const client = await logIn(afterUpgrade());
  const stalled = [
    openSocket(port),
    afterHeader(Buffer.from('PROX')),
    afterHeader(),
    afterTls(),
    afterUpgrade(),
  ];
  await Promise.all(stalled.map(async (stream) => closing(await stream)));
  expect(await refusals(broker, 'connect_timeout')).toBe(3);
  await client.expectNothing();
});

test('probes that send nothing leave no log line and hold no slot', async () => {
  const ports = await Promise.all([0, 1, 2, 3].map(freePort));
  const kinds = [
    { tls: SERVER_TLS },
    { protocol: 'websocket' },
    { tls: SERVER_TLS, protocol: 'websocket' },
    proxied,
  ];
  const broker = await startBroker(
    { listeners: kinds.map((kind, index) => ({ ...kind, port: ports[index] })) },
    { files },
  );
  const from = broker.logs.length;
  await Promise.all(
    [broker.port, ...ports].map(async (port) => {
      for (let probes = 0; probes < 100; probes++) {
        (await openSocket(port)).resetAndDestroy();
        await closing((await openSocket(port)).end());
      }
    }),
  );
  await until(async () => (await openConnections(broker)) === 0);
  expect(broker.logs.slice(from)).toEqual([]);
});

test("a listener's own options hold for its clients alone", async () => {
  const [port, named] = [await freePort(), await freePort()];
  const own = {
    mount_point: 'a/',
    max_packet_size: 500,
    max_connect_packet_size: 100,
    max_keepalive: 7,
    max_inflight: 1,
  };
  const tls = { ...SERVER_TLS, ca_path: 'ca.crt', require_certificate: false, identity_as_username: true };
  const broker = await startBroker(
    {
      listeners: [
        { port, ...own },
        { port: named, tls, use_username_as_clientid: true },
      ],
    },
    { files: { ...files, 'ca.crt': ca } },
  );
  const [mounted, main] = [await broker.connect({ port }), await broker.connect()];
  expect(mounted.connack.properties).toMatchObject({ maximumPacketSize: 500, serverKeepAlive: 7 });
  expect(main.connack.properties).toMatchObject({ maximumPacketSize: 1_048_576 });
  expect(await broker.tryConnect({ port, clientId: 'x'.repeat(100) })).toMatchObject({ reasonCode: 0x95 });
  await mounted.subscribe('#', { qos: 1 });
  for (const topic of ['outside', 'a/1', 'a/2']) await main.publish(topic, '', { qos: 1 });
  expect(await mounted.drain()).toMatchObject([{ topic: '1' }]);

  const device = { ca, ...root.issue('d1') };
  const first = await logIn(openTls(named, device), { clientId: 'one' });
  await logIn(openTls(named, device), { clientId: 'two' });
  await first.expectClose(0x8e);
  expect(await isServed(openTls(named, { ca }))).toBe(false);
});

const onLinux = process.platform === 'linux';

// Only Linux answers on all of 127.0.0.0/8.
test.runIf(onLinux)('a listener answers at its host alone, 127.0.0.1 by default', async () => {
  const [websocket_port, moved, unmoved] = [await freePort(), await freePort(), await freePort()];
  const broker = await startBroker({
    server: { host: '127.0.0.2', websocket_port },
    listeners: [{ port: moved, host: '127.0.0.3' }, { port: unmoved }],
  });
  const hostsOf = async (port: number) => {
    const hosts = ['127.0.0.1', '127.0.0.2', '127.0.0.3'];
    const attempts = await Promise.allSettled(hosts.map((host) => openSocket(port, { host })));
    return hosts.filter((_, index) => attempts[index]?.status === 'fulfilled');
  };

  expect(await Promise.all([broker.port, websocket_port, moved, unmoved].map(hostsOf))).toEqual([
    ['127.0.0.2'],
    ['127.0.0.2'],
    ['127.0.0.3'],
    ['127.0.0.1'],
  ]);
});

const otherInterface = onLinux && readdirSync('/sys/class/net').find((name) => /^(en|eth|wl)/.test(name));

test.runIf(otherInterface)(
  'bind_interface refuses connections that arrive on another interface',
  async () => {
    const [websocket_port, port] = [await freePort(), await freePort()];
    const broker = await startBroker({
      server: { bind_interface: otherInterface, websocket_port },
      listeners: [{ port, bind_interface: 'lo' }],
    });
    for (const closed of [broker.port, websocket_port])
      await expect(openSocket(closed)).rejects.toThrow('ECONNREFUSED');
    expect(await isServed(openSocket(port))).toBe(true);
    await broker.restart();
    expect(await isServed(openSocket(port))).toBe(true);
  },
);

const hasIpv6 = networkInterfaces().lo?.some(({ family }) => family === 'IPv6');

test.runIf(hasIpv6)('"0.0.0.0" is all of IPv4, and "::" all of IPv6 and IPv4', async () => {
  const [ipv4, both] = [await freePort(), await freePort()];
  await startBroker({
    listeners: [
      { port: ipv4, host: '0.0.0.0', bind_interface: 'lo' },
      { port: both, host: '::', bind_interface: 'lo' },
    ],
  });
  const servedAt = (port: number) =>
    Promise.all(['127.0.0.2', '::1'].map((host) => isServed(openSocket(port, { host }))));

  expect([await servedAt(ipv4), await servedAt(both)]).toEqual([
    [true, false],
    [true, true],
  ]);
});

test.runIf(onLinux)('an unknown interface stops the start', async () => {
  const broker = await prepareBroker({ server: { bind_interface: 'absent0' } });
  const result = await runMercuriod(['-c', broker.configFile]);
  expect(result).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('bind_interface absent0: ENODEV'),
  });
});
