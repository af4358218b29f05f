import { expect, test } from 'vitest';
import { as, passwordFile } from '../access/support.js';
import { countRows, describePostgres, newSqlite } from '../storage/databases.js';
import { prepareBroker, startBroker, until } from '../support/index.js';
import {
  bothWays,
  bridgeTo,
  clientOf,
  grantSubscription,
  numbers,
  payloadsBefore,
  publishMany,
  QOS1,
  RETAINED,
  startMosquitto,
  startScriptedRemote,
  untilDrained,
  untilState,
} from './support.js';

const OUT = [{ pattern: 't/#', qos: 2 }];

describePostgres('a bridge of a standby pair', (newDatabase) => {
  test('5,000 messages outlast an outage, a new password and a failover, in order', async () => {
    const auth = { enabled: true, allow_anonymous: true, password_file: 'passwd' };
    const hub = await startBroker({ auth }, { files: { passwd: passwordFile('site') } });
    const there = await clientOf(hub, 't/#');
    const bridge = bridgeTo(hub.port, OUT, { username: 'site', password_file: 'secret' });
    const config = { storage: { ...(await newDatabase()).storage, standby: true }, bridges: [bridge] };
    const active = await startBroker(config, { files: { secret: 'outdated' } });
    const standby = await startBroker(config, { files: { secret: 'outdated' }, waitForReady: false });
    await standby.waitForLog('standing by');

    await publishMany(await clientOf(active), 't/x', numbers(5000));
    expect([await active.metric('bridge_messages_queued'), await active.metric('bridge_connected')]).toEqual([
      5000, 0,
    ]);
    standby.writeFiles({ secret: `${as('site').password}\n` });
    standby.signal('SIGHUP');
    await standby.waitForLog('reload finished');
    await active.stop('SIGKILL');

    expect(await there.receivePayloads(5000)).toEqual(numbers(5000));
    await untilState(standby, bridge, 1);
    await untilDrained(standby, bridge);
  });
});

test('an inbound message is acknowledged only once it is stored, and QoS 2 goes on exactly after a crash', async () => {
  const [database, remote] = [await newSqlite(), await startScriptedRemote()];
  const bridge = bridgeTo(remote.port, bothWays('t/#', 2));
  const near = await startBroker({ storage: database.storage, bridges: [bridge] });
  const first = await remote.accept();
  await grantSubscription(first);
  await untilState(near, bridge, 1);
  const reader = { clientId: 'reader', clean: false, properties: { sessionExpiryInterval: 600 } };
  await (await near.connect(reader)).subscribe('t/in', QOS1);
  await (await clientOf(near)).publish('t/out', 'outbound', { qos: 2 });
  const { messageId } = await first.next('publish');
  first.send({ cmd: 'pubrec', messageId });
  await first.next('pubrel');

  const unblock = await database.block();
  const inbound = first.publishPacket('t/in', 'inbound', { qos: 2 });
  first.send(inbound);
  await until(async () => (await near.metric('bridge_messages_received_total')) === 1);
  await near.metric('bridge_connected');
  expect(first.inbox).toEqual([]);
  await unblock();
  await first.next('pubrec');
  await near.restart('SIGKILL');

  const second = await remote.accept({ sessionPresent: true });
  expect(await second.take('pubrel')).toMatchObject({ messageId });
  second.send({ ...inbound, dup: true });
  await second.take('pubrec');
  await second.publish('t/in', 'end', QOS1);
  expect(await payloadsBefore(await near.connect(reader), 'end')).toEqual(['inbound']);
  expect(second.inbox.map(({ cmd }) => cmd)).toEqual(['subscribe']);
});

test('on 3.1.1, subscribing anew after a restart brings back none of our retained messages', async () => {
  const far = await startMosquitto();
  const bridge = bridgeTo(far.port, [{ ...bothWays('t/#')[0], remote_prefix: 'far/' }], {
    protocol_version: 'mqttv311',
  });
  const near = await startBroker({ storage: (await newSqlite()).storage, bridges: [bridge] });
  await untilState(near, bridge, 1);
  await (await clientOf(near)).publish('t/state', 'ours', RETAINED);
  await untilDrained(near, bridge);
  const reader = { clientId: 'reader', clean: false, properties: { sessionExpiryInterval: 600 } };
  await (await near.connect(reader)).subscribe('t/#', { qos: 1, rh: 2 });

  await near.restart();
  await untilState(near, bridge, 1);

  const there = await clientOf(far);
  await there.publish('far/t/state', 'ours', RETAINED);
  await there.publish('far/t/end', 'end', QOS1);
  expect(await payloadsBefore(await near.connect(reader), 'end')).toEqual(['ours']);
});

test('all that was in flight at a crash is sent again as a repeat, and the rest in order', async () => {
  const remote = await startScriptedRemote();
  const bridge = bridgeTo(remote.port, OUT, { max_inflight: 100 });
  const near = await startBroker({ storage: (await newSqlite()).storage, bridges: [bridge] });
  await publishMany(await clientOf(near), 't/x', numbers(150));
  const first = await remote.accept();
  await until(() => first.inbox.length === 100);

  await near.restart('SIGKILL');

  const link = await remote.accept({ sessionPresent: true });
  for (const payload of numbers(100))
    expect(await link.receive()).toMatchObject({ payload: Buffer.from(payload), dup: true });
  expect(await link.receivePayloads(50)).toEqual(numbers(150).slice(100));
});

test('the way that a message came survives a restart, and a bridge removed meanwhile leaves nothing stored', async () => {
  const database = await newSqlite();
  const [a, b, c] = [await prepareBroker(), await prepareBroker(), await prepareBroker()];
  const onward = bridgeTo(c.port, OUT);
  a.writeConfig({ bridges: [bridgeTo(b.port, OUT)] });
  b.writeConfig({ storage: database.storage, bridges: [onward] });
  c.writeConfig({ bridges: [bridgeTo(a.port, OUT)] });
  await b.start();
  await a.start();
  await (await clientOf(a)).publish('t/x', 'round', QOS1);
  await until(
    async () => (await a.metric('bridge_messages_sent_total')) > (await a.metric('bridge_messages_queued')),
  );

  await b.stop('SIGKILL');
  await c.start();
  await b.start();
  await until(async () => (await a.dropped('bridge_loop')) === 1);
  expect(await a.metric('bridge_messages_sent_total')).toBe(1);

  await c.stop();
  await untilState(b, onward, 0);
  await (await clientOf(b)).publish('t/x', 'stranded', QOS1);
  await b.stop();
  b.writeConfig({ storage: database.storage });
  await a.stop();
  await b.start();
  expect(await b.waitForLog('ended the session of a removed bridge')).toMatchObject({ level: 'warn' });
  await until(async () => (await countRows(database, 'messages')) === 0);
  expect(await b.metric('subscriptions')).toBe(0);
});
