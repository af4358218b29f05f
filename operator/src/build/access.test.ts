import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { definitionsSchema } from '../../../broker/src/access/groups/definitions.js';
import { quickHash } from '../../../broker/src/access/passwords/hash.js';
import { broker, group, user } from '../../test/fixtures.js';
import { judgeGroups, judgeUsers } from './access-plan.js';
import { adminItem, type Item } from './definitions.js';
import { PART_FILE, pack, readParts } from './parts.js';
import { Problem } from './problem.js';

const credential = { hash: quickHash('a', 'b'), source: 'stamp' };
const reasons = (verdicts) =>
  verdicts.map(({ resource, item, problem }) => [
    resource.metadata.name,
    item !== undefined,
    problem?.reason,
  ]);

test('a broken user or group fails alone', () => {
  const groups = judgeGroups(broker(), [
    group('good'),
    group('crooked', { rules: [{ pattern: 'a/#/b', read: true }] }),
    group('lost', { vhost: 'nowhere' }),
  ]);
  const users = [
    user('ann', { groups: ['good'] }),
    user('twin', { username: 'ann' }),
    user('admin'),
    user('bob', { groups: ['good', 'crooked'] }),
    user('eve'),
  ];
  const passwordOf = ({ metadata }) =>
    metadata.name === 'eve' ? { problem: new Problem('SecretNotFound', '') } : { credential };

  const verdicts = judgeUsers(broker(), users.toReversed(), groups, passwordOf);

  expect(reasons([...groups, ...verdicts])).toEqual([
    ['good', true, undefined],
    ['crooked', false, 'InvalidSpec'],
    ['lost', false, 'VhostNotFound'],
    ['ann', true, undefined],
    ['twin', false, 'UsernameTaken'],
    ['admin', false, 'UsernameTaken'],
    ['bob', true, 'GroupNotFound'],
    ['eve', false, 'SecretNotFound'],
  ]);
  expect(verdicts[3]?.item?.groups).toEqual([{ name: 'good', vhost: '/', members: ['bob'], rules: [] }]);
});

test('a user is told when an ACL file leaves it no listener', () => {
  const closed = broker({ auth: { aclFileSecretRef: { name: 'acl' } } });

  expect(reasons(judgeUsers(closed, [user('ann')], [], () => ({ credential })))).toEqual([
    ['ann', true, 'NotInUse'],
  ]);
});

describe('parts', () => {
  const definitionsOf = (files) => definitionsSchema.parse(JSON.parse(files[PART_FILE]));
  const sized = (key: number, kilobytes: number): Item => ({
    key: `group/${key}`,
    groups: [{ name: `g${key}`, vhost: '/', members: Array(kilobytes).fill('é'.repeat(500)), rules: [] }],
  });

  test('with no items, one still withdraws the group that allows everything', () => {
    const { parts } = pack([], ['/'], new Map(), []);

    expect([...parts.values()].map(definitionsOf)).toMatchObject([{ users: [], mqtt_permissions: [] }]);
  });

  test("give back each hash with its source, and are in the broker's format", () => {
    const { parts } = pack(
      [adminItem(broker({ vhosts: ['more'] }), credential)],
      ['/', 'more'],
      new Map(),
      [],
    );

    expect(readParts(parts).credentials).toEqual(new Map([['admin', credential]]));
    expect(definitionsOf(parts.get(0))).toMatchObject({
      users: [{ name: 'admin', tags: ['administrator'] }],
      permissions: [{ vhost: '/' }, { vhost: 'more' }],
    });
    expect(readParts(new Map([[0, { [PART_FILE]: '{' }]])).credentials.size).toBe(0);
  });

  test('each fits a Secret, no item is ever in two, and packing again changes nothing', () => {
    const edition = fc.dictionary(fc.nat(7).map(String), fc.nat(600));
    const property = fc.property(fc.array(edition, { minLength: 3, maxLength: 3 }), (editions) => {
      const written = new Map();
      for (const sizes of editions) {
        const items = Object.entries(sizes).map(([key, kilobytes]) => sized(Number(key), kilobytes));
        const repack = () => pack(items, ['/'], readParts(written).partOf, written.keys());
        const { parts, partOf } = repack();
        for (const [part, files] of parts) {
          written.set(part, files);
          const keys = [...written.values()].flatMap((each) => Object.keys(JSON.parse(each['index.json'])));
          expect(new Set(keys).size).toBe(keys.length);
          expect(Buffer.byteLength(Object.values(files).join(''))).toBeLessThan(2 ** 20);
        }
        expect(partOf.size).toBe(items.length);
        expect(repack().partOf).toEqual(partOf);
      }
    });
    fc.assert(property, { seed: 6, numRuns: 12 });
  });

  test('an item that fits nowhere is left out alone', () => {
    const { partOf } = pack([sized(0, 800), sized(1, 1)], ['/'], new Map(), []);

    expect([...partOf.keys()]).toEqual(['group/1']);
  });
});
