import { existsSync, readFileSync, statSync } from 'node:fs';
import type { TLSSocket } from 'node:tls';
import { expect, test } from 'vitest';
import { makeCredentials } from '../../broker/src/access/passwords/scram-keys.js';
import { openSocket } from '../listeners/clients.js';
import { headerV2 } from '../listeners/proxy-headers.js';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import {
  connectPacket,
  freePort,
  prepareBroker,
  runMercuriod,
  sharedBroker,
  startBroker,
} from '../support/index.js';
import {
  BAD_LOGIN,
  BAD_METHOD,
  BANNED,
  loginCode,
  NOT_AUTHORIZED,
  openTls,
  passwordFile,
  pbkdf2Hash,
  scram,
} from './support.js';

const MALFORMED = 0x81;
const password = 'pässword';
const keys = await makeCredentials(password);
const entry = (name: string, hash = keys.hash) => `${name}:${hash}\n#scram-sha-256:${name}:${keys.scram}\n`;
const passwd =
  entry('alice') + entry('a,b=c') + entry('stale', pbkdf2Hash('changed')) + passwordFile('keyless');
const alice = { username: 'alice', password };

const authority = new Authority();
const ca = authority.cert;
const auth = { enabled: true, password_file: 'passwd' };
const [tlsPort, strictPort, hastyPort] = [await freePort(), await freePort(), await freePort()];
const listeners = [
  { port: hastyPort, connect_timeout: 2 },
  { port: tlsPort, tls: SERVER_TLS },
  { port: strictPort, tls: SERVER_TLS, auth: { ...auth, scram_require_channel_binding: true } },
];
const files = { passwd, ...serverFiles(authority.issue()) };
const broker = sharedBroker({ auth, listeners }, { files });

const codeOf = async (options: Parameters<typeof scram>[1]) =>
  (await scram(await broker.open(), options)).code;

test('logs in, and authenticates again only as the same user', async () => {
  const client = await broker.open();
  expect((await scram(client, alice)).code).toBe(0);
  expect((await scram(client, { ...alice, again: true })).code).toBe(0);
  await client.ping();
  expect((await scram(client, { username: 'a,b=c', password, again: true })).code).toBe(NOT_AUTHORIZED);
});

test('names are unescaped and pass SASLprep', async () => {
  expect(await codeOf({ username: 'a,b=c', password })).toBe(0);
  expect(await codeOf({ username: 'ali\u00adce', password })).toBe(0);
});

test('a wrong password, an unknown user and one without fresh keys look alike', async () => {
  for (const login of [
    { ...alice, password: 'wrong' },
    ...['nobody', 'keyless', 'stale'].map((username) => ({ username, password })),
  ]) {
    const first = await scram(await broker.open(), login);
    expect(first).toEqual({ code: BAD_LOGIN, rounds: '600000', salt: expect.stringMatching(/^.{22}==$/) });
    expect(await scram(await broker.open(), login)).toEqual(first);
  }
});

test('refuses an unknown method and a malformed message', async () => {
  expect(await codeOf({ ...alice, method: 'SCRAM-SHA-1' })).toBe(BAD_METHOD);
  expect(await codeOf({ ...alice, header: 'x' })).toBe(MALFORMED);
  expect(await codeOf({ ...alice, header: 'n,a=admin,' })).toBe(BAD_LOGIN);
  expect(await loginCode(broker, { properties: { authenticationMethod: 'SCRAM-SHA-256' } })).toBe(MALFORMED);
});

test('-PLUS binds the login to its own TLS 1.3 connection', async () => {
  const plus = { ...alice, method: 'SCRAM-SHA-256-PLUS', header: 'p=tls-exporter,,' };
  const client = await openTls(strictPort, { ca });
  const binding = (client.stream as TLSSocket).exportKeyingMaterial(
    32,
    'EXPORTER-Channel-Binding',
    Buffer.alloc(0),
  );
  expect((await scram(client, { ...plus, binding })).code).toBe(0);
  expect((await scram(await openTls(strictPort, { ca }), { ...plus, binding })).code).toBe(MALFORMED);
  expect((await scram(await openTls(tlsPort, { ca, maxVersion: 'TLSv1.2' }), plus)).code).toBe(BAD_METHOD);
  expect(await codeOf(plus)).toBe(BAD_METHOD);
});

test('scram_require_channel_binding holds only where a client can bind', async () => {
  expect((await scram(await openTls(strictPort, { ca }), alice)).code).toBe(BAD_METHOD);
  expect((await scram(await openTls(strictPort, { ca, maxVersion: 'TLSv1.2' }), alice)).code).toBe(0);
  expect((await scram(await openTls(tlsPort, { ca }), alice)).code).toBe(0);
  expect((await scram(await openTls(tlsPort, { ca }), { ...alice, header: 'y,,' })).code).toBe(BAD_METHOD);
  await (await openTls(strictPort, { ca })).connect(alice);
});

test('a missing name, a wrong proof and a refusal to bind each count as a failed login', async () => {
  const port = await freePort();
  await startBroker(
    {
      server: { login_failure_attempts: 3 },
      auth: { ...auth, scram_require_channel_binding: true },
      listeners: [{ port, tls: SERVER_TLS, proxy_protocol: true, proxy_from: ['127.0.0.1'] }],
    },
    { files },
  );
  const device = async (maxVersion = 'TLSv1.3') => {
    const socket = await openSocket(port);
    socket.write(headerV2('192.0.2.1'));
    return openTls(port, { ca, socket, maxVersion });
  };

  expect((await (await device()).tryConnect()).reasonCode).toBe(NOT_AUTHORIZED);
  expect((await scram(await device('TLSv1.2'), { ...alice, password: 'wrong' })).code).toBe(BAD_LOGIN);
  expect((await scram(await device(), alice)).code).toBe(BAD_METHOD);

  expect((await (await device()).tryConnect(alice)).reasonCode).toBe(BANNED);
});

test('connect_timeout and max_connect_packet_size hold until the exchange is over', async () => {
  const properties = {
    authenticationMethod: 'SCRAM-SHA-256',
    authenticationData: Buffer.from('n,,n=alice,r=x'),
  };
  const challenged = async (port: number) => {
    const client = await broker.open(5, port);
    client.send(connectPacket({ properties }));
    await client.next('auth');
    return client;
  };
  const [silent, wordy] = [await challenged(hastyPort), await challenged(broker.port)];

  const authenticationData = Buffer.alloc(65_535);
  wordy.send({ cmd: 'auth', reasonCode: 0x18, properties: { ...properties, authenticationData } });

  expect(await wordy.waitForClose()).toMatchObject([{ cmd: 'connack', reasonCode: 0x95 }]);
  await silent.expectClose();
});

test('scram_secret_file is created by a start alone, and keeps decoy salts across restarts', async () => {
  const own = await prepareBroker({ auth: { ...auth, scram_secret_file: 'secret' } }, { files: { passwd } });
  const check = () => runMercuriod(['--check', '-c', own.configFile]);
  expect([(await check()).code, existsSync(own.path('secret'))]).toEqual([0, false]);

  await own.start();
  const before = await scram(await own.open(), { username: 'nobody', password });
  await own.restart();
  expect(await scram(await own.open(), { username: 'nobody', password })).toEqual(before);
  expect([readFileSync(own.path('secret')).length, statSync(own.path('secret')).mode & 0o777]).toEqual([
    32, 0o600,
  ]);

  own.writeFiles({ secret: 'short' });
  expect((await check()).stderr).toContain('has 32 bytes, and this has 5');
});
