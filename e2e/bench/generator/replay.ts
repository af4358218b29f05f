import { setTimeout as sleep } from 'node:timers/promises';
import type { Packet } from 'mqtt-packet';
import { type Client, encode, Fleet } from './client.js';
import { connectExtras, sendAll, subscription } from './errands.js';
import { Meter } from './meter.js';
import { PUBLISH } from './packets.js';
import type { Sample, Target } from './target.js';

const readers = 4;

/** Subscribes again each time that all the retained messages have come. Latency is of a whole replay. */
function replayForever(client: Client, request: Buffer, count: number, meter: Meter): void {
  let owed = 0;
  let askedAtMs = 0;
  const ask = (): void => {
    owed = count;
    askedAtMs = performance.now();
    client.link.write(request, 0, request.length);
  };
  client.handOverTo({
    onPacket(bytes: Buffer, start: number): void {
      if ((bytes[start] as number) >> 4 !== PUBLISH) return;
      meter.operations++;
      if (--owed > 0) return;
      meter.recordLatency(askedAtMs);
      ask();
    },
  });
  ask();
}

/** An operation is one retained message replayed. */
export async function runReplay(count: number, target: Target): Promise<Sample> {
  const { protocol } = target;
  const fleet = new Fleet(target);
  const meter = new Meter(target.pids);
  const fields = {
    cmd: 'publish',
    payload: Buffer.alloc(64, '.'),
    qos: 0,
    dup: false,
    retain: true,
  } as const;
  const states = Array.from(
    { length: count },
    (_, index): Packet => ({
      ...fields,
      topic: `homeassistant/sensor/device${index >> 2}/s${index & 3}/config`,
    }),
  );
  try {
    const clients = await connectExtras(fleet, readers, protocol);
    await fleet.unlessFaulty(sendAll(clients[0] as Client, states, protocol));
    const request = encode(subscription('homeassistant/#'), protocol);
    for (const client of clients) replayForever(client, request, count, meter);
    await fleet.unlessFaulty(sleep(target.warmUpSeconds * 1000));
    meter.start();
    await fleet.unlessFaulty(sleep(target.seconds * 1000));
    const sample = meter.read();
    if (!(sample.p50Micros > 0)) throw new Error('no replay was completed in the measured time');
    return sample;
  } finally {
    fleet.close();
  }
}
