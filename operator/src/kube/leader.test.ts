import { expect, onTestFinished, test, vi } from 'vitest';
import { ApiError } from './api.js';
import { Election } from './leader.js';

vi.mock('node:timers/promises', () => ({
  setTimeout: (delayMs: number) => new Promise((resolve) => setTimeout(resolve, delayMs)),
}));

/** Rivals on one Lease. Each can be cut off from the server, or only from its answers. */
function contest() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let lease: { metadata: { resourceVersion: number } } | undefined;
  const events: string[] = [];
  function join(identity: string) {
    const link = { isCut: false, losesAnswer: false };
    const call = async (method: string, _path: string, { body }) => {
      if (link.isCut) throw new Error('unreachable');
      if (method === 'GET') return lease ?? Promise.reject(new ApiError(404, ''));
      if (body.metadata.resourceVersion !== lease?.metadata.resourceVersion) throw new ApiError(409, '');
      lease = { ...body, metadata: { resourceVersion: (lease?.metadata.resourceVersion ?? 0) + 1 } };
      if (!link.losesAnswer) return lease;
      link.losesAnswer = false;
      throw new Error('timed out');
    };
    const election = new Election({ call }, { namespace: 'n', name: 'l' }, identity, { warn: () => {} });
    void election.won().then(async () => {
      events.push(`${identity} leads`);
      await election.lost();
      events.push(`${identity} stops`);
    });
    return { link, election };
  }
  return { events, first: join('first'), second: join('second') };
}

test('a leader that renews stays the only one, even when an answer is lost', async () => {
  const { events, first } = contest();
  await vi.advanceTimersByTimeAsync(5000);

  first.link.losesAnswer = true;
  await vi.advanceTimersByTimeAsync(60_000);

  expect(events).toEqual(['first leads']);
});

test('a leader that is cut off stops before its rival starts', async () => {
  const { events, first } = contest();
  await vi.advanceTimersByTimeAsync(5000);

  first.link.isCut = true;
  await vi.advanceTimersByTimeAsync(25_000);

  expect(events).toEqual(['first leads', 'first stops', 'second leads']);
});

test('after a resignation the rival does not wait for the lease to run out', async () => {
  const { events, first } = contest();
  await vi.advanceTimersByTimeAsync(5000);

  await first.election.resign();
  await vi.advanceTimersByTimeAsync(2000);

  expect(events).toContain('second leads');
});
