import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { startBroker } from '../support/index.js';
import { describeBackends } from './databases.js';
import { NumberedTraffic } from './numbered-traffic.js';

const rounds = Number(process.env.CRASH_ROUNDS ?? 3);
const seed = Number(process.env.CRASH_SEED ?? 1);

describeBackends('kills at random points', (newDatabase) => {
  test('lose nothing, repeat no QoS 2 message and keep the order', {
    timeout: (rounds + 2) * 30_000,
  }, async () => {
    const broker = await startBroker({ storage: (await newDatabase()).storage });
    const traffic = new NumberedTraffic([broker]);
    await traffic.flows();

    for (const delayMs of fc.sample(fc.noBias(fc.nat(300)), { seed, numRuns: rounds })) {
      await sleep(delayMs);
      await broker.restart('SIGKILL');
    }

    await traffic.flows();
    const messages = await traffic.finish();
    expect(await broker.metric('storage_epoch')).toBe(rounds + 1);
    expect(await broker.metric('storage_rows_set_aside')).toBe(0);
    if (process.env.CRASH_ROUNDS) console.log(`${messages} messages through ${rounds} kills`);
  });
});
