import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AdminError } from '../../admin/command.js';
import { MemoryDocuments } from '../../session/documents.js';
import { JsonFile } from '../json-file.js';
import { Catalog } from './catalog.js';
import { definitionsSchema } from './definitions.js';
import { parseDefinitions } from './definitions-file.js';
import { GroupAuthority } from './group-authority.js';
import { Operations } from './operations.js';
import { exportDefinitions, importDefinitions } from './transfer.js';

const fileOf = (...parts: object[]) =>
  parseDefinitions(parts.map((part) => new JsonFile('f', JSON.stringify(part, undefined, 1))));

function open(documents = new MemoryDocuments(), definitions: object = {}) {
  const catalog = new Catalog(documents, {
    changed: () => {},
    vhostRemoved: () => {},
    storeFailed: expect.unreachable,
  });
  catalog.useFile(fileOf(definitions));
  return { catalog, operations: new Operations(catalog), documents };
}

const FILES = [
  {},
  { mqtt_permissions: [] },
  { users: [{ name: 'u1', password: 'p' }], vhosts: [{ name: 'v' }] },
  { vhosts: [{ name: 'v' }], mqtt_permissions: [{ name: 'g', vhost: 'v', members: ['u2'] }] },
];

test('after any changes, a broker that opens the same store has the same state', async () => {
  const step = fc.tuple(
    fc.nat(13),
    fc.constantFrom('/', 'v'),
    fc.constantFrom('default', 'g'),
    fc.constantFrom('u1', 'u2'),
    fc.constantFrom(...FILES),
  );
  const property = fc.asyncProperty(fc.array(step, { minLength: 30 }), async (steps) => {
    const { catalog, operations, documents } = open();
    let file: object = {};
    for (const [choice, vhost, group, user, nextFile] of steps) {
      const rule = { identifier: user, pattern: user, read: true, write: false };
      const actions = [
        () => operations.putUser({ name: user, password_hash: '' }),
        () => operations.deleteUser(user),
        () => operations.putVhost(vhost),
        () => operations.deleteVhost(vhost),
        () => operations.putPermission(vhost, user, { configure: '', read: '', write: '' }),
        () => operations.deletePermission(vhost, user),
        () => operations.putGroup(vhost, group),
        () => operations.deleteGroup(vhost, group),
        () => operations.putMember(vhost, group, user),
        () => operations.deleteMember(vhost, group, user),
        () => operations.putRule(vhost, group, rule),
        () => operations.deleteRule(vhost, group, user),
        () =>
          importDefinitions(
            catalog,
            definitionsSchema.parse({ mqtt_permissions: [{ name: group, vhost, rules: [rule] }] }),
          ),
        async () => {
          file = nextFile;
          catalog.useFile(fileOf(file));
        },
      ];
      await actions[choice]().catch((error) => expect(error).toBeInstanceOf(AdminError));
    }
    const successor = open(documents, file).catalog;
    expect(exportDefinitions(successor)).toEqual(exportDefinitions(catalog));
    const stored = ['user', 'vhost', 'no-default-group', 'permission', 'group', 'member', 'rule'].map(
      (kind) => documents.all(kind).size,
    );
    expect(stored.reduce((sum, size) => sum + size)).toBe([...successor.stored.entries()].length);
  });
  await fc.assert(property, { seed: 1, numRuns: 80 });
});

test('a change applies only once it is stored, and not at all if that fails', async () => {
  const { catalog, operations, documents } = open();
  let fail = (_error: Error) => {};
  documents.put = () =>
    new Promise((_resolve, reject) => {
      fail = reject;
    });
  const answer = operations.putVhost('v');
  await new Promise(setImmediate);
  expect(catalog.hasVhost('v')).toBe(false);
  fail(new Error('disk full'));
  await expect(answer).rejects.toThrow('disk full');
  expect(catalog.hasVhost('v')).toBe(false);
});

test('a file that gains mqtt_permissions closes its vhosts, and losing the key opens nothing', () => {
  const vhosts = [{ name: 'v' }];
  const { catalog } = open(undefined, { vhosts });
  const groupCounts = () => ['/', 'v'].map((vhost) => catalog.groups(vhost).length);
  expect(groupCounts()).toEqual([1, 1]);
  catalog.useFile(fileOf({ vhosts, mqtt_permissions: [] }));
  catalog.useFile(fileOf({ vhosts }));
  expect(groupCounts()).toEqual([0, 0]);
});

test('a new user gets nothing from an earlier one of the same name', async () => {
  const { catalog, operations } = open();
  await operations.putUser({ name: 'u', password_hash: '' });
  await operations.putPermission('/', 'u', { configure: '', read: '', write: '' });
  await operations.putMember('/', 'default', 'u');
  await operations.deleteUser('u');
  expect([catalog.permission('/', 'u'), catalog.group('/', 'default')?.members]).toEqual([
    undefined,
    new Set(['*']),
  ]);
});

test.each([
  [{ users: [], mqtt_permission: [] }, 'line 3: mqtt_permission: Unrecognized key'],
  [{ users: [{ name: 'a', clientid: 'c' }] }, 'line 5: users[0].clientid: Unrecognized key'],
  [{ users: [{ name: 'a' }, { name: 'a' }] }, 'line 6: users[1]: "a" is defined twice'],
  [{ permissions: [{ user: 'a', vhost: '/' }] }, 'line 4: permissions[0].user: "a" is not among the users'],
])('a fault in a definitions file is found by its line', (definitions, message) => {
  expect(() => fileOf(definitions)).toThrow(`f: ${message}`);
});

test('broken JSON is reported without the passwords in it', () => {
  expect(() => parseDefinitions([new JsonFile('f', '{"users": [\r\n{"password": hunter2}]}')])).toThrow(
    /^f: line 2: not valid JSON: invalid symbol$/,
  );
});

test('several files make one set, in which groups add up and nothing else may repeat', () => {
  const group = (members: string[], identifier: string) => ({
    name: 'g',
    vhost: 'v',
    members,
    rules: [{ identifier, pattern: '#' }],
  });
  const first = { permissions: [{ user: 'a', vhost: 'v' }], mqtt_permissions: [group(['a'], 'r1')] };
  const second = { users: [{ name: 'a' }], vhosts: [{ name: 'v' }] };
  const layer = fileOf(first, second, { mqtt_permissions: [group(['b'], 'r2')] });
  expect(layer.group('v', 'g')).toMatchObject({ members: new Set(['a', 'b']), rules: { size: 2 } });
  expect(layer.withoutDefaultGroup).toEqual(new Set(['/', 'v']));
  expect(() => fileOf(second, second)).toThrow('line 3: users[0]: "a" is also defined in f');
  expect(() => fileOf(first, second, first)).toThrow('rule r1 of group g is also defined');
});

test('a pattern that many groups share serves just their members, as they change', async () => {
  const names = ['u1', 'u2', '*', '$anonymous', '$bridge/b'];
  const goesBy = new Map([
    ['u1', ['u1', '*']],
    [undefined, ['$anonymous']],
    ['$bridge/b', ['$bridge/b']],
  ]);
  const step = fc.tuple(fc.nat(11), fc.constantFrom(...names), fc.boolean());
  const property = fc.asyncProperty(fc.array(step), async (steps) => {
    const { catalog, operations } = open(undefined, { mqtt_permissions: [] });
    const groups = Array.from({ length: 12 }, (_, index) => ({
      name: `g${index}`,
      vhost: '/',
      rules: [{ identifier: 'r', pattern: index < 10 ? 'many' : 'few', read: true }],
    }));
    await importDefinitions(catalog, definitionsSchema.parse({ mqtt_permissions: groups }));
    const authority = new GroupAuthority(catalog);
    for (const [index, member, isAdded] of steps) {
      await operations.putMember('/', `g${index}`, member);
      if (!isAdded) await operations.deleteMember('/', `g${index}`, member);
      for (const topic of ['many', 'few']) {
        const members = catalog
          .groups('/')
          .flatMap(({ rules, members }) => (rules.get('r')?.pattern === topic ? [...members] : []));
        for (const [username, own] of goesBy) {
          const principal = { vhost: '/', realm: '', listener: 'l', mountPoint: '', username, clientId: 'c' };
          const expected = members.some((name) => own.includes(name));
          expect(authority.decide(principal, 'receive', topic).allowed).toBe(expected);
        }
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('an import of a locked vhost locks it, unless its groups were changed here', async () => {
  const { catalog, operations } = open();
  await operations.putVhost('changed');
  await operations.putGroup('changed', 'own');
  const vhosts = ['/', 'changed', 'new'];
  await importDefinitions(
    catalog,
    definitionsSchema.parse({
      vhosts: vhosts.map((name) => ({ name })),
      mqtt_permissions: [{ name: 'g', vhost: '/' }],
    }),
  );
  expect(vhosts.map((vhost) => catalog.groups(vhost).map(({ name }) => name))).toEqual([
    ['g'],
    ['default', 'own'],
    [],
  ]);
});
