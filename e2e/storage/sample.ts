import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { startBroker } from '../support/index.js';
import { lasting } from './databases.js';

// Each file in fixtures/ holds the same state, as one released version of a format wrote it. None ever changes.

export function fixture(name: string): Buffer {
  return readFileSync(new URL(`fixtures/${name}`, import.meta.url));
}

export const SAMPLE_CONFIG = {
  server: { max_session_expiry: 'unlimited' },
  auth: { enabled: true, permission_groups: { enabled: true } },
};

export function keeper(clientId: string) {
  return { ...lasting(clientId, 0xffff_ffff), username: 'keeper', password: Buffer.from('sample') };
}

/** Starts a broker on a database that holds the sample, and finds every kind of stored thing in it. */
export async function expectSample(storage: Record<string, unknown>): Promise<void> {
  const broker = await startBroker({ ...SAMPLE_CONFIG, storage });
  expect(await broker.metric('storage_rows_set_aside')).toBe(0);

  const writer = await broker.connect(keeper('writer'));
  writer.send({ cmd: 'pubrel', messageId: 77 });
  expect(await writer.next('pubcomp')).toMatchObject({ reasonCode: 0 });
  const reader = await broker.connect(keeper('reader'));
  const properties = { contentType: 'bytes', subscriptionIdentifier: 7 };
  const kept = { topic: 't/é', payload: Buffer.from([0, 255]), qos: 1, retain: true };
  expect(await reader.drain()).toMatchObject([
    { cmd: 'pubrel', messageId: 1 },
    { topic: 't/sent', payload: Buffer.from('two'), qos: 2, messageId: 2, dup: true },
    { ...kept, properties },
    { topic: 'jobs', payload: Buffer.from('four'), qos: 1 },
  ]);
  await writer.subscribe('t/#', { qos: 1 });
  expect(await writer.receive()).toMatchObject(kept);
  await reader.publish('t/own', 'not for itself', { qos: 1 });
  await writer.publish('t/live', 'five');
  expect(await reader.receive()).toMatchObject({
    topic: 't/live',
    properties: { subscriptionIdentifier: 7 },
  });

  const watcher = await broker.connect(keeper('watcher'));
  await watcher.subscribe('will');
  expect(await watcher.receivePayloads(1)).toEqual(['gone']);
}
