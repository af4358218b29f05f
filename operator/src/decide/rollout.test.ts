import { expect, test } from 'vitest';
import { pod } from '../../test/fixtures.js';
import { nextStep } from './rollout.js';

const OLD = { isCurrent: false };
const DEAD = { health: null, status: {} };
const PAIR = ['p0', 'p1'];
const oldActive = pod('p0', 'active', OLD);

function describeStep(pods, wanted) {
  const step = nextStep(pods, wanted);
  return step.kind === 'replace'
    ? `${step.needsCheck ? 'check, then ' : ''}replace ${step.target.pod.metadata.name}`
    : step.kind;
}

test.each([
  ['both are current', [pod('p0', 'active'), pod('p1', 'standby')], 'done'],
  ['both are old', [oldActive, pod('p1', 'standby', OLD)], 'replace p1'],
  ['both are old, the other way round', [pod('p0', 'standby', OLD), pod('p1', 'active', OLD)], 'replace p0'],
  [
    'the standby is leaving',
    [oldActive, pod('p1', 'standby', { metadata: { deletionTimestamp: 'now' } })],
    'wait',
  ],
  ['the standby is missing', [oldActive], 'wait'],
  ['the new standby does not start', [oldActive, pod('p1', 'standby', DEAD)], 'wait'],
  [
    'it cannot reach the database',
    [oldActive, pod('p1', 'standby', { health: { database: 'unreachable' } })],
    'wait',
  ],
  [
    'it does not hear the active',
    [oldActive, pod('p1', 'standby', { health: { lease: 'unknown' } })],
    'wait',
  ],
  ['it could not label itself', [oldActive, pod('p1', 'standby', { health: { label: 'failing' } })], 'wait'],
  ['it could take over', [oldActive, pod('p1', 'standby')], 'replace p0'],
  ['it has taken over', [pod('p0', 'standby', OLD), pod('p1', 'active')], 'replace p0'],
  [
    'the spec that broke it is corrected',
    [oldActive, pod('p1', 'standby', { ...OLD, ...DEAD })],
    'replace p1',
  ],
  ['neither answers the operator', PAIR.map((name) => pod(name, 'active', { ...OLD, health: null })), 'wait'],
])('in a pair where %s', (_, pods, step) => {
  expect(describeStep(pods, PAIR)).toBe(step);
});

test.each([
  ['serves', [oldActive], 'check, then replace p0'],
  ['is dead', [pod('p0', 'active', { ...OLD, ...DEAD })], 'replace p0'],
  ['still has the peer that it is losing', [oldActive, pod('p1', 'standby', OLD)], 'wait'],
])('for a lone old pod that %s', (_, pods, step) => {
  expect(describeStep(pods, ['p0'])).toBe(step);
});
