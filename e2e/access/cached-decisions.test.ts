import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startBroker } from '../support/index.js';
import { ADMIN, apiOf, as, definitionsFile, ENTRY, groupsConfig, topicsReceived } from './support.js';

const USERS = ['u1', 'u2'];
const TOPICS = ['a/u1', 'a/u2', 'b', '$x/u1'];
const PATTERNS = ['#', 'a/#', 'a/+', 'a/{username}', '+/{client_id}', 'b/#', '$x/+'];

const group = fc.constantFrom('g1', 'g2');
const member = fc.tuple(group, fc.constantFrom(...USERS, '*'));
const ruleName = fc.tuple(group, fc.constantFrom('r1', 'r2'));
const rule = fc.record({ pattern: fc.constantFrom(...PATTERNS), read: fc.boolean(), write: fc.boolean() });
const change = fc.oneof(
  {
    weight: 4,
    arbitrary: fc.tuple(ruleName, rule).map(([[g, r], body]) => ['PUT', `${g}/rules/${r}`, body]),
  },
  { weight: 3, arbitrary: member.map(([g, m]) => ['PUT', `${g}/members/${m}`]) },
  { weight: 3, arbitrary: group.map((g) => ['PUT', g]) },
  { weight: 1, arbitrary: ruleName.map(([g, r]) => ['DELETE', `${g}/rules/${r}`]) },
  { weight: 1, arbitrary: member.map(([g, m]) => ['DELETE', `${g}/members/${m}`]) },
  { weight: 1, arbitrary: group.map((g) => ['DELETE', g]) },
) as fc.Arbitrary<[string, string, object?]>;

/** Decides from an export alone, sharing no code with the broker. */
function allows(groups, user: string, right: 'read' | 'write', topic: string): boolean {
  const matches = (pattern: string) => {
    const source = pattern
      .replace('$', '\\$')
      .replace('+', '[^/]*')
      .replace('/#', '(/.*)?')
      .replace('#', '.*');
    const regex = new RegExp(`^${source.replace(/\{\w+\}/, user)}$`);
    return regex.test(topic) && (!topic.startsWith('$') || pattern.startsWith('$'));
  };
  return groups.some(
    ({ members, rules }) =>
      (members.includes(user) || members.includes('*')) &&
      rules.some((each) => each[right] && matches(each.pattern)),
  );
}

test('after each of many random changes, what flows is what the rules now allow', async () => {
  const users = USERS.map((name) => ({ name, password: `${name}-secret` }));
  const permissions = USERS.map((user) => ({ user, vhost: '/', ...ENTRY }));
  const files = definitionsFile({ users: [ADMIN, ...users], permissions, mqtt_permissions: [] });
  const broker = await startBroker(await groupsConfig(), { files });
  const api = apiOf(broker);
  const clients = await Promise.all(USERS.map((name) => broker.connect(as(name, { clientId: name }))));
  for (const client of clients) for (const filter of ['#', '$x/#']) await client.subscribe(filter);

  const outcomes = new Set<string>();
  for (const [method, path, body] of fc.sample(change, { seed: 4, numRuns: 250 })) {
    await api.call(method, `/mqtt/permission-groups/%2f/${path}`, body);
    const { mqtt_permissions: groups } = await api.get('/definitions/%2f');
    // The second round is answered from the broker's cache.
    const twice = [...TOPICS, ...TOPICS];
    for (const client of clients) {
      client.send(...twice.map((topic) => client.publishPacket(topic)));
      await client.ping();
    }
    const written = USERS.flatMap((user) => twice.filter((topic) => allows(groups, user, 'write', topic)));
    const expected = USERS.map((user) => written.filter((topic) => allows(groups, user, 'read', topic)));
    expect(await Promise.all(clients.map(topicsReceived)), `${method} ${path}`).toEqual(expected);
    outcomes.add(String(expected));
  }
  expect(outcomes.size).toBeGreaterThan(8);
});
