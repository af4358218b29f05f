import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { user } from '../../test/fixtures.js';
import { USERS } from '../resources/kinds.js';
import { contains } from './contains.js';
import { SECRETS } from './objects.js';
import { View } from './view.js';
import { WorkQueue } from './work-queue.js';

test.each([
  [{ a: 1, added: 2 }, { a: 1, unset: undefined }, true],
  [{ ports: [{ port: 2 }, { port: 1, nodePort: 9 }] }, { ports: [{ port: 1 }] }, true],
  [{}, { list: [], flag: false, table: {} }, true],
  [{ flag: true }, { flag: false }, false],
  [{ ports: [{ port: 2 }] }, { ports: [{ port: 1 }] }, false],
  [{}, { table: { a: 1 } }, false],
])('%j contains %j: %s', (live, wanted, expected) => {
  expect(contains(live, wanted)).toBe(expected);
});

test('a view is outdated by what it read or looked for, and by nothing else', () => {
  const [ann, bob] = [user('ann'), user('bob', { brokerRef: { name: 'other' } })];
  const view = new View({ get: () => undefined, list: () => [ann, bob] });
  view.list(USERS, 'iot', ({ spec }) => spec.brokerRef.name === 'mqtt');
  view.get(SECRETS, { namespace: 'iot', name: 'ann' });
  const outdates = (kind, object, metadata = {}, isDeleted = false) =>
    view.isOutdatedBy({
      kind,
      object: { ...object, metadata: { ...object.metadata, ...metadata } },
      isDeleted,
    });

  expect([
    outdates(USERS, ann, { generation: 2 }),
    outdates(USERS, ann, {}, true),
    outdates(USERS, user('new')),
    outdates(SECRETS, ann),
  ]).toEqual([true, true, true, true]);
  expect([
    outdates(USERS, ann, { resourceVersion: '2' }),
    outdates(USERS, bob, { generation: 2 }),
    outdates(USERS, ann, { namespace: 'far' }),
    outdates(SECRETS, bob),
  ]).toEqual([false, false, false, false]);
});

describe('a work queue', () => {
  function open(work: (key: string) => Promise<number | undefined>) {
    vi.useFakeTimers({ now: 0 });
    onTestFinished(() => void vi.useRealTimers());
    const runs: string[] = [];
    const run = (key: string) => {
      runs.push(`${key}@${Date.now()}`);
      return work(key);
    };
    return { runs, queue: new WorkQueue({ concurrency: 2, restMs: 10, run, failed: () => {} }) };
  }

  test('bounds its concurrency, and runs a key once more if it was added while it ran', async () => {
    const { queue, runs } = open(() => new Promise((resolve) => setTimeout(resolve, 100)));

    for (const key of ['a', 'a', 'b', 'c']) queue.add(key);
    await vi.advanceTimersByTimeAsync(50);
    for (const key of ['a', 'a']) queue.add(key);
    await vi.advanceTimersByTimeAsync(1000);

    expect(runs).toEqual(['a@0', 'b@0', 'c@100', 'a@110']);
  });

  test('backs off after failures, and then keeps the time that a run asks for', async () => {
    let failures = 3;
    const { queue, runs } = open(async () => (failures-- > 0 ? Promise.reject(new Error()) : 5000));

    queue.add('a');
    await vi.advanceTimersByTimeAsync(7000);

    expect(runs).toEqual(['a@0', 'a@250', 'a@750', 'a@1750', 'a@6750']);
  });
});
