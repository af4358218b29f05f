import { generateKeyPairSync } from 'node:crypto';
import { afterEach, expect, test, vi } from 'vitest';
import type { Log } from '../../session/log.js';
import { KeySet } from './key-set.js';

const jwk = generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ format: 'jwk' });

afterEach(() => vi.useRealTimers());

test('is fetched once a period, drops a withdrawn key, and outlasts an outage by a day', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  const issuer = { status: 200, kid: 'old' };
  const send = vi.fn(async () => ({
    ...issuer,
    body: Buffer.from(JSON.stringify({ keys: [{ ...jwk, kid: issuer.kid }] })),
  }));
  const log = { warn: vi.fn() } as unknown as Log;
  const set = new KeySet({
    url: 'https://issuer.example',
    client: { value: { send } },
    refreshMs: 10_000,
    timeoutMs: 1000,
    log,
  });
  const knows = async (kid: string) => {
    const keys = await set.current();
    return Promise.resolve(keys?.({ alg: 'ES256', kid }, { payload: '', signature: '' })).then(
      Boolean,
      () => false,
    );
  };

  expect(await Promise.all([knows('old'), knows('new')])).toEqual([true, false]);
  issuer.kid = 'new';
  vi.advanceTimersByTime(9999);
  expect([await knows('new'), send.mock.calls.length]).toEqual([false, 1]);
  vi.advanceTimersByTime(1);
  expect([await knows('old'), await knows('new'), send.mock.calls.length]).toEqual([false, true, 2]);

  issuer.status = 500;
  vi.advanceTimersByTime(10_000);
  expect([await knows('new'), await knows('new'), send.mock.calls.length]).toEqual([true, true, 3]);
  vi.advanceTimersByTime(86_400_000);
  expect(await knows('new')).toBe(false);
});
