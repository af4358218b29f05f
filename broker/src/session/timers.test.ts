import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Timer, Timers } from './timers.js';

test('a timer fires once, never early and within two ticks, also after several turns of the wheel', () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'setImmediate', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const plans = fc.sample(fc.tuple(fc.nat(1_000_000), fc.boolean()), { seed: 20_270_104, numRuns: 500 });
  const timers = new Timers();
  const startMs = performance.now();
  const lateMs = plans.map(([delayMs, isCancelled]) => {
    const firings: number[] = [];
    const timer = new Timer({ timerFired: () => firings.push(performance.now() - startMs - delayMs) });
    timers.set(timer, 1);
    timers.set(timer, delayMs);
    if (isCancelled) timers.cancel(timer);
    return firings;
  });
  const distant = vi.fn();
  timers.set(new Timer({ timerFired: distant }), 0xffff_ffff * 1000);

  timers.start();
  vi.advanceTimersByTime(1_001_000);

  expect(lateMs.map(({ length }) => length)).toEqual(plans.map(([, isCancelled]) => (isCancelled ? 0 : 1)));
  expect(lateMs.flat().filter((late) => late < 0 || late > 101)).toEqual([]);
  expect(distant).not.toHaveBeenCalled();
});
