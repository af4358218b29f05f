import { generateKeyPairSync, type KeyObject } from 'node:crypto';
import { SignJWT, UnsecuredJWT } from 'jose';
import { expect, test } from 'vitest';
import { Authority } from '../support/certificates.js';
import { freePort, prepareBroker, runMercuriod, startBroker, until } from '../support/index.js';
import { as, BAD_LOGIN, loginCode, NOT_AUTHORIZED, passwordFile, reload, startService } from './support.js';

const SECRET = 'a secret of at least thirty-two bytes';
const hmac = { secret_file: 'secret', algorithms: ['HS256'] };
const now = () => Math.floor(Date.now() / 1000);

function sign(claims: object, key: KeyObject | string = SECRET, header = { alg: 'HS256' }) {
  const payload = { sub: 'device', exp: now() + 365 * 86_400, ...claims };
  return new SignJWT(payload)
    .setProtectedHeader(header)
    .sign(typeof key === 'string' ? Buffer.from(key) : key);
}

test('a token is judged by its signature and every claim, and other passwords fall through', async () => {
  const jwt = { ...hmac, issuer: 'us', audience: 'mqtt' };
  const files = { secret: `\ufeff${SECRET}\r\n`, passwd: passwordFile('a.b.c') };
  const broker = await startBroker({ auth: { enabled: true, jwt, password_file: 'passwd' } }, { files });
  const good = { iss: 'us', aud: 'mqtt' };
  const code = async (token: Promise<string> | string) =>
    loginCode(broker, { username: 'device', password: await token });

  expect(await code(sign(good))).toBe(0);
  expect(await code(sign({ ...good, exp: now() - 5 }))).toBe(0);
  for (const fault of [
    { iss: 'them' },
    { aud: 'web' },
    { sub: 'other' },
    { exp: undefined },
    { exp: now() - 99 },
    { nbf: now() + 999 },
  ]) {
    expect(await code(sign({ ...good, ...fault })), JSON.stringify(fault)).toBe(BAD_LOGIN);
  }
  expect(await code(sign(good, SECRET, { alg: 'HS512' }))).toBe(BAD_LOGIN);
  expect(await code(new UnsecuredJWT({ ...good, sub: 'device', exp: now() + 99 }).encode())).toBe(BAD_LOGIN);
  expect(await loginCode(broker, as('a.b.c'))).toBe(0);

  await reload(broker, { secret: `another ${SECRET}` });
  expect([await code(sign(good)), await code(sign(good, `another ${SECRET}`))]).toEqual([BAD_LOGIN, 0]);
});

test('expiry disconnects and publishes the will, unless the token was renewed', async () => {
  const port = await freePort();
  const jwt = { ...hmac, leeway_seconds: 0 };
  const listeners = [{ port, auth: { enabled: true, jwt: { ...jwt, disconnect_on_expiry: false } } }];
  const start = (server: Record<string, number>, others: object[] = []) =>
    startBroker({ auth: { enabled: true, jwt }, server, listeners: others }, { files: { secret: SECRET } });
  const [broker, drowsy] = await Promise.all([start({}, listeners), start({ plugin_tick_interval: 600 })]);
  const carrying = (token: string) => ({
    authenticationMethod: 'JWT',
    authenticationData: Buffer.from(token),
  });
  const watcher = await broker.connect({ username: 'device', password: await sign({}) });
  await watcher.subscribe('status');

  const brief = await sign({ exp: now() + 5 });
  const will = { topic: 'status', payload: Buffer.from('off'), retain: true };
  const [renewed, tolerated, expiring, overlooked] = await Promise.all([
    broker.connect({ properties: carrying(brief) }),
    broker.connect({ username: 'device', password: brief, port }),
    broker.connect({ username: 'device', password: brief, will }),
    drowsy.connect({ username: 'device', password: brief }),
  ]);
  renewed.send({ cmd: 'auth', reasonCode: 0x19, properties: carrying(await sign({})) });
  expect((await renewed.next('auth')).reasonCode).toBe(0);

  await expiring.expectClose(NOT_AUTHORIZED);
  expect(await watcher.receivePayloads(1)).toEqual(['off']);
  await renewed.expectNothing();
  await tolerated.expectNothing();
  await overlooked.expectNothing();

  renewed.send({ cmd: 'auth', reasonCode: 0x19, properties: carrying(await sign({ sub: 'other' })) });
  expect(await renewed.waitForClose()).toMatchObject([{ cmd: 'disconnect' }]);
});

test('a public key verifies its own algorithms, and never serves as an HMAC secret', async () => {
  const { publicKey, privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const pem = publicKey.export({ type: 'spki', format: 'pem' }) as string;
  const jwt = { public_key_file: 'key', algorithms: ['RS256', 'PS256'], username_claim: 'name' };
  const broker = await startBroker({ auth: { enabled: true, jwt } }, { files: { key: pem } });
  const code = async (key: KeyObject | string, alg: string) =>
    loginCode(broker, { username: 'n', password: await sign({ name: 'n' }, key, { alg }) });
  expect([await code(privateKey, 'RS256'), await code(privateKey, 'PS256')]).toEqual([0, 0]);
  expect([await code(privateKey, 'RS512'), await code(pem, 'HS256')]).toEqual([BAD_LOGIN, BAD_LOGIN]);

  await reload(broker, {
    key: generateKeyPairSync('ed25519').publicKey.export({ type: 'spki', format: 'pem' }),
  });
  expect((await broker.waitForLog(/reload failed/)).error).toContain(
    'ed25519 key does not suit RS256, PS256',
  );
});

test('every documented algorithm verifies a token', async () => {
  const pairs = [
    [
      ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512'],
      generateKeyPairSync('rsa', { modulusLength: 2048 }),
    ],
    [['ES256'], generateKeyPairSync('ec', { namedCurve: 'P-256' })],
    [['ES384'], generateKeyPairSync('ec', { namedCurve: 'P-384' })],
    [['EdDSA'], generateKeyPairSync('ed25519')],
  ] as const;
  const files: Record<string, string | Buffer> = { secret: SECRET };
  const kinds = [
    { jwt: { ...hmac, algorithms: ['HS256', 'HS384', 'HS512'] }, key: SECRET },
    ...pairs.map(([algorithms, { publicKey, privateKey }]) => {
      files[algorithms[0]] = publicKey.export({ type: 'spki', format: 'pem' });
      return { jwt: { public_key_file: algorithms[0], algorithms }, key: privateKey };
    }),
  ];
  const ports = await Promise.all(kinds.map(freePort));
  const listeners = kinds.map(({ jwt }, index) => ({ port: ports[index], auth: { enabled: true, jwt } }));
  const broker = await startBroker({ listeners }, { files });

  for (const [index, { jwt, key }] of kinds.entries()) {
    for (const alg of jwt.algorithms) {
      const login = { port: ports[index], username: 'device', password: await sign({}, key, { alg }) };
      expect(await loginCode(broker, login), alg).toBe(0);
    }
  }
});

test('a key set that cannot be fetched fails --check, refuses tokens only until it can be, and is refreshed', async () => {
  const pairs = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256' }));
  const keys = pairs.map(({ publicKey }) => publicKey.export({ format: 'jwk' }));
  const authority = new Authority();
  let status = 302;
  const issuer = await startService((path) => [path === '/keys' ? status : 200, { keys }], authority.issue());
  const jwt = {
    jwks_url: `${issuer.url}/keys`,
    ca_path: 'ca.crt',
    algorithms: ['ES256'],
    jwks_refresh_seconds: 10,
  };
  const broker = await prepareBroker(
    { auth: { enabled: true, jwt } },
    { files: { 'ca.crt': authority.cert } },
  );
  const checked = await runMercuriod(['--check', '-c', broker.configFile]);
  expect(checked).toMatchObject({ code: 1, stderr: expect.stringContaining('status 302') });

  await broker.start();
  await broker.waitForLog('cannot fetch the JWT key set');
  const login = { username: 'device', password: await sign({}, pairs[1]?.privateKey, { alg: 'ES256' }) };
  expect(await loginCode(broker, login)).toBe(0x88);
  status = 200;
  await until(async () => (await loginCode(broker, login)) === 0);
  expect(issuer.requests.map(({ path }) => path)).not.toContain('/elsewhere');

  keys.pop();
  await until(async () => (await loginCode(broker, login)) === BAD_LOGIN);
});
