import { createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import {
  Authority,
  type Credentials,
  DAY_MS,
  newKey,
  openssl,
  SERVER_TLS,
  serverFiles,
} from '../support/certificates.js';
import {
  connectMqttJs,
  freePort,
  prepareBroker,
  run,
  runMercuriod,
  sharedBroker,
  startBroker,
} from '../support/index.js';
import { isServed, logIn, loginLine, openSocket, openTls, openWebSocket } from './clients.js';

const root = new Authority();
const ca = root.cert;
const intermediate = root.intermediate();
const ec = intermediate.issue();
const rsa = intermediate.issue('localhost', { keyType: 'rsa' });
const EMBEDDED = { ca, maxVersion: 'TLSv1.2', ciphers: 'ECDHE-RSA-AES128-GCM-SHA256' } as const;

function keyAs(type: 'pkcs1' | 'sec1', { key }: Credentials): string {
  return createPrivateKey(key).export({ type, format: 'pem' }) as string;
}

describe('server certificates', async () => {
  const [websocket_port, rsaPort, bothPort, modernPort] = await Promise.all([0, 1, 2, 3].map(freePort));
  const pair = (name: string) => ({ enabled: true, cert_path: `${name}.crt`, key_path: `${name}.key` });
  const fromWindows = (text: string) => `\ufeffBag Attributes: é\n${text}`.replaceAll('\n', '\r\n  ');
  const broker = sharedBroker(
    {
      server: { websocket_port, tls: SERVER_TLS },
      listeners: [
        { port: rsaPort, tls: pair('rsa') },
        { port: bothPort, tls: pair('both') },
        { port: modernPort, tls: { ...SERVER_TLS, min_version: '1.3' } },
      ],
    },
    {
      files: {
        ...serverFiles({ cert: ec.cert, key: keyAs('sec1', ec) }),
        'rsa.crt': fromWindows(rsa.cert),
        'rsa.key': fromWindows(keyAs('pkcs1', rsa)),
        'both.crt': ec.cert + rsa.cert,
        'both.key': rsa.key + ec.key,
        'ca.crt': ca,
      },
    },
  );

  test('MQTT.js over WSS receives what mosquitto_pub sends over TLS', async () => {
    const { client, payloads } = await connectMqttJs(`wss://127.0.0.1:${websocket_port}`, { ca });
    await client.subscribeAsync('secure');
    const where = ['-h', '127.0.0.1', '-p', `${broker.port}`, '--cafile', broker.path('ca.crt')];
    expect(await run('mosquitto_pub', [...where, '-t', 'secure', '-m', 'hi', '-q', '1'])).toMatchObject({
      code: 0,
    });
    expect(await payloads(1)).toEqual(['hi']);
  });

  test('an RSA-only TLS 1.2 client with no SNI is served by an RSA key, from files saved on Windows', async () => {
    expect(await isServed(openTls(rsaPort, EMBEDDED))).toBe(true);
  });

  test('its failure against an EC key is explained', async () => {
    expect(await isServed(openTls(broker.port, EMBEDDED))).toBe(false);
    await broker.waitForLog(/no cipher suite that fits the certificate's EC key/);
  });

  test('one listener serves an RSA and an EC certificate', async () => {
    for (const ciphers of ['ECDHE-RSA-AES128-GCM-SHA256', 'ECDHE-ECDSA-AES128-GCM-SHA256']) {
      expect(await isServed(openTls(bothPort, { ...EMBEDDED, ciphers }))).toBe(true);
    }
  });

  test('min_version holds, also after a reload', async () => {
    broker.signal('SIGHUP');
    await broker.waitForLog(/reloaded/);
    expect(await isServed(openTls(modernPort, { ca, maxVersion: 'TLSv1.2' }))).toBe(false);
    await broker.waitForLog(/below min_version/);
    expect(await isServed(openTls(modernPort, { ca }))).toBe(true);
  });

  test('a client without TLS is refused, and the log says why', async () => {
    expect(await isServed(openSocket(rsaPort))).toBe(false);
    await broker.waitForLog(/does not speak TLS/);
  });

  test('the time left on each certificate is a metric', async () => {
    const labels = { kind: 'certificate', path: broker.path('server.crt'), subject: 'CN=localhost' };
    expect((await broker.metric('tls_expiry_seconds', labels)) / 86_400).toBeCloseTo(30, 1);
  });
});

describe('client certificates', async () => {
  const [websocket_port, optional, bySubject, belowRoot] = await Promise.all([0, 1, 2, 3].map(freePort));
  const mutual = { ...SERVER_TLS, ca_path: 'ca.crt' };
  const broker = sharedBroker(
    {
      server: { websocket_port, tls: { ...mutual, identity_as_username: true } },
      listeners: [
        { port: optional, tls: { ...mutual, require_certificate: false, identity_as_username: true } },
        { port: bySubject, tls: { ...mutual, subject_as_username: true } },
        { port: belowRoot, tls: { ...mutual, ca_path: 'intermediate.crt' } },
      ],
    },
    { files: { ...serverFiles(ec), 'ca.crt': ca, 'intermediate.crt': intermediate.cert } },
  );
  const device = intermediate.issue('/O=Acme, Inc./OU=a+OU=b/CN=d1, left');
  const bad = {
    'another authority': new Authority().issue('d1'),
    'an expired certificate': root.issue('d1', { lifetimeMs: -DAY_MS }),
    "a server's certificate": root.issue('d1', { extensions: ['extendedKeyUsage=serverAuth'] }),
    'no Common Name': root.issue('/O=Acme'),
    'two Common Names': root.issue('/CN=d1/CN=admin'),
  };

  test("the Common Name replaces CONNECT's user name, on TLS and WSS", async () => {
    const options = { ca, ...device };
    for (const open of [
      () => openTls(broker.port, options),
      () => openWebSocket(`wss://127.0.0.1:${websocket_port}`, options),
    ]) {
      const client = await logIn(open(), { username: 'admin' });
      expect(await loginLine(broker, client)).toMatchObject({ username: 'd1, left' });
    }
  });

  test('the subject is written as openssl writes RFC 2253', async () => {
    const printed = openssl(['x509', '-in', 'c', '-noout', '-subject', '-nameopt', 'RFC2253'], {
      c: device.cert,
    });
    const client = await logIn(openTls(bySubject, { ca, ...device }));
    expect(await loginLine(broker, client)).toMatchObject({
      username: printed.trim().replace('subject=', ''),
    });
  });

  test('a client with none is refused unless require_certificate is false', async () => {
    expect(await isServed(openTls(broker.port, { ca }))).toBe(false);
    expect(await isServed(openWebSocket(`wss://127.0.0.1:${websocket_port}`, { ca }))).toBe(false);
    expect(await loginLine(broker, await logIn(openTls(optional, { ca })))).not.toHaveProperty('username');
  });

  test.each(Object.entries(bad))('%s is refused, required or not', async (_name, credentials) => {
    expect(await isServed(openTls(broker.port, { ca, ...credentials }))).toBe(false);
    expect(await isServed(openTls(optional, { ca, ...credentials }))).toBe(false);
    await broker.waitForLog('connection refused: bad client certificate');
  });

  test('an intermediate in ca_path admits its own clients and no others of its root', async () => {
    expect(await isServed(openTls(belowRoot, { ca, ...device }))).toBe(true);
    expect(await isServed(openTls(belowRoot, { ca, ...root.issue('d2') }))).toBe(false);
  });

  test.each(['TLSv1.2', 'TLSv1.3'] as const)('%s sessions are not resumed', async (maxVersion) => {
    const first = await openTls(optional, { ca, maxVersion, ...device });
    const session =
      maxVersion === 'TLSv1.2' ? first.getSession() : (await once(first.resume(), 'session'))[0];
    const second = await openTls(optional, { ca, maxVersion, session });
    expect(second.isSessionReused()).toBe(false);
    expect(await loginLine(broker, await logIn(second))).not.toHaveProperty('username');
  });
});

const encrypted = createPrivateKey(ec.key).export({
  type: 'pkcs8',
  format: 'pem',
  cipher: 'aes-128-cbc',
  passphrase: 'pass',
});

test.each([
  ['the key does not match', { 'server.key': newKey() }],
  ['must come before its issuers', { 'server.crt': ca + ec.cert }],
  ['it is encrypted', { 'server.key': encrypted }],
  ['ca.crt: holds no CERTIFICATE', { 'ca.crt': 'junk' }],
  ['CERTIFICATE 2: it has no END line', { 'server.crt': ec.cert.slice(0, -40) }],
])('--check reports: %s', async (problem, files) => {
  const broker = await prepareBroker(
    { server: { tls: { ...SERVER_TLS, ca_path: 'ca.crt' } } },
    { files: { ...serverFiles(ec), 'ca.crt': ca, ...files } },
  );
  const result = await runMercuriod(['--check', '-c', broker.configFile]);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(problem) });
});

test('a TLS table that is not enabled serves plain MQTT, with a warning', async () => {
  const broker = await startBroker({ server: { tls: { cert_path: 'absent.crt', key_path: 'absent.key' } } });
  expect(await isServed(openSocket(broker.port))).toBe(true);
  await broker.waitForLog(/TLS is off/);
});
