import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Packet, parser } from 'mqtt-packet';
import { stringify, type TomlTable } from 'smol-toml';
import { scriptPath } from '../brokers.js';
import type { Site } from '../site.js';
import { encode, Fleet, prepareHandshake } from './client.js';
import { firstTopic, groupFilter } from './shape.js';
import { loopback } from './target.js';

const protocol = '3.1.1';
const clientsAtOnce = 1000;
const messagesAtOnce = 1000;
const patienceMs = 30_000;

/** Waits until `readyPort` accepts connections, and gives the process id. */
export async function startMercurio(site: Site, config: TomlTable, readyPort = site.port): Promise<number> {
  const server = { port: site.port, ...(config.server as TomlTable | undefined) };
  const file = site.write(`${server.port}.toml`, stringify({ admin: { socket: '' }, ...config, server }));
  await site.start([process.execPath, scriptPath('../../broker/mercuriod/main.js'), '-c', file], readyPort);
  return site.pids.at(-1) as number;
}

/** Leaves sessions whose clients are away, each subscribed to a group of its own. */
export async function createSessions(port: number, count: number): Promise<void> {
  for (let first = 0; first < count; first += clientsAtOnce) {
    const fleet = new Fleet({ port, protocol, transport: 'tcp', pids: [], warmUpSeconds: 0, seconds: 0 });
    const handshakes = Array.from({ length: Math.min(clientsAtOnce, count - first) }, (_, offset) => {
      const subscription = { topic: groupFilter(first + offset), qos: 1 } as const;
      return prepareHandshake({ clientId: `sub${first + offset}`, persistent: true, subscription }, protocol);
    });
    await fleet.connect(handshakes).finally(() => fleet.close());
  }
}

/** Logs in, and feeds `take` each packet until it returns true. */
async function converse(
  port: number,
  login: { clientId: string; persistent?: boolean },
  take: (packet: Packet, socket: Socket) => boolean,
): Promise<void> {
  const socket = connect({ port, host: loopback, noDelay: true, timeout: patienceMs });
  let isDone = false;
  const packets = parser().on('packet', (packet) => {
    isDone ||= take(packet, socket);
  });
  socket.on('timeout', () => socket.destroy()).write(prepareHandshake(login, protocol).connect);
  socket.on('data', (chunk: Buffer) => {
    socket.cork();
    packets.parse(chunk);
    socket.uncork();
    if (isDone) socket.end();
  });
  await once(socket, 'close');
  if (!isDone) throw new Error(`${login.clientId}: the broker did not send all that was due`);
}

/** Deals QoS 1 messages of 64 bytes to the sessions in turn, and waits for every PUBACK. */
export function queueMessages(port: number, sessions: number, count: number): Promise<void> {
  const fields = {
    cmd: 'publish',
    payload: Buffer.alloc(64, '.'),
    qos: 1,
    dup: false,
    retain: false,
  } as const;
  let sent = 0;
  let acknowledged = 0;
  return converse(port, { clientId: 'pub' }, ({ cmd }, socket) => {
    if (cmd === 'puback') acknowledged++;
    for (; sent < Math.min(count, acknowledged + messagesAtOnce); sent++) {
      const topic = firstTopic(sent % sessions, 0);
      socket.write(encode({ ...fields, topic, messageId: (sent % 0xffff) + 1 }, protocol));
    }
    return acknowledged === count;
  });
}

/** Rejects unless the session is there with this many messages. */
export function collectQueue(port: number, session: number, count: number): Promise<void> {
  let received = 0;
  return converse(port, { clientId: `sub${session}`, persistent: true }, ({ cmd, messageId }, socket) => {
    if (cmd === 'publish') socket.write(encode({ cmd: 'puback', messageId }, protocol));
    return cmd === 'publish' && ++received === count;
  });
}

/** Tries a closed port until the session's first message arrives through it. */
export async function resume(port: number, session: number): Promise<void> {
  for (const deadlineMs = performance.now() + patienceMs; ; await sleep(5)) {
    try {
      return await collectQueue(port, session, 1);
    } catch (error) {
      if ((error as { code?: string }).code !== 'ECONNREFUSED' || performance.now() > deadlineMs) throw error;
    }
  }
}
