import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Fleet, prepareHandshake } from './client.js';
import { Meter } from './meter.js';
import { Publisher } from './publisher.js';
import { groupFilter, type Shape } from './shape.js';
import { Subscriber } from './subscriber.js';
import type { Sample, Target } from './target.js';

const pollMs = 50;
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
async function collect(shape: Shape, target: Target, publishers: Publisher[]): Promise<void> {
  const sent = publishers.reduce((total, publisher) => total + publisher.sent, 0);
  const meter = new Meter([]);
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
  for (const client of clients) client.link.close();
  if (fault !== undefined) throw fault;
}

/** Each publisher fills the queue of one session whose client is away. An operation is a PUBACK. */
export async function runOffline(shape: Shape, target: Target): Promise<Sample> {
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
    for (const publisher of publishers) {
      publisher.meter = meter;
      publisher.allow(Number.POSITIVE_INFINITY);
    }
    await fleet.unlessFaulty(sleep(target.warmUpSeconds * 1000));
    meter.start();
    await fleet.unlessFaulty(sleep(target.seconds * 1000));
    const sample = meter.read();
    for (const publisher of publishers) publisher.stop();
    await collect(shape, target, publishers);
    return sample;
  } finally {
    leaving.close();
    fleet.close();
  }
}
