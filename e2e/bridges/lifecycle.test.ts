import { stringify } from 'smol-toml';
import { expect, test } from 'vitest';
import { as, passwordFile } from '../access/support.js';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, prepareBroker, RawClient, runMercuriod, startBroker } from '../support/index.js';
import {
  bridgeTo,
  clientOf,
  grantSubscription,
  publishMany,
  QOS1,
  reconfigure,
  retainedOn,
  startMosquitto,
  startScriptedRemote,
  untilState,
} from './support.js';

const OUT = [{ pattern: 't/#', qos: 1 }];

test('a reload leaves an unchanged bridge alone, keeps the queue of a changed one and ends a removed one', async () => {
  const [steadyRemote, remote] = [await startScriptedRemote(), await startScriptedRemote()];
  const steady = bridgeTo(steadyRemote.port, []);
  const topics = [{ pattern: 'old/#', qos: 1 }, ...OUT, { pattern: 'from/old', direction: 'in' }];
  const bridge = bridgeTo(remote.port, topics);
  const near = await startBroker({ bridges: [steady, bridge] });
  const steadyLink = await steadyRemote.accept();
  const first = await remote.accept();
  await grantSubscription(first);
  await untilState(near, bridge, 1);
  const publisher = await clientOf(near);
  await publisher.publish('old/x', 'no longer wanted', QOS1);
  await publisher.publish('t/x', 'unacknowledged', QOS1);

  const changed = { ...bridge, topics: [...OUT, { pattern: 'from/new', direction: 'in' }] };
  await reconfigure(near, { bridges: [steady, changed], server: { max_inflight: 5 } });
  const second = await remote.accept({ sessionPresent: true });

  expect(await second.take('unsubscribe')).toMatchObject({ unsubscriptions: ['from/old'] });
  expect(await grantSubscription(second)).toMatchObject({ topic: 'from/new', rh: 0 });
  expect(await second.next('publish')).toMatchObject({ topic: 't/x', dup: true });
  expect(await near.dropped('bridge_unroutable')).toBe(1);
  expect(await near.waitForLog('changes outside [[bridges]] need a restart')).toMatchObject({
    sections: ['server'],
  });

  const broken = { ...changed, password_file: 'missing' };
  expect(await reconfigure(near, { bridges: [broken] })).toMatchObject({ failed: 1 });
  expect(second.closed).toBe(false);

  await reconfigure(near, { bridges: [steady] });
  expect(await second.waitForClose()).toMatchObject([{ cmd: 'disconnect', reasonCode: 4 }]);
  expect(await near.dropped('session_ended')).toBe(1);
  expect(await (await near.get('/metrics')).text()).not.toContain(bridge.name);
  expect(Object.values(await retainedOn(near, '$SYS/broker/connection/#'))).toEqual(['1']);
  expect([steadyLink.closed, steadyLink.inbox]).toEqual([false, []]);
});

test('a file added to include_dir starts a bridge, and a changed password_file is used, with no signal', async () => {
  const remote = await startScriptedRemote();
  const near = await startBroker(
    { include_dir: 'conf.d' },
    { files: { 'conf.d/.keep': '', secret: '\ufeff old pä \r\n' } },
  );
  const bridge = bridgeTo(remote.port, [], { username: 'u', password_file: 'secret' });

  near.writeFiles({ 'conf.d/hub.toml': stringify({ bridges: [bridge] }) });
  const first = await remote.accept();
  near.writeFiles({ secret: 'new' });
  await near.waitForLog((line) => line.msg === 'reloaded' && line.item === 'bridge-credentials');

  expect([String(first.hello.password), first.closed]).toEqual([' old pä ', false]);
  first.drop();
  expect(String((await remote.next()).hello.password)).toBe('new');
});

test('Mosquitto bridges in past an ACL that lets it write its state', async () => {
  const acl = 'user site\ntopic t/#\ntopic write $SYS/broker/connection/site/state\n';
  const auth = { enabled: true, password_file: 'passwd', acl_file: 'acl' };
  const hub = await startBroker({ auth }, { files: { passwd: passwordFile('site'), acl } });
  const here = await hub.connect(as('site'));
  await here.subscribe('t/#', QOS1);
  const login = ['remote_clientid site', 'remote_username site', `remote_password ${as('site').password}`];
  const far = await startMosquitto([
    'connection hub',
    `address 127.0.0.1:${hub.port}`,
    ...login,
    'topic t/# out 1',
  ]);

  await (await clientOf(far)).publish('t/x', 'arrived', { qos: 1, retain: true });

  expect(await here.receivePayloads(1)).toEqual(['arrived']);
});

test('a bridge is outside the access rules and the limits for clients', async () => {
  const remote = await startScriptedRemote();
  const bridge = bridgeTo(remote.port, [{ pattern: '#', direction: 'both', qos: 1 }]);
  const limits = { max_publish_rate: 1, publish_rate_grace: 1, max_sessions: 1, max_session_expiry: 1 };
  const near = await startBroker(
    { server: { ...limits, clientid_prefixes: ['c'] }, auth: { acl_file: 'acl' }, bridges: [bridge] },
    { files: { acl: 'topic read down\ntopic write up\n' } },
  );
  const client = await near.connect({ clean: false, properties: { sessionExpiryInterval: 1 } });
  await client.subscribe('down', QOS1);
  await client.publish('up', 'sent', QOS1);
  const link = await remote.accept();
  await grantSubscription(link);

  expect(await link.receivePayloads(1)).toEqual(['sent']);
  await publishMany(link, 'down', ['1', '2', '3', '4']);
  expect(await client.receivePayloads(4)).toEqual(['1', '2', '3', '4']);
});

test('mutual TLS to Mercurio and to Mosquitto, whose certificates are checked', async () => {
  const authority = new Authority();
  const files = { ...serverFiles(authority.issue()), ca: authority.cert };
  const [ourPort, theirPort] = [await freePort(), await freePort()];
  const hub = await startBroker(
    { listeners: [{ port: ourPort, tls: { ...SERVER_TLS, ca_path: 'ca' } }] },
    { files },
  );
  const mosquitto = await startMosquitto(
    [
      `listener ${theirPort} 127.0.0.1`,
      'cafile ca',
      'certfile server.crt',
      'keyfile server.key',
      'require_certificate true',
    ],
    files,
  );
  const tls = { ca_path: 'ca', cert_path: 'cert', key_path: 'key' };
  const good = [bridgeTo(ourPort, OUT, { tls }), bridgeTo(theirPort, OUT, { tls, host: 'localhost' })];
  const stranger = bridgeTo(ourPort, OUT, { tls: { enabled: true } });
  const misnamed = bridgeTo(ourPort, OUT, { tls: { ...tls, server_name: 'hub.example.com' } });
  const near = await startBroker(
    { bridges: [...good, stranger, misnamed] },
    { files: { ...files, ...authority.issue('site') } },
  );
  const clients = [await clientOf(hub, 't/#'), await clientOf(mosquitto, 't/#')];

  await (await clientOf(near)).publish('t/x', 'secret', QOS1);

  for (const client of clients) expect(await client.receivePayloads(1)).toEqual(['secret']);
  const refusal = await near.waitForLog(({ bridge }) => bridge === stranger.name);
  expect(refusal).toMatchObject({
    msg: 'bridge cannot connect',
    cause: expect.stringMatching(/certificate/),
  });
  expect((await near.waitForLog(({ bridge }) => bridge === misnamed.name)).cause).toMatch(
    /hub.example.com.* is not in the cert/,
  );
});

test('a broker that has lost its state frees the QoS 2 ids that the remote still holds', async () => {
  const far = await startMosquitto();
  const there = await clientOf(far, 't/#');
  const earlier = await RawClient.open(far.port);
  await earlier.connect({ clientId: 'site', clean: false, properties: { sessionExpiryInterval: 600 } });
  earlier.send(earlier.publishPacket('t/x', 'before', { qos: 2, messageId: 1 }));
  await earlier.take('pubrec');
  earlier.drop();

  const near = await startBroker({
    bridges: [bridgeTo(far.port, [{ pattern: 't/#', qos: 2 }], { client_id: 'site' })],
  });
  await (await clientOf(near)).publish('t/x', 'after', { qos: 2 });

  expect(await there.receivePayloads(2)).toEqual(['before', 'after']);
});

test('--check reads the files of a bridge and contacts nobody', async () => {
  const remote = await startScriptedRemote();
  const bridge = bridgeTo(remote.port, OUT, { username: 'u', password_file: 'secret' });
  const near = await prepareBroker({ bridges: [bridge] }, { files: { secret: 'one\n' } });
  const check = () => runMercuriod(['--check', '-c', near.configFile]);

  expect(await check()).toMatchObject({ code: 0, stderr: '' });
  expect(remote.arrivals).toEqual([]);
  near.writeFiles({ secret: 'one\ntwo\n' });
  expect(await check()).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/secret: must hold the password alone/),
  });
});
