import { createServer, type Server } from 'node:net';

// Below the ephemeral range, so that no outgoing connection can take a port between its choice and its use.
const FIRST_PORT = 16_000;
const BLOCK_SIZE = 40;
const BLOCKS = 340;

let nextPort = 0;
let blockEnd = 0;
let lastRequest: Promise<unknown> = Promise.resolve();

function tryListen(port: number): Promise<Server | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', () => resolve(undefined));
    server.listen(port, '127.0.0.1', () => resolve(server));
  });
}

/** A block belongs to the process that listens on its first port, until that process ends. */
async function claimBlock(): Promise<void> {
  for (let tried = 0; tried < BLOCKS; tried++) {
    const first = FIRST_PORT + ((process.pid + tried) % BLOCKS) * BLOCK_SIZE;
    const lock = await tryListen(first);
    if (lock === undefined) continue;
    lock.unref();
    nextPort = first + 1;
    blockEnd = first + BLOCK_SIZE;
    return;
  }
  throw new Error('every block of test ports is taken');
}

async function takePort(): Promise<number> {
  for (;;) {
    if (nextPort === blockEnd) await claimBlock();
    const port = nextPort++;
    const server = await tryListen(port);
    if (server === undefined) continue;
    await new Promise((resolve) => server.close(resolve));
    return port;
  }
}

/** A port that no other test, in this run or a parallel one, is given. */
export function freePort(): Promise<number> {
  const request = lastRequest.then(takePort);
  lastRequest = request;
  return request;
}
