import type { IPublishPacket, Packet } from 'mqtt-packet';
import { expect } from 'vitest';
import {
  type ConnectOptions,
  type PublishOptions,
  type RawClient,
  type SubscribeOptions,
  type TestBroker,
  unique,
  type Version,
} from '../support/index.js';

export const VERSIONS = [
  ['v3.1', 3],
  ['v3.1.1', 4],
  ['v5', 5],
] as const;

export const QOS_LEVELS = [0, 1, 2] as const;

/** CONNECT options for a session that outlives its connection. Use them again to resume it. */
export function persistent(version: Version = 5, sessionExpiryInterval = 3600) {
  const properties = version === 5 ? { sessionExpiryInterval } : undefined;
  return { version, clientId: unique('c'), clean: false, properties };
}

export async function subscriber(
  broker: TestBroker,
  filter: string,
  options: SubscribeOptions = {},
  connect: ConnectOptions & { port?: number } = {},
): Promise<RawClient> {
  const client = await broker.connect(connect);
  expect(await client.subscribe(filter, options), 'granted QoS').toBe(options.qos ?? 0);
  return client;
}

/** Leaves a subscribed session behind, and returns the options that resume it. */
export async function offlineSubscriber(
  broker: TestBroker,
  filter: string,
  options: SubscribeOptions = { qos: 1 },
  session: ConnectOptions & { port?: number } = persistent(),
) {
  await (await subscriber(broker, filter, options, session)).disconnect();
  return session;
}

/** The strings from `first` up to, not including, `first + count`. */
export function numbers(count: number, first = 0): string[] {
  return Array.from({ length: count }, (_, index) => String(first + index));
}

/** Publishes at QoS 0 or 1 in one write, and waits until the broker has handled all. */
export async function publishAll(
  client: RawClient,
  topic: string,
  payloads: (string | Buffer)[],
  options: PublishOptions = {},
): Promise<void> {
  client.send(...payloads.map((payload) => client.publishPacket(topic, payload, options)));
  if (!options.qos) return client.ping();
  for (const _ of payloads) await client.take('puback');
}

export function messagesIn(packets: Packet[]): IPublishPacket[] {
  return packets.filter((packet) => packet.cmd === 'publish');
}

/** The payloads that the broker had ready for this client, left unacknowledged. */
export async function pending(client: RawClient): Promise<string[]> {
  return messagesIn(await client.drain()).map((message) => String(message.payload));
}

/** Starts a stopwatch. Assert only lower bounds on it: those hold on a machine of any speed. */
export function stopwatch(): () => number {
  const startMs = performance.now();
  return () => performance.now() - startMs;
}
