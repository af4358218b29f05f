import { expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, sharedBroker, startBroker } from '../support/index.js';
import {
  as,
  command,
  loginCode,
  NOT_AUTHORIZED,
  openTls,
  PERSISTENT,
  passwordFile,
  reload,
  topicsReceived,
} from './support.js';

const acl = `
topic read public/#
pattern dev/%c/#
user root
topic #
topic $CONTROL/broker/v1
topic $CONTROL/broker/v1/explainAccess
topic read $CONTROL/broker/v1/response
user alice
topic t/#
topic deny t/secret
topic tenant/inside
`;
const passwd = passwordFile('root', 'alice');
const auth = { enabled: true, allow_anonymous: true, password_file: 'passwd', acl_file: 'acl' };
const authority = new Authority();
const [mounted, mutual, unchecked] = [await freePort(), await freePort(), await freePort()];
const listeners = [
  { port: mounted, mount_point: 'tenant/' },
  { port: mutual, tls: { ...SERVER_TLS, ca_path: 'ca', identity_as_username: true } },
  { port: unchecked, auth: { acl_file: 'acl' } },
];
const broker = sharedBroker(
  { auth, listeners, logging: { level: 'debug' } },
  { files: { acl, passwd, ca: authority.cert, ...serverFiles(authority.issue()) } },
);
const QOS1 = { qos: 1 } as const;

test('a filter is granted if something under it is readable, and each delivery is checked', async () => {
  const [alice, root] = [await broker.connect(as('alice')), await broker.connect(as('root'))];
  const subscriptions = ['#', '$SYS/#', 't/secret'].map((topic) => ({ topic, qos: 0 as const }));
  alice.send({ cmd: 'subscribe', messageId: 1, subscriptions });
  expect((await alice.take('suback')).granted).toEqual([0, NOT_AUTHORIZED, NOT_AUTHORIZED]);
  for (const topic of ['t/1', 't/secret', 'u/1', 'public/x', 't']) await root.publish(topic);
  expect(await topicsReceived(alice)).toEqual(['t/1', 't']);
});

test('an administrator can see which rule decided, and may run only the commands granted', async () => {
  const root = await broker.connect(as('root'));
  await root.subscribe('$CONTROL/broker/v1/response');
  const question = { command: 'explainAccess', username: 'alice', access: 'read', topic: 't/secret' };
  expect(await command(root, '$CONTROL/broker/v1', question, { command: 'listBans' })).toMatchObject([
    { data: { allowed: false, because: expect.stringMatching(/acl, line 11: topic deny t\/secret$/) } },
    { code: 'notAuthorized' },
  ]);
  expect(await root.publish('$CONTROL/other', '', QOS1)).toBe(NOT_AUTHORIZED);
});

test('a member of a shared subscription gets only what it may read, and the others get the rest', async () => {
  const [alice, worker, root] = await Promise.all(
    ['alice', 'root', 'root'].map((name) => broker.connect(as(name))),
  );
  for (const member of [alice, worker]) await member.subscribe('$share/g/t/+');
  for (let sent = 0; sent < 100; sent++) root.send(root.publishPacket('t/secret'));
  await root.ping();
  expect([(await topicsReceived(alice)).length, (await topicsReceived(worker)).length]).toEqual([0, 100]);
});

test.each(['+', '#', 'd1/x', ''])('the client id %j opens no other device', async (clientId) => {
  const client = await broker.connect({ clientId });
  await client.subscribe('#');
  await (await broker.connect(as('root'))).publish('dev/d1/x/y');
  expect(await client.publish('dev/d1/x/y', '', QOS1)).toBe(NOT_AUTHORIZED);
  expect(await topicsReceived(client)).toEqual([]);
});

test.each(['cmd/all', '$SYS/x', '$CONTROL/x'])(
  'a will on %s refuses the CONNECT, and is logged',
  async (topic) => {
    const will = { topic, payload: Buffer.from('x'), retain: true };
    expect(await loginCode(broker, as('alice', { will }))).toBe(NOT_AUTHORIZED);
    await broker.waitForLog((line) => line.msg === 'not authorized to publish' && line.topic === topic);
  },
);

test('a topic alias does not carry a forbidden topic past the check', async () => {
  const alice = await broker.connect(as('alice'));
  const aliased = { ...QOS1, properties: { topicAlias: 1 } };
  expect(await alice.publish('t/open', '', aliased)).toBeLessThan(0x80);
  expect([await alice.publish('t/secret', '', aliased), await alice.publish('', '', aliased)]).toEqual([
    NOT_AUTHORIZED,
    NOT_AUTHORIZED,
  ]);
});

test('rules see topics with their mount point', async () => {
  const alice = await broker.connect(as('alice', { port: mounted }));
  expect([await alice.subscribe('inside'), await alice.subscribe('t/1')]).toEqual([0, NOT_AUTHORIZED]);
});

test("a certificate's name overrides CONNECT, and a name that nothing checked is anonymous", async () => {
  const holder = await openTls(mutual, { ca: authority.cert, ...authority.issue('alice') });
  await holder.connect(as('root'));
  expect([await holder.subscribe('t/1'), await holder.subscribe('u')]).toEqual([0, NOT_AUTHORIZED]);
  const claimant = await broker.connect(as('root', { port: unchecked }));
  expect([await claimant.subscribe('public/#'), await claimant.subscribe('u')]).toEqual([0, NOT_AUTHORIZED]);
});

test('a revocation stops live messages, the backlog, wills and retained messages', async () => {
  const own = await startBroker(
    { auth, server: { check_retain_source: true }, logging: { level: 'debug' } },
    { files: { acl, passwd } },
  );
  const root = await own.connect(as('root'));
  const away = await own.connect(as('alice', { clientId: 'away', ...PERSISTENT }));
  await away.subscribe('t/+', QOS1);
  await away.disconnect();
  const alice = await own.connect(
    as('alice', { will: { topic: 't/will', payload: Buffer.from('x'), retain: true } }),
  );
  await alice.publish('t/hers', 'x', { ...QOS1, retain: true });
  await root.publish('t/his', 'x', { ...QOS1, retain: true });
  await alice.subscribe('t/+');
  expect(await topicsReceived(alice)).toEqual(['t/hers', 't/his']);

  await reload(own, { acl: 'user root\ntopic #\nuser alice\ntopic t/kept' });
  for (const topic of ['t/live', 't/kept']) await root.publish(topic, 'x', QOS1);
  expect(await topicsReceived(alice)).toEqual(['t/kept']);
  await root.subscribe('t/+');
  await alice.hangUp();
  expect(await topicsReceived(root)).toEqual(['t/his']);
  await own.waitForLog(({ msg, topic }) => msg === 'not authorized to publish' && topic === 't/will');
  expect(await topicsReceived(await own.connect(as('alice', { clientId: 'away', ...PERSISTENT })))).toEqual([
    't/kept',
  ]);
});

test('combining accents are reported by line, and do not open what a denial looks like', async () => {
  const files = { acl: 'topic #\ntopic deny cafe\u0301' };
  const own = await startBroker({ auth: { acl_file: 'acl' } }, { files });
  expect(await own.waitForLog(/combining character/)).toMatchObject({ level: 'warn', line: 2 });
  expect(await (await own.connect()).publish('caf\u00e9', '', QOS1)).toBe(NOT_AUTHORIZED);
});
