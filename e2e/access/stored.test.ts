import { expect, test } from 'vitest';
import { describePostgres, newSqlite } from '../storage/databases.js';
import { startBroker, type TestBroker } from '../support/index.js';
import {
  ADMIN,
  ADMINISTRATIVE,
  apiOf,
  as,
  BAD_LOGIN,
  BANNED,
  definitionsFile,
  ENTRY,
  groupsConfig,
  loginCode,
  NOT_AUTHORIZED,
  PERSISTENT,
  passwordFile,
  scram,
  topicsReceived,
} from './support.js';

const GROUPS = '/mqtt/permission-groups';

async function decoySalt(broker: TestBroker) {
  const client = await broker.open();
  return (await scram(client, { username: 'nobody', password: 'x' })).salt;
}

describePostgres('access changes', (newDatabase) => {
  test('are stored before they are answered, and so reach a standby and outlast a restart', async () => {
    const database = await newDatabase();
    const start = async () =>
      startBroker(
        await groupsConfig(
          { password_file: 'passwd' },
          { storage: { ...database.storage, standby: true, lease_timeout: 60 } },
        ),
        {
          files: { ...definitionsFile(), passwd: passwordFile('outsider') },
          waitForReady: false,
        },
      );
    const first = await start();
    await first.waitForLog('ready');
    const second = await start();
    await second.waitForLog('standing by');
    expect(await apiOf(second).status('GET', '/users')).toBe(503);

    const api = apiOf(first);
    await api.put('/vhosts/fleet');
    for (const user of ['d1', 'banned', 'deleted']) {
      await api.put(`/users/${user}`, { password: `${user}-secret` });
      await api.put(`/permissions/fleet/${user}`, ENTRY);
    }
    await api.delete('/users/deleted');
    await api.delete(`${GROUPS}/fleet/default`);
    await api.put(`${GROUPS}/fleet/devices`);
    await api.put(`${GROUPS}/fleet/devices/members/d1`);
    await api.put(`${GROUPS}/fleet/devices/rules/own`, { pattern: '{username}', write: true });
    const [exported, salt] = [await api.get('/definitions'), await decoySalt(first)];

    const banned = await first.connect(as('fleet:banned'));
    const release = await database.block();
    let isAnswered = false;
    const ban = api.post('/commands/addBan', { type: 'username', value: 'fleet:banned' }).then(() => {
      isAnswered = true;
    });
    await banned.expectClose(ADMINISTRATIVE);
    await api.get('/vhosts');
    expect(isAnswered).toBe(false);
    await release();
    await ban;

    const expectAllKept = async (broker: TestBroker) => {
      await broker.waitForLog('ready');
      expect([await apiOf(broker).get('/definitions'), await decoySalt(broker)]).toEqual([exported, salt]);
      expect([
        await loginCode(broker, as('fleet:banned')),
        await loginCode(broker, as('fleet:deleted')),
      ]).toEqual([BANNED, BAD_LOGIN]);
      const device = await broker.connect(as('fleet:d1'));
      expect(await device.publish('d1', '', { qos: 1 })).toBeLessThan(0x80);
      expect(await device.publish('d2', '', { qos: 1 })).toBe(NOT_AUTHORIZED);
    };
    await first.stop('SIGKILL');
    await expectAllKept(second);
    await second.restart('SIGKILL');
    await expectAllKept(second);
  });
});

test('what leaves definitions_file while the broker is down leaves nothing to a successor', async () => {
  const { storage } = await newSqlite();
  const withBob = definitionsFile({
    users: [ADMIN, { name: 'bob', password: 'bob-secret' }],
    vhosts: [{ name: 'fleet' }],
    permissions: [{ user: 'bob', vhost: 'fleet' }],
  });
  const broker = await startBroker(await groupsConfig({}, { storage }), { files: withBob });
  await apiOf(broker).put(`${GROUPS}/%2f/staff`);
  await apiOf(broker).put(`${GROUPS}/%2f/staff/members/bob`);
  const device = as('fleet:bob', { clientId: 'd1', ...PERSISTENT });
  await (await broker.connect(device)).publish('kept', 'x', { qos: 1, retain: true });
  const leftAfter = async (...files: Record<string, string>[]) => {
    for (const each of files) {
      await broker.stop();
      broker.writeFiles(each);
      await broker.start();
    }
    const client = await broker.connect(device);
    await client.subscribe('#');
    return [
      client.connack.sessionPresent,
      await topicsReceived(client),
      await apiOf(broker).get(`${GROUPS}/%2f/staff/members`),
    ];
  };
  expect(await leftAfter(withBob)).toEqual([true, ['kept'], [{ username: 'bob' }]]);
  expect(await leftAfter(definitionsFile(), withBob)).toEqual([false, [], []]);
});
