import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { bothWays, bridgeTo } from '../bridges/support.js';
import { describePostgres, health, untilHealth } from '../storage/databases.js';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { prepareBroker, startBroker, until } from '../support/index.js';

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

test('/healthz gives the hash of each file in force, and names a reload that failed', async () => {
  const authority = new Authority();
  const [first, second] = [authority.issue(), authority.issue()];
  const definitions = '{"vhosts": [{"name": "plant"}]}';
  const broker = await startBroker(
    {
      server: { tls: SERVER_TLS },
      auth: { enabled: true, permission_groups: { enabled: true, definitions_file: 'definitions.json' } },
    },
    { files: { ...serverFiles(first), 'definitions.json': '{}' } },
  );
  const hashOf = async (name: string) =>
    ((await health(broker)).files as Record<string, string>)[broker.path(name)];
  expect(await hashOf('definitions.json')).toBe(sha256('{}'));

  broker.writeFiles({ 'definitions.json': definitions, 'server.crt': second.cert });
  await broker.waitForLog(/reload failed/);
  await until(async () => (await hashOf('definitions.json')) === sha256(definitions));

  expect(await hashOf('server.crt')).toBe(sha256(first.cert));
  expect((await health(broker)).failures).toEqual([
    { item: 'tls', path: broker.path('server.crt'), error: expect.stringContaining('key') },
  ]);

  broker.writeFiles(serverFiles(second));
  await until(async () => (await hashOf('server.crt')) === sha256(second.cert));
  expect((await health(broker)).failures).toEqual([]);
});

test("/healthz gives each bridge's state and why it is down, but no hash of its password", async () => {
  const remote = await prepareBroker();
  const bridge = bridgeTo(remote.port, bothWays('t/#'), { username: 'spoke', password_file: 'password' });
  const broker = await startBroker({ bridges: [bridge] }, { files: { password: 'guessable' } });
  await broker.waitForLog('bridge cannot connect');

  const down = await health(broker);
  expect(down.bridges).toEqual([
    { name: bridge.name, connected: false, error: expect.stringMatching(/^127.0.0.1:\d+: .*refused/i) },
  ]);
  expect(Object.keys(down.files as object)).toEqual([broker.configFile]);

  await remote.start();
  await broker.waitForLog('bridge connected');
  expect((await health(broker)).bridges).toEqual([{ name: bridge.name, connected: true }]);
});

describePostgres("a standby's /healthz", (newDatabase) => {
  test('says why it cannot reach the database, until it can', async () => {
    const { url } = (await newDatabase()).storage;
    const broker = await startBroker(
      { storage: { backend: 'postgres', url_file: 'url', standby: true } },
      { files: { url: url.replace('s3cr3t', 'mistyped') }, waitForReady: false },
    );

    await untilHealth(broker, { database_error: expect.stringContaining('password authentication failed') });
    expect(JSON.stringify(await health(broker))).not.toContain('mistyped');

    broker.writeFiles({ url });
    await untilHealth(broker, { database: 'ok' });
    expect(await health(broker)).not.toHaveProperty('database_error');
  });
});
