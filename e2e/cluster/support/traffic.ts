import { expect } from 'vitest';
import { type Clients, PERSISTENT, QOS1 } from './clients.js';
import { eventually } from './eventually.js';

const INTERVAL_MS = 20;

/** Numbered QoS 1 messages between two clients that keep their sessions and reconnect, as devices do. */
export async function startTraffic(clients: Clients, service: string) {
  // An attempt that went to a pod which has just gone is never answered.
  const options = { ...PERSISTENT, reconnectPeriod: 100, connectTimeout: 1000, resubscribe: false };
  const open = (clientId: string) =>
    eventually(() => clients.admin(service, { ...options, clientId, reconnectOnConnackError: true }));
  const [subscriber, publisher] = [await open('counter'), await open('numberer')];
  await subscriber.subscribe('numbers');
  const missing = new Set<number>();
  let [sent, longestGapMs, lastAtMs] = [0, 0, performance.now()];
  subscriber.client.on('message', (_topic, payload) => {
    missing.delete(Number(payload));
    longestGapMs = Math.max(longestGapMs, performance.now() - lastAtMs);
    lastAtMs = performance.now();
  });
  const timer = setInterval(() => {
    missing.add(++sent);
    publisher.client.publish('numbers', String(sent), QOS1, () => {});
  }, INTERVAL_MS);
  return {
    /** Waits until a later message, and all before it, have arrived. Gives the longest silence since the last call. */
    async flowing(): Promise<number> {
      const last = sent + 10;
      await eventually(() => {
        expect(sent).toBeGreaterThan(last);
        expect(
          [...missing].filter((number) => number <= last),
          'messages that did not arrive',
        ).toEqual([]);
      });
      const gapMs = longestGapMs;
      longestGapMs = 0;
      return gapMs;
    },
    stop() {
      clearInterval(timer);
      for (const { client } of [subscriber, publisher]) client.end(true);
    },
  };
}

export type Traffic = Awaited<ReturnType<typeof startTraffic>>;
