import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { Authority } from '../support/certificates.js';
import { clientsIn, expectEcho, PERSISTENT } from './support/clients.js';
import { eventually } from './support/eventually.js';
import { restrictedNamespace, secret } from './support/namespace.js';

const namespace = restrictedNamespace('examples');
const clients = clientsIn(namespace);
const applyExample = (name: string) => namespace.kubectl('apply', '-f', `examples/kubernetes/${name}.yaml`);

test('some test applies each example', () => {
  const tests = readdirSync('e2e/cluster').filter((file) => file.endsWith('.test.ts'));
  const source = tests.map((file) => readFileSync(`e2e/cluster/${file}`, 'utf8')).join();

  const unused = readdirSync('examples/kubernetes').filter(
    (file) =>
      !source.includes(`applyExample('${file.replace('.yaml', '')}')`) && !source.includes(`/${file}'`),
  );

  expect(unused).toEqual([]);
});

describe('minimal.yaml', () => {
  test('gives a broker that takes its administrator as soon as it is Ready, and nobody else', async () => {
    await applyExample('minimal');
    await namespace.kubectl('wait', '--for=condition=Ready', 'mercuriobroker/mqtt', '--timeout=3m');

    const admin = await clients.admin('mqtt');

    await expectEcho(admin, 'any/topic');
    await admin.subscribe('$SYS/broker/version');
    await eventually(() => expect(admin.payloads).toHaveLength(2));
    await expect(clients.connect('mqtt')).rejects.toThrow('Not authorized');
    expect(await namespace.settled('mqtt')).toMatchObject({
      activePod: 'mqtt-0',
      adminSecret: 'mqtt-admin',
      endpoints: [{ listener: 'mqtt', url: `mqtt://mqtt.${namespace.name}.svc:1883` }],
    });
    expect(await namespace.kubectl('get', 'mqb', 'mqtt')).toMatch(
      /READY +ACTIVE +VERSION.*\nmqtt +True +mqtt-0 +\d+\./,
    );
    expect((await namespace.get('Service', 'mqtt')).spec.ports.map(({ port }) => port)).toEqual([1883]);
  });

  test('its administrator may use the management API, and mercurioctl works in the pod with no flags', async () => {
    const { username, password } = await namespace.secretData('mqtt-admin');
    const createConnection = () => clients.dial('mqtt-management', { port: 15_672 });

    const users = await eventually(async () => {
      const call = request({ createConnection, path: '/api/users', auth: `${username}:${password}` });
      return text((await once(call.end(), 'response'))[0]);
    });
    const info = await namespace.kubectl('exec', 'mqtt-0', '--', 'mercurioctl', 'broker', 'info', '--json');

    expect(users).toContain('"name":"admin"');
    await namespace.kubectl(
      'exec',
      'mqtt-0',
      '--',
      'mercurioctl',
      'pub',
      '-t',
      'hello',
      '-m',
      'world',
      '--retain',
    );
    expect(
      await namespace.kubectl('exec', 'mqtt-0', '--', 'mercurioctl', 'sub', '-t', 'hello', '--count', '1'),
    ).toBe('world');
    expect(JSON.parse(info)).toMatchObject({ role: 'active' });
  });

  test("one device's failed logins ban nobody who shares its address", async () => {
    const connected = await clients.admin('mqtt');

    for (let attempt = 0; attempt < 12; attempt++) {
      await expect(clients.admin('mqtt', { password: 'wrong' })).rejects.toThrow('Bad User Name or Password');
    }

    await expectEcho(await clients.admin('mqtt'), 'newcomer');
    await expectEcho(connected, 'resident');
  });

  test('its data outlives the broker, and comes back with the next of its name', async () => {
    const session = { ...PERSISTENT, clientId: 'sleeper' };
    const sleeper = await clients.admin('mqtt', session);
    await sleeper.subscribe('kept');
    await sleeper.client.endAsync();
    await (await clients.admin('mqtt')).publish('kept', 'queued');

    await namespace.kubectl('delete', 'mercuriobroker/mqtt', '--cascade=foreground');
    await eventually(async () => {
      expect([await namespace.get('Pod', 'mqtt-0'), await namespace.get('Secret', 'mqtt-admin')]).toEqual([
        undefined,
        undefined,
      ]);
    });
    await applyExample('minimal');
    await namespace.settled('mqtt');

    await (await clients.admin('mqtt', session)).receives('queued');
  });
});

describe('tls-jwt.yaml', () => {
  const authority = new Authority();
  const issuer = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const tlsSecret = ({ cert, key }) => ({
    ...secret('secure-tls', { 'tls.crt': cert, 'tls.key': key }),
    type: 'kubernetes.io/tls',
  });
  const jwtSecret = ({ publicKey }) =>
    secret('secure-jwt', { 'public.pem': publicKey.export({ type: 'spki', format: 'pem' }) });
  async function connect(options: object = {}, { privateKey } = issuer) {
    const claims = { sub: 'ada', iss: 'https://issuer.example.com', aud: 'mqtt' };
    const password = await new SignJWT(claims)
      .setProtectedHeader({ alg: 'ES256' })
      .setExpirationTime('1h')
      .sign(privateKey);
    return clients.connect('secure', {
      port: 8883,
      tls: { ca: authority.cert },
      username: 'ada',
      password,
      ...options,
    });
  }
  const servedSerial = async () => (await connect()).client.stream.getPeerCertificate().serialNumber;

  test('names the Secret that it lacks, and then takes tokens over TLS and WebSocket', async () => {
    await applyExample('tls-jwt');
    expect(await namespace.degraded('secure', 'SecretNotFound')).toBe('there is no Secret secure-tls');

    await namespace.apply(tlsSecret(authority.issue()), jwtSecret(issuer));
    await namespace.settled('secure');
    await namespace.loaded('MercurioPermissionGroup', 'token-holders');

    await expectEcho(await connect(), 'users/ada/tls');
    await expectEcho(await connect({ port: 443, webSocket: true }), 'users/ada/wss');
    await expect((await connect()).publish('users/bob/x', 'no')).rejects.toThrow('Not authorized');
  });

  test('a rotated certificate or key applies with no disconnect, and a bad one is reported and ignored', async () => {
    const connected = await connect();
    const pod = await namespace.uid('Pod', 'secure-0');
    const [second, third] = [authority.issue(), authority.issue()];
    const isServed = async ({ cert }) =>
      expect(await servedSerial()).toBe(new X509Certificate(cert).serialNumber);

    await namespace.apply(tlsSecret(second));
    await eventually(() => isServed(second));
    await namespace.apply(tlsSecret({ cert: third.cert, key: second.key }));
    expect(await namespace.degraded('secure', 'ReloadFailed')).toContain('secure-tls');
    await isServed(second);
    await namespace.apply(tlsSecret(third));
    await eventually(() => isServed(third));
    await expectEcho(connected, 'users/ada/still');
    const nextIssuer = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    await namespace.apply(jwtSecret(nextIssuer));
    await eventually(() => connect({}, nextIssuer));

    await expect(connect()).rejects.toThrow('Connection refused');
    await namespace.settled('secure');
    const { metadata, status } = await namespace.get('Pod', 'secure-0');
    expect([metadata.uid, status.containerStatuses[0].restartCount]).toEqual([pod, 0]);
  });
});
