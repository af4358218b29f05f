import { setTimeout as sleep } from 'node:timers/promises';
import { Fleet, prepareHandshake } from './client.js';
import { Meter, memoryKb } from './meter.js';
import { groupFilter } from './shape.js';
import type { Sample, Target } from './target.js';

const warmUpClients = 1000;

/** Connects clients that each subscribe to a filter of their own, and holds them while `whileConnected` runs. */
async function gather(count: number, target: Target, whileConnected?: () => Promise<void>): Promise<Sample> {
  const handshakes = Array.from({ length: count }, (_, index) =>
    prepareHandshake(
      { clientId: `idle${index}`, subscription: { topic: groupFilter(index), qos: 0 } },
      target.protocol,
    ),
  );
  const fleet = new Fleet(target);
  const meter = new Meter(target.pids);
  try {
    meter.start();
    await fleet.connect(handshakes, (startedAtMs) => {
      meter.operations++;
      meter.recordLatency(startedAtMs);
    });
    const sample = meter.read();
    if (whileConnected) await fleet.unlessFaulty(whileConnected());
    return sample;
  } finally {
    fleet.close();
  }
}

export async function runConnect(count: number, target: Target): Promise<Sample> {
  const warmAtMs = performance.now() + target.warmUpSeconds * 1000;
  while (performance.now() < warmAtMs) {
    await gather(warmUpClients, target);
    // Lets the broker see those clients leave.
    await sleep(100);
  }
  return gather(count, target);
}

/** No clients warm the broker up: the memory they left behind would hide part of the growth. */
export async function runIdle(count: number, target: Target): Promise<Sample> {
  await sleep(target.warmUpSeconds * 1000);
  const emptyKb = memoryKb(target.pids, 'VmRSS');
  let kbPerClient = 0;
  const sample = await gather(count, target, async () => {
    await sleep(target.seconds * 1000);
    kbPerClient = (memoryKb(target.pids, 'VmRSS') - emptyKb) / count;
  });
  return { ...sample, kbPerClient };
}
