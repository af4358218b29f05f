import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBroker, tempDir, unique, until } from '../support/index.js';
import { datagramReceiver } from './datagrams.js';

test.each([
  ['SIGTERM', () => join(tempDir(), 'notify')],
  ['SIGINT', () => `@${unique()}`],
] as const)('%s tells clients and systemd, and exits with 0', async (signal, socketPath) => {
  const NOTIFY_SOCKET = socketPath();
  const systemd = await datagramReceiver(NOTIFY_SOCKET);
  systemd.read();
  const broker = await startBroker({}, { env: { NOTIFY_SOCKET } });
  const client = await broker.connect();
  await broker.open();
  await broker.get('/healthz');

  expect(await broker.stop(signal)).toBe(0);

  expect(await client.waitForClose()).toMatchObject([{ cmd: 'disconnect', reasonCode: 0x8b }]);
  expect(broker.logs.at(-1)?.msg).toBe('stopped');
  expect(broker.stderr).toBe('');
  await expect.poll(() => systemd.messages).toEqual(['READY=1\nSTATUS=Serving', 'STOPPING=1']);
});

const SLOW_RESOLVER = `
const dns = require('node:dns');
const { lookup } = dns;
dns.lookup = (host, ...rest) => {
  if (host !== 'localhost') return lookup(host, ...rest);
  process.once('SIGUSR2', () => lookup('127.0.0.1', ...rest));
  console.error('resolving');
};`;

/** A broker whose start is waiting for the address of its listener's host. */
async function startingBroker() {
  const options = {
    files: { 'slow.cjs': SLOW_RESOLVER },
    nodeArgs: ['-r', './slow.cjs'],
    waitForReady: false,
  };
  const broker = await startBroker({ server: { host: 'localhost' } }, options);
  await until(() => broker.stderr.includes('resolving'));
  return { broker, finishStart: () => broker.signal('SIGUSR2') };
}

test('while starting, the broker is alive but not ready, and a SIGHUP is not lost', async () => {
  const { broker, finishStart } = await startingBroker();

  broker.signal('SIGHUP');
  const alive = await broker.get('/healthz');
  expect([alive.status, await alive.json()]).toMatchObject([200, { status: 'starting' }]);
  expect((await broker.get('/healthz?ready')).status).toBe(503);
  finishStart();

  await broker.waitForLog('reload finished');
  await broker.waitForLog('ready');
  expect((await broker.get('/healthz?ready')).status).toBe(200);
});

test('SIGTERM does not wait for a start', async () => {
  const { broker } = await startingBroker();

  expect(await broker.stop()).toBe(0);
  expect(broker.logs.map(({ msg }) => msg)).not.toContain('ready');
});

test('a changed file is loaded by itself, or with watch_files off by SIGHUP, and shows in the digest', async () => {
  const start = (watch_files: boolean) =>
    startBroker({ server: { watch_files }, auth: { acl_file: 'acl' } }, { files: { acl: 'topic a' } });
  const [watching, manual] = await Promise.all([start(true), start(false)]);
  const digestOf = async (broker: typeof manual) => (await (await broker.get('/healthz')).json()).digest;
  const before = await Promise.all([digestOf(watching), digestOf(manual)]);

  for (const broker of [manual, watching]) broker.writeFiles({ acl: 'topic b' });
  await until(async () => (await digestOf(watching)) !== before[0]);
  expect(await (await watching.connect()).subscribe('b')).toBe(0);

  watching.writeFiles({ acl: 'nonsense' });
  await until(() => watching.metric('reload_failed_items'));
  expect(await (await watching.connect()).subscribe('b')).toBe(0);

  expect(await digestOf(manual)).toBe(before[1]);
  manual.signal('SIGHUP');
  expect(await manual.waitForLog('reloaded')).toMatchObject({ item: 'acl-file', path: manual.path('acl') });
  expect(await (await manual.connect()).subscribe('b')).toBe(0);
});
