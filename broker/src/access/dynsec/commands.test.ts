import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AdminError } from '../../admin/command.js';
import { JsonFile } from '../json-file.js';
import { CHANGES } from './changes.js';
import { Decider } from './decide.js';
import { formatState, parseState } from './file-format.js';
import { QUERIES } from './queries.js';
import { ACL_TYPES, type State } from './state.js';

const parse = (text: string) =>
  parseState(new JsonFile('f', text), { danglingName: expect.unreachable, unknownHash: expect.unreachable });
const stateOf = (file: object) => parse(JSON.stringify(file));
const acl = (acltype: string, topic: string, allow: boolean, priority = 0) => ({
  acltype,
  topic,
  allow,
  priority,
});
const may = (state: State, action, topic: string, username: string | undefined = 'u') =>
  new Decider(state).decide({ username, clientId: 'c' }, action, topic).allowed;

const roles = [
  { rolename: 'yes', acls: [acl('publishClientSend', '#', true)] },
  { rolename: 'no', acls: [acl('publishClientSend', '#', false)] },
];

test("a client's roles come before its groups', each by priority", () => {
  const groups = ['yes', 'no'].map((name) => ({ groupname: name, roles: [{ name, priority: 99 }] }));
  const allowed = (client: object) =>
    may(stateOf({ roles, groups, clients: [{ username: 'u', ...client }] }), 'publish', 't');
  expect(allowed({ roles: ['yes'], groups: ['no'] })).toBe(true);
  expect(allowed({ roles: ['no', { name: 'yes', priority: 1 }] })).toBe(true);
  expect(allowed({ groups: ['yes', { name: 'no', priority: 1 }] })).toBe(false);
});

test('each layout keeps the order of the broker that wrote it, also after a save', () => {
  const mixed = {
    rolename: 'mixed',
    acls: [acl('subscribePattern', '#', true, 5), acl('subscribeLiteral', 't', false)],
  };
  const file = { roles: [...roles, mixed], clients: [{ username: 'u', roles: ['yes', 'no', 'mixed'] }] };
  for (const [key, expected] of [
    ['defaultACLAccess', false],
    ['defaultAclAccess', true],
  ] as const) {
    const state = parse(formatState(stateOf({ ...file, [key]: {} })));
    expect([may(state, 'publish', 't'), may(state, 'subscribe', 't')], key).toEqual([expected, expected]);
  }
});

test('within a role, the matching ACL of the highest priority decides', () => {
  const written = fc.record({
    topic: fc.constantFrom('#', 'a/#', '+/b', 'a/b', 'a/+', 'x'),
    allow: fc.boolean(),
    priority: fc.nat(3),
  });
  const property = fc.property(fc.array(written), (list) => {
    const acls = list.map((each) => ({ ...each, acltype: 'publishClientSend' }));
    const state = stateOf({ roles: [{ rolename: 'r', acls }], clients: [{ username: 'u', roles: ['r'] }] });
    const [first] = list.filter(({ topic }) => topic !== 'x').sort((a, b) => b.priority - a.priority);
    expect(may(state, 'publish', 'a/b')).toBe(first?.allow ?? false);
  });
  fc.assert(property, { seed: 1 });
});

test('a pattern must cover the whole filter, and takes %u and %c as whole levels', () => {
  const acls = ['a/+', 'own/%u/#', 'x%c'].map((topic) => acl('subscribePattern', topic, true));
  const filters = ['a/b', 'a/+', 'a/#', 'own/u/#', 'own/+/x', 'xc'];
  const granted = (allowwildcardsubs: boolean) => {
    const state = stateOf({
      roles: [{ rolename: 'r', acls, allowwildcardsubs }],
      clients: [{ username: 'u', roles: ['r'] }],
    });
    return filters.filter((filter) => may(state, 'subscribe', filter));
  };
  expect([granted(true), granted(false)]).toEqual([['a/b', 'a/+', 'own/u/#'], ['a/b']]);
});

test('a name with no client does not even get the defaults', () => {
  const state = stateOf({ defaultAclAccess: { subscribe: true }, clients: [{ username: 'u' }] });
  expect([may(state, 'receive', 't'), may(state, 'receive', 't', 'stranger')]).toEqual([true, false]);
});

test('modify keeps absent fields and replaces lists', async () => {
  const state = stateOf({
    roles,
    clients: [{ username: 'u', textname: 'U', clientid: 'c', roles: ['yes'] }, { username: 'v' }],
  });
  await CHANGES.createGroup.run(state, { groupname: 'g', clients: [{ username: 'v' }] });
  await CHANGES.modifyClient.run(state, {
    username: 'u',
    clientid: '',
    roles: [{ rolename: 'no', priority: 2 }],
  });
  await CHANGES.modifyGroup.run(state, { groupname: 'g', clients: [{ username: 'u' }] });
  expect(QUERIES.listClients.run(state, { verbose: true })).toEqual({
    totalCount: 2,
    clients: [
      {
        username: 'u',
        textname: 'U',
        roles: [{ rolename: 'no', priority: 2 }],
        groups: [{ groupname: 'g' }],
      },
      { username: 'v', roles: [], groups: [] },
    ],
  });
});

test('a failed command changes nothing, and any state survives a save with no dangling name', async () => {
  const name = fc.constantFrom('a', 'b');
  const refs = (key: string) =>
    fc.option(fc.array(fc.record({ [key]: name }), { maxLength: 2 }), { nil: undefined, freq: 2 });
  const args = fc.record({
    ...{
      username: name,
      groupname: name,
      rolename: name,
      priority: fc.integer({ min: -1, max: 1 }),
      allow: fc.boolean(),
    },
    ...{ acltype: fc.constantFrom(...ACL_TYPES.slice(0, 2)), topic: fc.constantFrom('t', '#/bad') },
    ...{ roles: refs('rolename'), groups: refs('groupname'), clients: refs('username') },
  });
  const succeeded = new Set<string>();
  const names = Object.keys(CHANGES).filter((each) => !/Password|Default/.test(each));
  const property = fc.asyncProperty(
    fc.array(fc.tuple(fc.constantFrom(...names), args), { minLength: 60 }),
    async (steps) => {
      const state = stateOf({});
      for (const [command, written] of steps) {
        const before = formatState(state);
        try {
          await CHANGES[command].run(state, JSON.parse(JSON.stringify(written)));
          succeeded.add(command);
        } catch (error) {
          expect([error instanceof AdminError, formatState(state)]).toEqual([true, before]);
        }
      }
      const saved = parse(formatState(state));
      for (const list of ['listClients', 'listGroups', 'listRoles']) {
        expect(QUERIES[list].run(saved, { verbose: true })).toEqual(
          QUERIES[list].run(state, { verbose: true }),
        );
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
  expect([...succeeded].sort()).toEqual(names.sort());
});

test('the default for receiving reaches only topics under a filter that may be subscribed to', () => {
  const acls = [
    acl('subscribePattern', 'own/%u/#', true),
    acl('subscribePattern', 'own/u/hidden', false, 1),
    acl('subscribeLiteral', 'list/+', true),
    acl('subscribePattern', 'closed/a/#', true),
    acl('subscribePattern', 'closed/#', false, 1),
    acl('publishClientReceive', 'named', true),
  ];
  const state = stateOf({ roles: [{ rolename: 'r', acls }], clients: [{ username: 'u', roles: ['r'] }] });
  const reached = ['own/u/x', 'own/u/hidden', 'list/x', 'named'];
  const topics = [...reached, 'own/v/x', 'closed/a/x', 'other', '$SYS/x'];
  expect(topics.filter((topic) => may(state, 'receive', topic))).toEqual(reached);
});
