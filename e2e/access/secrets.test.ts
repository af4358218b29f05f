import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { SignJWT } from 'jose';
import { expect, test } from 'vitest';
import { freePort, runMercuriod, startBroker, tempDir, until } from '../support/index.js';
import { project } from '../support/secrets.js';
import { ADMINISTRATIVE, as, loginCode, NOT_AUTHORIZED, passwordFile, pbkdf2Hash } from './support.js';

test("every access file follows a Secret's swap of links, with no signal", async () => {
  const dir = tempDir();
  const secretOf = (name: string) => name.repeat(32);
  const filesFor = (username: string) => ({
    passwd: passwordFile(username),
    acl: `topic read ${username}`,
    secret: secretOf(username),
    dynsec: JSON.stringify({ clients: [{ username, password: pbkdf2Hash(`${username}-secret`) }] }),
  });
  project(dir, filesFor('alice'));
  const port = await freePort();
  const auth = {
    enabled: true,
    allow_anonymous: true,
    password_file: join(dir, 'passwd'),
    acl_file: join(dir, 'acl'),
    jwt: { secret_file: join(dir, 'secret'), algorithms: ['HS256'] },
  };
  const broker = await startBroker({
    auth: { enabled: true, dynamic_security: join(dir, 'dynsec') },
    listeners: [{ port, auth }],
  });
  const removed = [await broker.connect(as('alice')), await broker.connect(as('alice', { port }))];
  const guest = await broker.connect({ port });

  project(dir, filesFor('bob'));
  for (const client of removed) await client.expectClose(ADMINISTRATIVE);
  await until(() => broker.logs.filter(({ msg }) => msg === 'reloaded').length === 4);
  const password = await new SignJWT({ sub: 'd1' })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('1h')
    .sign(Buffer.from(secretOf('bob')));
  for (const login of [as('bob'), as('bob', { port }), { username: 'd1', password, port }])
    await broker.connect(login);
  expect([await guest.subscribe('alice'), await guest.subscribe('bob')]).toEqual([NOT_AUTHORIZED, 0]);
});

test('definitions_file may be a directory, whose plain and packed files come and go', async () => {
  const dir = tempDir();
  const shard = (name: string) =>
    JSON.stringify({
      users: [{ name, password: `${name}-secret` }],
      permissions: [{ user: name, vhost: '/' }],
    });
  project(dir, { 'a.json': shard('alice'), 'notes.txt': 'not JSON' });
  const broker = await startBroker({
    auth: { enabled: true, permission_groups: { enabled: true, definitions_file: dir } },
  });
  const alice = await broker.connect(as('alice'));

  project(dir, { 'b.json.gz': gzipSync(shard('bob')), 'c.json': shard('carol') });
  await alice.expectClose(ADMINISTRATIVE);
  expect([await loginCode(broker, as('bob')), await loginCode(broker, as('carol'))]).toEqual([0, 0]);

  project(dir, { 'b.json.gz': shard('bob') });
  await broker.waitForLog(/b.json.gz: cannot unpack it/);
  expect(await loginCode(broker, as('carol'))).toBe(0);
  project(dir, {});
  expect((await runMercuriod(['--check', '-c', broker.configFile])).stderr).toContain('holds no .json');
});
