import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Fleet, prepareHandshake } from './client.js';
import { Meter } from './meter.js';
import { Publisher } from './publisher.js';
import { groupFilter, type Shape } from './shape.js';
import { Subscriber } from './subscriber.js';
import type { Sample, Target } from './target.js';

const pollMs = 5;
const lostAfterSilenceMs = 5000;

/** With nobody to receive them, messages leave the window when they are acknowledged. */
class QueueingPublisher extends Publisher {
  meter: Meter | undefined;

  override onPacket(bytes: Buffer, start: number, body: number, end: number): void {
    super.onPacket(bytes, start, body, end);
    if (this.meter !== undefined && this.meter.operations++ % 31 === 0) {
      this.meter.recordLatency(this.sentAt(this.delivered));
    }
    this.delivered++;
  }
}

/** Resumes the sessions, and rejects unless every message is there once and in order. */
async function collect(shape: Shape, target: Target, publishers: Publisher[]): Promise<Sample> {
  const sent = publishers.reduce((total, publisher) => total + publisher.sent, 0);
  const meter = new Meter(target.pids);
  meter.start();
  let fault: Error | undefined;
  const clients = publishers.map((_publisher, index) => {
    const client: Client = new Client(
      target,
      prepareHandshake({ clientId: `sub${index}`, persistent: true }, target.protocol),
      () => new Subscriber(client, index, shape, publishers, meter),
      (error) => {
        fault ??= error;
      },
    );
    return client;
  });
  for (let silentMs = 0; meter.operations < sent && fault === undefined; ) {
    const before = meter.operations;
    await sleep(pollMs);
    silentMs = meter.operations > before ? 0 : silentMs + pollMs;
    if (silentMs > lostAfterSilenceMs) fault = new Error(`lost: ${sent - before} messages never arrived`);
  }
  const sample = meter.read();
  for (const client of clients) client.link.close();
  if (fault !== undefined) throw fault;
  return sample;
}

/** Each publisher fills the queue of one session whose client is away, by `fill`. Then the clients come back. */
async function queueAndCollect(
  shape: Shape,
  target: Target,
  fill: (publishers: Publisher[], meter: Meter) => Promise<Sample | undefined>,
): Promise<Sample> {
  const indexes = Array.from({ length: shape.publishers }, (_, index) => index);
  const leaving = new Fleet(target);
  const fleet = new Fleet(target);
  const meter = new Meter(target.pids);
  try {
    await leaving.connect(
      indexes.map((index) => {
        const subscription = { topic: groupFilter(index), qos: shape.qos };
        return prepareHandshake({ clientId: `sub${index}`, persistent: true, subscription }, target.protocol);
      }),
    );
    leaving.close();
    const clients = await fleet.connect(
      indexes.map((index) => prepareHandshake({ clientId: `pub${index}` }, target.protocol)),
    );
    const publishers = clients.map(
      (client, index) => new QueueingPublisher(client, index, shape, target.protocol),
    );
    for (const publisher of publishers) publisher.meter = meter;
    const filling = await fleet.unlessFaulty(fill(publishers, meter));
    const draining = await collect(shape, target, publishers);
    return filling ?? draining;
  } finally {
    leaving.close();
    fleet.close();
  }
}

/** An operation is the PUBACK of a message for an absent client. */
export function runOffline(shape: Shape, target: Target): Promise<Sample> {
  return queueAndCollect(shape, target, async (publishers, meter) => {
    for (const publisher of publishers) publisher.allow(Number.POSITIVE_INFINITY);
    await sleep(target.warmUpSeconds * 1000);
    meter.start();
    await sleep(target.seconds * 1000);
    for (const publisher of publishers) publisher.stop();
    return meter.read();
  });
}

/** An operation is the delivery of a message that had waited. Latency means nothing here. */
export function runDrain(shape: Shape, messagesEach: number, target: Target): Promise<Sample> {
  return queueAndCollect(shape, target, async (publishers, meter) => {
    for (const publisher of publishers) publisher.allow(messagesEach);
    while (meter.operations < messagesEach * publishers.length)
      await sleep(pollMs, undefined, { ref: false });
    return undefined;
  });
}
