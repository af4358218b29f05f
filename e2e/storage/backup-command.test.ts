import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { ADMIN, as, command, definitionsFile, groupsConfig, managementPort } from '../access/support.js';
import { MERCURIOCTL, RawClient, run, startBroker, type TestBroker } from '../support/index.js';
import { describeBackends, describePostgres, lasting } from './databases.js';

const CONTROL = '$CONTROL/broker/v1';

async function start(storage: object) {
  const config = async (dir: string) =>
    groupsConfig({}, { storage, admin: { socket: `${dir}/admin.sock`, group: '' } });
  return startBroker(config, {
    files: definitionsFile({ users: [ADMIN], permissions: [{ user: 'admin', vhost: '/' }] }),
  });
}

function backUp(broker: TestBroker, file: string) {
  return run(process.execPath, [
    MERCURIOCTL,
    '--unix',
    broker.path('admin.sock'),
    'backup',
    broker.path(file),
  ]);
}

function download(broker: TestBroker) {
  const headers = { authorization: `Basic ${btoa('admin:admin-secret')}` };
  return fetch(`http://127.0.0.1:${managementPort(broker)}/api/commands/backup`, { headers });
}

function deliveriesIn(backup: Buffer): number {
  const text = String(gunzipSync(backup));
  expect(text).toMatch(/^\{"format":"mercurio-backup".*\n\{"end":true,"rows":\d+\}\n$/s);
  return (
    text.slice(text.indexOf('{"table":"deliveries"'), text.indexOf('{"table":"retained"')).split('\n')
      .length - 2
  );
}

describeBackends('the backup command', (newDatabase) => {
  test('shows the moment at which it began, over $CONTROL, mercurioctl and HTTP', async () => {
    const broker = await start((await newDatabase()).storage);
    const away = await broker.connect(as('admin', lasting('away')));
    await away.subscribe('t', { qos: 1 });
    await away.disconnect();
    const publisher = await broker.connect(as('admin'));
    // More than a backup buffers, so that it stalls before it reads the deliveries.
    const payload = randomBytes(500_000);
    for (let sent = 0; sent < 8; sent++) await publisher.publish('t', payload, { qos: 1 });
    const admin = await new RawClient(connect(broker.path('admin.sock'))).connect();
    await admin.subscribe(`${CONTROL}/response`);
    const call = async (request: object) => (await command(admin, CONTROL, request))[0].data;

    const stalled = await call({ command: 'backup' });
    await publisher.publish('t', 'later', { qos: 1 });

    expect(await backUp(broker, 'second.gz')).toMatchObject({
      code: 1,
      stderr: 'Error: another backup is running\n',
    });
    expect(existsSync(broker.path('second.gz'))).toBe(false);
    const chunks = [];
    for (
      let part = { chunkBase64: '', done: false };
      !part.done;
      chunks.push(Buffer.from(part.chunkBase64, 'base64'))
    ) {
      part = await call({ command: 'readStream', ...stalled });
    }
    expect(deliveriesIn(Buffer.concat(chunks))).toBe(8);

    await call({ command: 'closeStream', ...(await call({ command: 'backup' })) });
    expect((await backUp(broker, 'third.gz')).code).toBe(0);
    expect(deliveriesIn(readFileSync(broker.path('third.gz')))).toBe(9);
    const response = await download(broker);
    expect(response.headers.get('content-type')).toBe('application/gzip');
    expect(deliveriesIn(Buffer.from(await response.arrayBuffer()))).toBe(9);
  });
});

describePostgres('the backup command', (newDatabase) => {
  test('keeps within pool_size', async () => {
    const broker = await start({ ...(await newDatabase()).storage, pool_size: 1 });

    expect((await backUp(broker, 'backup.gz')).stderr).toContain('raise pool_size');
  });
});

test('the backup command says so when nothing is stored', async () => {
  const broker = await start({});

  expect((await backUp(broker, 'backup.gz')).stderr).toContain('nothing is stored');
});
