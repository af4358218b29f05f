import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Bytes } from '../mqtt/bytes.js';
import { RetainedTree } from './retained-tree.js';
import { type FilterNode, SubscriptionTree } from './subscription-tree.js';
import { TopicCache } from './topic-cache.js';

const RUNS = { seed: 20_270_104, numRuns: 300 };

const LEVELS = ['a', 'b', '', '$s', 'température'];
const join = (levels: string[]) => levels.join('/');
const topics = fc
  .array(fc.constantFrom(...LEVELS), { minLength: 1, maxLength: 4 })
  .map(join)
  .filter(Boolean);
const filters = fc
  .tuple(fc.array(fc.constantFrom(...LEVELS, '+', '+'), { maxLength: 4 }), fc.constantFrom([], ['#']))
  .map(([levels, rest]) => join([...levels, ...rest]))
  .filter(Boolean);
const many = <T>(each: fc.Arbitrary<T>) => fc.array(each, { maxLength: 60, size: 'max' });

function matchesNaively(filter: string, topic: string): boolean {
  if (topic.startsWith('$') && /^[+#]/.test(filter)) return false;
  const wanted = filter.split('/');
  const levels = topic.split('/');
  for (const [index, level] of wanted.entries()) {
    if (level === '#') return true;
    if (index >= levels.length || (level !== '+' && level !== levels[index])) return false;
  }
  return wanted.length === levels.length;
}

function rangeOf(topic: string): [Bytes, number, number] {
  const buffer = Buffer.from(`xx${topic}/x`);
  return [new Bytes(buffer), 2, buffer.length - 2];
}

test('the subscription tree agrees with a naive matcher as subscriptions come and go', () => {
  const changes = many(fc.tuple(filters, fc.constantFrom(undefined, 'g'), fc.nat(2)));
  fc.assert(
    fc.property(changes, many(topics), (toggles, probes) => {
      const tree = new SubscriptionTree<string>();
      const live = new Map<string, { filter: string; share?: string; node: FilterNode<string> }>();
      for (const [filter, share, client] of toggles) {
        const member = `${client} ${share} ${filter}`;
        const known = live.get(member);
        if (known === undefined) live.set(member, { filter, share, node: tree.add(filter, share, member) });
        else if (live.delete(member)) tree.remove(known.node, share, member);
      }
      for (const topic of probes) {
        const { nodes, count } = tree.match(...rangeOf(topic));
        const found = nodes
          .slice(0, count)
          .flatMap((node) => [...node.unshared, ...(node.groups?.get('g')?.members ?? [])]);
        const expected = [...live].filter(([, { filter }]) => matchesNaively(filter, topic));
        expect(found.sort()).toEqual(expected.map(([member]) => member).sort());
      }
      for (const [member, { node, share }] of live) tree.remove(node, share, member);
      expect(tree.nodeCount).toBe(0);
    }),
    RUNS,
  );
});

test('a retained cursor yields each matching topic once, and knows which are still ahead', () => {
  fc.assert(
    fc.property(many(topics), filters, (toggles, filter) => {
      const tree = new RetainedTree<string>();
      const live = new Set<string>();
      for (const topic of toggles) {
        if (live.delete(topic)) expect(tree.delete(topic)).toBe(topic);
        else if (live.add(topic)) expect(tree.set(topic, topic)).toBeUndefined();
      }
      expect([...tree.values()].sort()).toEqual([...live].sort());
      const matching = [...live].filter((topic) => matchesNaively(filter, topic));
      const owed = new Set(matching);
      for (const cursor = tree.match(filter); !cursor.done; ) {
        const topic = cursor.next(2);
        if (topic !== undefined) expect(owed.delete(topic)).toBe(true);
        expect(matching.filter((each) => cursor.ahead(each) !== undefined)).toEqual([...owed]);
      }
      expect([...owed]).toEqual([]);
      for (const topic of live) tree.delete(topic);
      expect(tree.nodeCount).toBe(0);
    }),
    RUNS,
  );
});

test('the topic cache only ever gives the value of that very topic and scope', () => {
  const cache = new TopicCache<string>();
  const lookUps = fc.sample(fc.tuple(fc.nat(60_000), fc.nat(1)), { ...RUNS, numRuns: 100_000 });
  let hits = 0;
  let wrong = 0;
  for (const [number, scope] of lookUps) {
    const topic = `fleet/${number}/état`;
    const [bytes, start, end] = rangeOf(topic);
    const value = cache.get(bytes, start, end, scope);
    if (value === `${scope} ${topic}`) hits++;
    else if (value !== undefined) wrong++;
    else if (cache.admits(end - start)) cache.set(bytes, start, end, `${scope} ${topic}`);
  }
  expect(wrong).toBe(0);
  expect(hits).toBeGreaterThan(10_000);
});
