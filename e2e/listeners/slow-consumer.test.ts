import { expect, test } from 'vitest';
import { Authority, SERVER_TLS, serverFiles } from '../support/certificates.js';
import { freePort, startBroker } from '../support/index.js';
import { logIn, openSocket, openTls, openWebSocket } from './clients.js';

const root = new Authority();
const ca = root.cert;
const files = serverFiles(root.issue());
const BATCH = 16;
/** 24 MiB: more than the kernel's socket buffers and the queue can hold together. */
const MESSAGES = 96 * BATCH;

test.each([
  ['TCP', {}, (port: number) => openSocket(port)],
  ['TLS', { tls: SERVER_TLS }, (port: number) => openTls(port, { ca })],
  ['WebSocket', { protocol: 'websocket' }, (port: number) => openWebSocket(port)],
  [
    'WSS',
    { protocol: 'websocket', tls: SERVER_TLS },
    (port: number) => openWebSocket(`wss://127.0.0.1:${port}`, { ca }),
  ],
])('over %s a subscriber that stops reading loses only its own messages', async (_name, listener, open) => {
  const port = await freePort();
  const broker = await startBroker(
    { server: { max_queued_qos0_messages: 100 }, listeners: [{ port, ...listener }] },
    { files },
  );
  const [publisher, healthy, stalled] = await Promise.all([0, 1, 2].map(() => logIn(open(port))));
  for (const subscriber of [healthy, stalled]) await subscriber.subscribe('load');
  stalled.stopReading();
  const payload = (sequence: number) => Buffer.alloc(16_384, `${sequence},`);

  for (let first = 0; first < MESSAGES; first += BATCH) {
    const batch = Array.from({ length: BATCH }, (_, index) => payload(first + index));
    publisher.send(...batch.map((each) => publisher.publishPacket('load', each)));
    for (const sent of batch) expect(sent.equals((await healthy.receive()).payload as Buffer)).toBe(true);
  }

  const dropped = await broker.dropped('queue_full_qos0');
  expect(dropped).toBeGreaterThan(0);
  await broker.waitForLog(new RegExp(`(?=.*${stalled.clientId})(?=.*max_queued_qos0_messages)`));
  // What was lent to the socket meanwhile must arrive intact and in order.
  stalled.resumeReading();
  let last = -1;
  for (let left = MESSAGES - dropped; left > 0; left--) {
    const received = (await stalled.receive()).payload as Buffer;
    const sequence = Number.parseInt(received.toString('latin1', 0, 8), 10);
    expect(sequence > last && received.equals(payload(sequence))).toBe(true);
    last = sequence;
  }
  await stalled.expectNothing();
});
