import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import {
  connackCode,
  connectPacket,
  freePort,
  prepareBroker,
  run,
  runMercuriod,
  startBroker,
  tempDir,
  until,
} from '../support/index.js';
import {
  ADMINISTRATIVE,
  as,
  BAD_LOGIN,
  BUSY,
  loginCode,
  NOT_AUTHORIZED,
  openTls,
  PERSISTENT,
  passwordFile,
  pbkdf2Hash,
  reload,
} from './support.js';

const auth = { enabled: true, password_file: 'passwd' };

test('files written by mosquitto_passwd and by mercuriod passwd log users in', async () => {
  const broker = await prepareBroker({ auth }, { files: { passwd: '' } });
  const file = broker.path('passwd');
  await run('mosquitto_passwd', ['-H', 'sha512', '-b', file, 'old', 'old-secret']);
  await run('mosquitto_passwd', ['-b', file, 'björn', 'björn-secret']);
  await runMercuriod(['passwd', '-f', file, '-u', '00:1b:new'], { stdin: 'new-secret\r\n' });
  expect(readFileSync(file, 'utf8')).toMatch(
    /^old:\$6\$.*\nbjörn:\$7\$.*\n00:1b:new:\$argon2id\$v=19\$m=19456,t=2,p=1.*\n#scram/,
  );
  await broker.start();

  for (const name of ['old', 'björn', '00:1b:new']) {
    expect(await loginCode(broker, as(name))).toBe(0);
    expect(await loginCode(broker, as(name, { password: 'wrong' }))).toBe(BAD_LOGIN);
    // Unknown users are checked against a real user's hash, which must let nobody in.
    for (const stranger of 'abcdef')
      expect(await loginCode(broker, { ...as(name), username: stranger })).toBe(BAD_LOGIN);
  }
  expect(await loginCode(broker, { username: 'old' })).toBe(BAD_LOGIN);
  expect(await loginCode(broker, as('old', { password: 'wrong', version: 4 }))).toBe(4);
  expect(await loginCode(broker, {})).toBe(NOT_AUTHORIZED);
});

test('passwd keeps the file private, and changes nothing when it refuses', async () => {
  const file = join(tempDir(), 'passwd');
  const passwd = (stdin: string, ...args: string[]) =>
    runMercuriod(['passwd', '-f', file, ...args], { stdin });
  await passwd('one\none\n', '-u', 'alice');
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const written = readFileSync(file, 'utf8');

  const refusals = await Promise.all([
    passwd('\n', '-u', 'bob'),
    passwd('one\ntwo\n', '-u', 'bob'),
    passwd('one\n', '-u', 'bob\nadmin'),
    passwd('', '-d', '-u', 'bob'),
  ]);
  expect(refusals.map(({ code, stderr }) => `${code} ${stderr}`)).toEqual(
    [
      /^1 Error: the password is empty/,
      /^1 Error: the passwords differ/,
      /^1 Error: a user name/,
      /^1 Error: .*no user "bob"/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(readFileSync(file, 'utf8')).toBe(written);

  chmodSync(file, 0o666);
  await passwd('', '-d', '-u', 'alice');
  expect([readFileSync(file, 'utf8'), statSync(file).mode & 0o777]).toEqual(['', 0o640]);
});

test('a session belongs to its user, on every listener that checks the same passwords', async () => {
  const [sameFile, otherFile] = [await freePort(), await freePort()];
  const listeners = [
    { port: sameFile, auth: { ...auth, allow_anonymous: true } },
    { port: otherFile, auth: { ...auth, password_file: 'other' } },
  ];
  const files = { passwd: passwordFile('alice', 'bob'), other: passwordFile('alice') };
  const broker = await startBroker({ auth, listeners }, { files });
  const device = { clientId: 'd1', ...PERSISTENT };
  const alice = await broker.connect(as('alice', device));
  await alice.subscribe('a/x', { qos: 1 });

  expect(await loginCode(broker, as('alice', { ...device, password: 'wrong' }))).toBe(BAD_LOGIN);
  expect(await loginCode(broker, as('bob', device))).toBe(NOT_AUTHORIZED);
  await alice.disconnect();
  await (await broker.connect(as('bob'))).publish('a/x', 'queued', { qos: 1 });
  expect(await loginCode(broker, as('bob', { clientId: 'd1' }))).toBe(NOT_AUTHORIZED);
  expect(await loginCode(broker, { ...device, port: sameFile })).toBe(NOT_AUTHORIZED);
  expect(await loginCode(broker, as('alice', { ...device, port: otherFile }))).toBe(NOT_AUTHORIZED);

  const back = await broker.connect(as('alice', { ...device, port: sameFile }));
  expect(await back.receivePayloads(1)).toEqual(['queued']);
});

test('a reload disconnects removed users, and a bad file is reported by line and changes nothing', async () => {
  const broker = await startBroker({ auth }, { files: { passwd: passwordFile('alice', 'bob') } });
  const [alice, bob] = [await broker.connect(as('alice')), await broker.connect(as('bob'))];

  await reload(broker, { passwd: `${passwordFile('alice')}bob:hunter2\n` });
  expect((await broker.waitForLog(/reload failed/)).error).toMatch(/passwd: line 2: expected a/);
  const checked = await runMercuriod(['--check', '-c', broker.configFile]);
  expect(checked).toMatchObject({ code: 1, stderr: expect.stringContaining('passwd: line 2') });
  expect(JSON.stringify([broker.logs, checked])).not.toContain('hunter2');
  expect(await loginCode(broker, as('bob'))).toBe(0);

  await reload(broker, { passwd: passwordFile('alice') });
  await bob.expectClose(ADMINISTRATIVE);
  await alice.expectNothing();
});

test('listeners with their own [auth] and different authorities keep certificate names apart', async () => {
  const [ours, theirs] = [new Authority('Ours'), new Authority('Theirs')];
  const ports = [await freePort(), await freePort(), await freePort()];
  const listeners = ['ours', 'ours', 'theirs'].map((ca_path, index) => ({
    port: ports[index],
    tls: { ...SERVER_TLS, ca_path, identity_as_username: true },
    auth: { enabled: true },
  }));
  await startBroker(
    { listeners },
    { files: { ours: ours.cert, theirs: theirs.cert, ...serverFiles(ours.issue()) } },
  );
  const codes: unknown[] = [];
  for (const [index, issuer] of [ours, ours, theirs].entries()) {
    const client = await openTls(ports[index], { ca: ours.cert, ...issuer.issue('d1') });
    codes.push(connackCode(await client.tryConnect({ clientId: 'd1', ...PERSISTENT })));
  }
  expect(codes).toEqual([0, 0, NOT_AUTHORIZED]);
});

test('with require_certificate = false, a client that has no certificate needs its password', async () => {
  const authority = new Authority();
  const ca = authority.cert;
  const tls = { ...SERVER_TLS, ca_path: 'ca', require_certificate: false, identity_as_username: true };
  const files = { ca, passwd: passwordFile('alice'), ...serverFiles(authority.issue()) };
  const { port } = await startBroker({ auth, server: { tls } }, { files });

  const logins = [as('alice'), as('alice', { password: 'wrong' }), {}];
  const connacks = await Promise.all(
    logins.map(async (login) => (await openTls(port, { ca })).tryConnect(login)),
  );

  expect(connacks.map(connackCode)).toEqual([0, BAD_LOGIN, NOT_AUTHORIZED]);
});

/** A broker behind a proxy, and a way to log in from one address that is not loopback. */
async function startProxied(server: Record<string, number>) {
  const port = await freePort();
  const listeners = [{ port, proxy_protocol: true, proxy_from: ['127.0.0.1'] }];
  const broker = await startBroker({ auth, server, listeners }, { files: { passwd: passwordFile('alice') } });
  const attempt = async (name: string) => {
    const client = await broker.open(5, port);
    client.send(Buffer.from('PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n'));
    return connackCode(await client.tryConnect(as(name)));
  };
  return { broker, attempt };
}

test('a failure older than login_failure_window does not count', async () => {
  const { broker, attempt } = await startProxied({ login_failure_attempts: 2, login_failure_window: 1 });
  expect(await attempt('nobody')).toBe(BAD_LOGIN);

  // A missed keep-alive takes longer than the window.
  await (await broker.connect(as('alice', { keepalive: 1 }))).waitForClose();

  expect([await attempt('nobody'), await attempt('alice')]).toEqual([BAD_LOGIN, 0]);
});

test('login_failure_attempts within login_failure_window ban an address for login_failure_ban', async () => {
  const server = { login_failure_attempts: 2, login_failure_window: 600, login_failure_ban: 1 };
  const { broker, attempt } = await startProxied(server);
  expect([await attempt('nobody'), await attempt('alice'), await attempt('nobody')]).toEqual([
    BAD_LOGIN,
    0,
    BAD_LOGIN,
  ]);
  expect(await broker.waitForLog('banned an address for failed logins')).toMatchObject({
    address: '192.0.2.1',
    seconds: 1,
  });
  await until(async () => (await attempt('alice')) === 0);
});

test('logins that cannot be checked within plugin_timeout get Server Busy and ban nobody', async () => {
  const port = await freePort();
  const broker = await startBroker(
    {
      auth,
      server: { plugin_timeout: 1, login_failure_attempts: 1 },
      listeners: [{ port, proxy_protocol: true, proxy_from: ['127.0.0.1'] }],
    },
    { files: { passwd: `slow:${pbkdf2Hash('slow-secret', 200_000)}\n` } },
  );
  const clients = await Promise.all(Array.from({ length: 300 }, () => broker.open(5, port)));
  for (const client of clients) {
    client.send(Buffer.from('PROXY TCP4 192.0.2.1 192.0.2.2 1 2\r\n'), connectPacket(as('slow')));
  }
  const codes = await Promise.all(clients.map(async (client) => connackCode(await client.next('connack'))));
  expect(new Set([0, ...codes])).toEqual(new Set([0, BUSY]));
  expect(JSON.stringify(broker.logs)).not.toContain('banned');
});

test('no password is hashed for a client that left while it waited', async () => {
  // Hashing for all of them would outlast the test.
  const passwd = `slow:${pbkdf2Hash('slow-secret', 1_000_000)}\n`;
  const server = { plugin_timeout: 600, connect_timeout: 600 };
  const broker = await startBroker({ auth, server }, { files: { passwd } });
  const impatient = await Promise.all(Array.from({ length: 500 }, () => broker.open()));
  for (const client of impatient) client.send(connectPacket(as('slow')));
  await Promise.all(impatient.map((client) => client.hangUp()));

  expect(await loginCode(broker, as('slow'))).toBe(0);
});
