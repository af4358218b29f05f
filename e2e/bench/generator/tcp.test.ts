import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { TcpLink } from './tcp.js';

test('bytes that a full socket did not take follow in order, though the caller reused its buffer', async () => {
  const sent = randomBytes(16 * 1024 * 1024);
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const link = new TcpLink({ port: server.address().port }, { onOpen() {}, onBytes() {}, onClose() {} });
  const scratch = Buffer.alloc(sent.length / 4);
  for (let at = 0; at < sent.length; at += scratch.length) {
    link.write(scratch, 0, sent.copy(scratch, 0, at));
  }

  const [socket] = await once(server, 'connection');
  const received = buffer(socket);
  await expect.poll(() => socket.bytesRead, { timeout: 30_000 }).toBe(sent.length);
  link.close();

  expect((await received).equals(sent)).toBe(true);
});
