import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describePostgres } from '../storage/databases.js';
import { Authority, type Credentials, DAY_MS, serverFiles } from '../support/certificates.js';
import { startBroker, type TestBroker, tempDir, until } from '../support/index.js';
import { project } from '../support/secrets.js';
import { logIn, openTls } from './clients.js';

const root = new Authority();
const ca = root.cert;
const first = root.issue();
const renewed = root.issue('localhost', { lifetimeMs: 90 * DAY_MS });

function mountSecret() {
  const dir = tempDir();
  const mount = (credentials: Credentials) => project(dir, serverFiles(credentials));
  mount(first);
  return {
    mount,
    tls: { enabled: true, cert_path: join(dir, 'server.crt'), key_path: join(dir, 'server.key') },
  };
}

async function isServing({ port }: TestBroker, { cert }: Credentials) {
  return (await openTls(port, { ca })).getPeerCertificate().raw.equals(new X509Certificate(cert).raw);
}

test('a mounted Secret is rotated with no signal and no dropped link, and a bad pair is ignored', async () => {
  const { mount, tls } = mountSecret();
  const broker = await startBroker({ server: { tls } });
  const client = await logIn(openTls(broker.port, { ca }));
  const rsa = root.issue('localhost', { keyType: 'rsa' });

  mount(rsa);
  await until(() => isServing(broker, rsa));
  mount({ cert: first.cert, key: rsa.key });
  await broker.waitForLog(/the key does not match the certificate/);
  expect(await isServing(broker, rsa)).toBe(true);
  mount(renewed);
  await until(() => isServing(broker, renewed));

  expect((await broker.metric('tls_expiry_seconds', { subject: 'CN=localhost' })) / 86_400).toBeCloseTo(
    90,
    1,
  );
  await client.expectNothing();
});

describePostgres('a standby', (newDatabase) => {
  test('takes over with the certificate that came while it waited', async () => {
    const { mount, tls } = mountSecret();
    const config = { server: { tls }, storage: { ...(await newDatabase()).storage, standby: true } };
    const active = await startBroker(config);
    const standby = await startBroker(config, { waitForReady: false });
    await standby.waitForLog('standing by');

    mount(renewed);
    await standby.waitForLog(({ msg, item }) => msg === 'reloaded' && item === 'tls');
    await active.stop('SIGKILL');
    await standby.waitForLog('ready');

    expect(await isServing(standby, renewed)).toBe(true);
  });
});
