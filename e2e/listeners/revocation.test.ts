import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { Authority, type Credentials, DAY_MS, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, prepareBroker, runMercuriod, sharedBroker, startBroker } from '../support/index.js';
import { closing, isServed, logIn, openTls, openWebSocket } from './clients.js';

const root = new Authority();
const ca = root.cert;
const files = { ...serverFiles(root.issue()), 'ca.crt': ca };
const tls = { ...SERVER_TLS, ca_path: 'ca.crt', crl_path: 'crl.pem' };

describe('the three modes', async () => {
  const good = root.intermediate('Good', { keyType: 'rsa' });
  const revoked = root.intermediate('Revoked', { keyType: 'ed25519' });
  const silent = root.intermediate('Silent');
  const impersonated = root.intermediate('Impersonated');
  const lost = good.issue('lost');
  const belowRevoked = revoked.issue('d');
  // The revoked authority's name and key, in a certificate that no list names and that OpenSSL passes over.
  const twin = root.intermediate('Revoked', { key: revoked.key, lifetimeMs: -DAY_MS });
  const lists = [
    root.crl([revoked, ...Array.from({ length: 5000 }, (_, index) => `${10_000_000 + index}`)]),
    good.crl([lost], { args: ['-sigopt', 'rsa_padding_mode:pss', '-md', 'sha384'] }),
    revoked.crl(),
    new Authority('Impersonated').crl(),
  ];
  const ports = await Promise.all([0, 1, 2, 3].map(freePort));
  const modes = [{}, { crl_end_entity_only: true }, { crl_allow_unknown: true }, { ca_path: 'bundle.crt' }];
  sharedBroker(
    { listeners: modes.map((mode, index) => ({ port: ports[index], tls: { ...tls, ...mode } })) },
    { files: { ...files, 'crl.pem': lists.join(''), 'bundle.crt': revoked.cert + good.cert + ca } },
  );

  test.each<[string, Credentials, boolean[]]>([
    ['a good client', good.issue('d'), [true, true, true, true]],
    ['a revoked client', lost, [false, false, false, false]],
    ['a client of a revoked intermediate', belowRevoked, [false, true, false, false]],
    [
      'the same behind an expired twin of that intermediate',
      { ...belowRevoked, cert: belowRevoked.cert.replace(revoked.cert, twin.cert + revoked.cert) },
      [false, false, false, false],
    ],
    ['a client whose issuer has no list', silent.issue('d'), [false, false, true, false]],
    ["a client whose issuer's list is forged", impersonated.issue('d'), [false, false, false, false]],
  ])('%s: by default, leaf only, allowing unknown, with a CA bundle', async (_name, credentials, served) => {
    expect(await Promise.all(ports.map((port) => isServed(openTls(port, { ca, ...credentials }))))).toEqual(
      served,
    );
  });
});

test('a reload drops the revoked device and nobody else, and an overdue list still counts', async () => {
  const websocket_port = await freePort();
  const wss = `wss://127.0.0.1:${websocket_port}`;
  const broker = await startBroker(
    { server: { websocket_port, tls, watch_files: false } },
    { files: { ...files, 'crl.pem': root.crl() } },
  );
  const [lost, kept] = ['lost', 'kept'].map((name) => ({ ca, ...root.issue(name) }));
  const first = await openTls(broker.port, lost);
  const ticket = once(first, 'session');
  const dropped = [await logIn(first), await logIn(openWebSocket(wss, lost))];
  const notUpgraded = await openTls(websocket_port, lost);
  const staying = [await logIn(openTls(broker.port, kept)), await logIn(openWebSocket(wss, kept))];
  expect((await broker.metric('tls_expiry_seconds', { kind: 'crl' })) / 86_400).toBeCloseTo(7, 1);

  broker.writeFiles({ 'crl.pem': root.crl([lost], { nextUpdateMs: -DAY_MS }) });
  broker.signal('SIGHUP');

  for (const client of dropped) await client.expectClose(0x87);
  await closing(notUpgraded);
  for (const client of staying) await client.expectNothing();
  const [session] = await ticket;
  expect(await isServed(openTls(broker.port, lost))).toBe(false);
  expect(await isServed(openTls(broker.port, { ...lost, session }))).toBe(false);
  expect(await isServed(openWebSocket(wss, lost))).toBe(false);
  expect(await isServed(openTls(broker.port, kept))).toBe(true);
  await broker.waitForLog(/CN=lost .*is revoked/);
  await broker.waitForLog('a TLS file is out of date');
  expect((await broker.metric('tls_expiry_seconds', { kind: 'crl' })) / 86_400).toBeCloseTo(-1, 1);
});

test.each([
  ['holds no X509 CRL', ca],
  ['was not signed by that issuer', new Authority().crl()],
  ['it is a delta CRL', root.crl([], { extensions: ['2.5.29.27=critical,DER:020101'] })],
  ['critical extension 1.2.3.4', root.crl([], { extensions: ['1.2.3.4=critical,DER:0500'] })],
  ['it is cut short', root.crl().replace(/\n.*\n-----END/, '\n-----END')],
])('--check reports: %s', async (problem, list) => {
  const broker = await prepareBroker({ server: { tls } }, { files: { ...files, 'crl.pem': list } });
  const result = await runMercuriod(['--check', '-c', broker.configFile]);
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(problem) });
});
