import { Validator } from '@seriousme/openapi-schema-validator';
import { expect, test } from 'vitest';
import { COMMANDS } from '../../broker/src/admin/commands/table.js';
import { apiOf, managementPort, passwordFile, reload, startService } from '../access/support.js';
import { freePort, sharedBroker, startBroker, until } from '../support/index.js';
import { ADMIN_FILES, adminConfig, ctlOf, SOCKET } from './support.js';

const TOPIC = '$CONTROL/broker/v1';

const broker = sharedBroker(() => adminConfig(), { files: ADMIN_FILES });
const api = apiOf(broker);

test('with no logins at all it still needs an administrator, and says how to make one', async () => {
  const open = await startBroker({ admin: SOCKET, management: { port: await freePort() } });

  const { status, body } = await apiOf(open, 'root:anything').call('GET', '/commands/getBrokerInfo');

  expect(status).toBe(401);
  const [, advice = ''] = /"mercurioctl (.*?)"/.exec(body.reason) ?? [];
  await ctlOf(open).text(`${advice.replace('NAME', 'root')} --password-stdin`, { stdin: '\ufeffsécret\r\n' });
  expect(await apiOf(open, 'root:sécret').status('GET', '/commands/getBrokerInfo')).toBe(200);
});

test("a user of any listener's logins gets in by an explicit grant, and only to the commands granted", async () => {
  const auth = { enabled: true, password_file: 'passwd', acl_file: 'acl' };
  const acl = `user ops\ntopic ${TOPIC}\ntopic ${TOPIC}/listClients\nuser device\ntopic #\n`;
  const own = await startBroker(
    { admin: SOCKET, management: { port: await freePort() }, listeners: [{ port: await freePort(), auth }] },
    { files: { passwd: passwordFile('ops', 'device'), acl } },
  );
  const status = (login: string, name = 'listClients') =>
    apiOf(own, login).status('POST', `/commands/${name}`);
  await ctlOf(own).text('user add ops --password namesake');

  expect(await status('ops:ops-secret')).toBe(200);
  expect(await status('ops:ops-secret', 'reload')).toBe(403);
  expect(await status('device:device-secret')).toBe(403);
  expect(await status('ops:namesake')).toBe(403);
  expect(await status('ops:wrong')).toBe(401);
  await reload(own, { passwd: passwordFile('device') });
  expect(await status('ops:ops-secret')).toBe(401);
});

test('a superuser of [auth.http] gets in, and a service that is down is no wrong password', async () => {
  let isUp = true;
  const { url } = await startService((path, { username }) =>
    !isUp ? 500 : path.startsWith('/user') || username === 'boss' ? 200 : 403,
  );
  const http = { user_url: `${url}/user?key=hush`, superuser_url: `${url}/super` };
  const own = await startBroker({ auth: { enabled: true, http }, management: { port: await freePort() } });

  const config = await apiOf(own, 'boss:x').get('/commands/getConfig');

  expect(config.auth.http).toMatchObject({ user_url: '<redacted>', superuser_url: http.superuser_url });
  expect(await apiOf(own, 'clerk:x').status('GET', '/commands/getConfig')).toBe(403);
  isUp = false;
  expect(await apiOf(own, 'other:x').status('GET', '/commands/getConfig')).toBe(503);
});

test('a token stands for a login until it is given back, and cannot prolong itself', async () => {
  const bearer = { authorization: `Bearer ${(await api.post('/token')).token}` };
  const status = (method: string, path: string) => api.status(method, path, undefined, bearer);

  expect(await status('GET', '/commands/getLogLevel')).toBe(200);
  expect(await status('POST', '/token')).toBe(401);
  expect(await status('DELETE', '/token')).toBe(204);
  expect(await status('GET', '/commands/getLogLevel')).toBe(401);
});

test.for([
  [{ origin: 'https://elsewhere.example' }, 403],
  [{ origin: 'null' }, 403],
  [{ 'sec-fetch-site': 'cross-site' }, 403],
  [{ 'sec-fetch-site': 'same-site' }, 403],
  [{ 'sec-fetch-site': 'same-origin', origin: 'https://proxy.example' }, 200],
] as const)('a change with %j gets %i', async ([headers, status]) => {
  expect(await api.status('POST', '/commands/reload', undefined, headers)).toBe(status);
});

test.for([
  ['GET', '/commands/reload', undefined, 405],
  ['GET', '/commands/constructor', undefined, 400],
  ['GET', '/commands/listClients?count=1001', undefined, 400],
  ['GET', '/commands/listClients?cuont=1', undefined, 400],
  ['GET', '/commands/listClients?address=10.0.0.0/33', undefined, 400],
  ['GET', '/commands/listClients?address=::ffff:10.0.0.0/104&clientidPrefix=1', undefined, 200],
  ['GET', '/commands/listRetained?vhost=nowhere', undefined, 404],
  ['GET', '/commands/watchMessages?filter=$share/g/a', undefined, 400],
  ['POST', '/commands/deleteRetained?vhost=other', { filter: '#' }, 400],
  ['POST', '/commands/publishMessage', { topic: '$SYS/broker/uptime', payload: '' }, 400],
  ['POST', '/commands/publishMessage', { topic: TOPIC, payload: '' }, 400],
  ['POST', '/commands/publishMessage', { topic: 'a\ud800', payload: '' }, 400],
  ['POST', '/commands/publishMessage', { topic: 'a' }, 400],
  ['POST', '/commands/disconnectClient', { clientid: 'a', reasonCode: 4 }, 400],
  ['POST', '/dynsec/listClients', undefined, 503],
] as const)('%s %s %j gets %i', async ([method, path, body, status]) => {
  expect(await api.status(method, path, body)).toBe(status);
});

test('the OpenAPI document is valid, and has every command with its arguments and result', async () => {
  const document = await api.get('/openapi.json');

  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
  for (const name of Object.keys(COMMANDS))
    expect(document.paths[`/commands/${name}`].post.operationId).toBe(name);
  const { requestBody, responses } = document.paths['/commands/deleteRetained'].post;
  expect(requestBody.content['application/json'].schema).toMatchObject({ required: ['filter'] });
  expect(responses[200].content['application/json'].schema.properties.deleted.type).toBe('integer');
  expect(Object.keys(document.paths)).toEqual(
    expect.arrayContaining(['/dynsec/addRoleACL', '/users/{user}']),
  );
});

test('a watcher gets a sample of a flood, and leaves nothing behind', async () => {
  const leaving = new AbortController();
  const { body } = await fetch(
    `http://127.0.0.1:${managementPort(broker)}/api/commands/watchMessages?filter=flood`,
    {
      headers: { authorization: `Basic ${btoa('admin:admin-secret')}` },
      signal: leaving.signal,
    },
  );
  let text = '';
  const reading = (async () => {
    for await (const chunk of body ?? []) text += Buffer.from(chunk).toString();
  })().catch(() => {});
  const publisher = await broker.connect();

  publisher.send(...Array.from({ length: 300 }, () => publisher.publishPacket('flood', 'x')));
  await until(() => text.includes('{"skipped":true}'));
  expect(text.split('{"skipped"')[0]?.match(/"topic"/g)?.length).toBeLessThan(300);
  await until(async () => {
    await publisher.publish('flood', 'é'.repeat(5000));
    return text.includes(`"payload":"${'é'.repeat(2048)}","properties":{},"size":10000`);
  });

  leaving.abort();
  await reading;
  await until(async () => (await api.get('/commands/listClients?username=admin')).totalCount === 0);
});
