import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { expect, test } from 'vitest';
import { limitedWorker } from './limited-worker.js';

test("a thread's heap limit holds when the process has a larger one", async () => {
  setFlagsFromString('--max-old-space-size=2000');
  const report = `require('worker_threads').parentPort.postMessage(require('v8').getHeapStatistics())`;
  const resourceLimits = { maxOldGenerationSizeMb: 64, maxYoungGenerationSizeMb: 8 };

  const [{ heap_size_limit }] = await once(limitedWorker(report, { eval: true, resourceLimits }), 'message');

  expect(heap_size_limit / 2 ** 20).toBeLessThan(100);
});
