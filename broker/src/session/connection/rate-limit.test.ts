import { expect, test } from 'vitest';
import { TokenBucket } from './rate-limit.js';

test.each([
  [undefined, 10],
  [3, 3],
])('at 10 a second with a burst of %s, %i pass at once, also after a long pause', (burst, passing) => {
  const bucket = new TokenBucket(10, burst);
  const drain = () => {
    let passed = 0;
    for (; bucket.waitMs(1) === 0; passed++) bucket.take(1);
    return passed;
  };

  expect(drain()).toBe(passing);
  bucket.refill(3600, false);
  expect(drain()).toBe(passing);
});
