import { expect, test } from 'vitest';
import { pod } from '../../test/fixtures.js';
import { findingsOf } from './broker-status.js';
import { conditionsOf, finding } from './conditions.js';
import { Ledger, partPath } from './ledger.js';

const active = pod('p0', 'active');
const SETTLED = { faults: [], wantedPods: ['p0'], pods: [active], step: { kind: 'done' }, isRouted: true };
const container = (fields: object) => ({
  health: null,
  status: { containerStatuses: [{ name: 'broker', image: 'x', ...fields }] },
});

test.each([
  [{}, 'True Serving', 'False Settled', 'False Healthy'],
  [{ pods: [] }, 'False Starting', 'True Starting', 'False Healthy'],
  [{ pods: [], progressingMs: 700_000 }, 'False Starting', 'True Starting', 'True Stalled'],
  [{ step: { kind: 'queue' } }, 'True Serving', 'False Queued', 'False Healthy'],
  [{ isRouted: false }, 'False Starting', 'True Starting', 'False Healthy'],
  [{ isLoading: true }, 'True Serving', 'True LoadingFiles', 'False Healthy'],
  [{ isPaused: true }, 'True Serving', 'False Paused', 'False Healthy'],
  [{ blocker: { reason: 'InvalidSpec', message: '' } }, 'True Serving', 'False Blocked', 'True InvalidSpec'],
  [
    { pods: [pod('p0', 'active', { health: { status: 'restoring' } })] },
    'False Starting',
    'True Starting',
    'False Healthy',
  ],
  [
    { pods: [pod('p0', 'active', { metadata: { labels: {} } })] },
    'False Starting',
    'True Starting',
    'False Healthy',
  ],
  [
    { pods: [pod('p0', 'active', { health: { database: 'unreachable' } })] },
    'False DatabaseUnavailable',
    'True Starting',
    'True DatabaseUnavailable',
  ],
  [
    { pods: [pod('p0', 'active', { health: null })] },
    'Unknown Unreachable',
    'True Starting',
    'True Unreachable',
  ],
  [
    {
      wantedPods: ['p0', 'p1'],
      pods: [active, pod('p1', 'standby', container({ state: { waiting: { reason: 'ErrImagePull' } } }))],
    },
    'True Serving',
    'True Starting',
    'True ImageUnavailable',
  ],
])('situation %# is Ready, Progressing and Degraded as it should be', (changes, ...expected) => {
  expect(findingsOf({ ...SETTLED, ...changes }).map(({ status, reason }) => `${status} ${reason}`)).toEqual(
    expected,
  );
});

test("of a crashed pod's log, only the broker's error is shown", () => {
  const terminated = { exitCode: 1, message: '{"msg":"private"}\nError: passwd: line 1\n' };

  const [, , degraded] = findingsOf({
    ...SETTLED,
    pods: [pod('p0', 'active', container({ lastState: { terminated } }))],
  });

  expect(degraded).toMatchObject({ reason: 'Crashing', message: 'pod p0: passwd: line 1' });
});

test("a condition's time changes only with its status", () => {
  const at = (seconds: number, holds: boolean, before?) =>
    conditionsOf(
      [finding('Ready', holds, { reason: `R${seconds}`, message: '' })],
      before,
      1,
      new Date(seconds * 1000),
    );

  expect(at(2, true, at(1, true))[0]?.lastTransitionTime).toBe('1970-01-01T00:00:01Z');
  expect(at(2, false, at(1, true))[0]?.lastTransitionTime).toBe('1970-01-01T00:00:02Z');
});

test('an item is loaded once every pod has some version of its part that holds it as it is now', () => {
  const ledger = new Ledger();
  const publish = (digest: string, revisions: Record<string, string>) =>
    ledger.publish(
      new Map([[0, digest]]),
      new Map(Object.entries(revisions).map(([key, revision]) => [key, { revision, part: 0 }])),
    );
  const loadedWith = (...digests: string[]) => {
    ledger.observe(digests.map((digest) => ({ [partPath(0)]: digest })));
    return ['ann', 'bob'].filter((key) => ledger.isLoaded(key));
  };
  publish('first', { ann: '1' });
  publish('second', { ann: '1', bob: '1' });
  publish('third', { ann: '1', bob: '2' });

  expect(loadedWith()).toEqual([]);
  expect(loadedWith('unknown')).toEqual([]);
  expect(loadedWith('second')).toEqual(['ann']);
  expect(loadedWith('third', 'first')).toEqual(['ann']);
  expect(loadedWith('third', 'third')).toEqual(['ann', 'bob']);
});
