import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, Fleet, type Handshake, prepareHandshake } from './client.js';
import { sendAll } from './errands.js';
import { Meter } from './meter.js';
import { Publisher } from './publisher.js';
import { firstTopic, groupFilter, groupOf, type Shape } from './shape.js';
import { Subscriber } from './subscriber.js';
import type { Protocol, Sample, Target } from './target.js';
import { pace } from './turn.js';

const drainPollMs = 50;
const lostAfterSilenceMs = 2000;

/** Starts other clients' activity before the traffic, and gives what stops it. */
export type Beside = (fleet: Fleet, target: Target) => Promise<(() => void) | undefined>;

function publisherHandshakes(shape: Shape, protocol: Protocol): Handshake[] {
  return Array.from({ length: shape.publishers }, (_, index) =>
    prepareHandshake({ clientId: `pub${index}`, password: shape.password }, protocol),
  );
}

function subscriberHandshakes(shape: Shape, protocol: Protocol): Handshake[] {
  return Array.from({ length: shape.subscribers }, (_, index) => {
    const topic = (shape.shared ? '$share/workers/' : '') + groupFilter(groupOf(shape, index));
    const subscription = { topic, qos: shape.qos };
    const persistent = shape.persistentSubscribers;
    return prepareHandshake(
      { clientId: `sub${index}`, password: shape.password, persistent, subscription },
      protocol,
    );
  });
}

/** Comes before anyone subscribes, so these messages reach nobody. */
function setAliases(publishers: Client[], shape: Shape, protocol: Protocol): Promise<unknown> {
  const fields = {
    cmd: 'publish',
    payload: '',
    qos: 0,
    dup: false,
    retain: false,
    properties: shape.properties,
  } as const;
  return Promise.all(
    publishers.map((client, index) =>
      sendAll(client, [{ ...fields, topic: firstTopic(groupOf(shape, index), index) }], protocol),
    ),
  );
}

/** A message lost at the end of a stream leaves no gap to notice, so wait for every one. */
async function drain(publishers: Publisher[], fleet: Fleet): Promise<void> {
  let outstanding = Number.POSITIVE_INFINITY;
  let silentMs = 0;
  while (outstanding > 0) {
    await fleet.unlessFaulty(sleep(drainPollMs));
    const undelivered = publishers.reduce((total, { sent, delivered }) => total + sent - delivered, 0);
    if (undelivered < 0) throw new Error('repeated: more messages arrived than were sent');
    const unacknowledged = publishers.reduce((total, publisher) => total + publisher.unacknowledged, 0);
    silentMs = undelivered + unacknowledged < outstanding ? 0 : silentMs + drainPollMs;
    outstanding = undelivered + unacknowledged;
    if (silentMs >= lostAfterSilenceMs) {
      throw new Error(
        `lost: ${undelivered} messages never arrived, ${unacknowledged} were never acknowledged`,
      );
    }
  }
}

/** Rejects unless every message reached each of its subscribers once and in order. */
export async function runTraffic(shape: Shape, target: Target, beside?: Beside): Promise<Sample> {
  const fleet = new Fleet(target);
  const meter = new Meter(target.pids);
  let pacer: NodeJS.Timeout | undefined;
  let stopBeside: (() => void) | undefined;
  try {
    stopBeside = await beside?.(fleet, target);
    const sending = await fleet.connect(publisherHandshakes(shape, target.protocol));
    if (shape.properties?.topicAlias) await fleet.unlessFaulty(setAliases(sending, shape, target.protocol));
    const receiving = await fleet.connect(subscriberHandshakes(shape, target.protocol));
    const publishers = sending.map((client, index) => new Publisher(client, index, shape, target.protocol));
    for (const [index, client] of receiving.entries())
      new Subscriber(client, index, shape, publishers, meter);

    if (shape.pacePerSecond !== undefined)
      pacer = pace(shape.pacePerSecond, (turn) => publishers[turn % publishers.length]?.allow(1));
    else for (const publisher of publishers) publisher.allow(Number.POSITIVE_INFINITY);
    await fleet.unlessFaulty(sleep(target.warmUpSeconds * 1000));
    meter.start();
    await fleet.unlessFaulty(sleep(target.seconds * 1000));
    const sample = meter.read();

    clearInterval(pacer);
    for (const publisher of publishers) publisher.stop();
    await drain(publishers, fleet);
    if (sample.perSecond === 0) throw new Error('nothing was delivered in the measured time');
    return sample;
  } finally {
    clearInterval(pacer);
    stopBeside?.();
    fleet.close();
  }
}
