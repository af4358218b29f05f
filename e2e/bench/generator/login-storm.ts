import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { encode, prepareHandshake } from './client.js';
import { Meter } from './meter.js';
import { loopback, type Sample, type Target } from './target.js';

const arrivalMs = 2000;
const retryMs = 5000;
const pingEveryMs = 10;
/** Server Unavailable in MQTT 3 and Server Busy in MQTT 5. */
const busyCodes = [3, 0x89];

/** Tries until it gets in, as a device does: each attempt starts `retryMs` after the one before. */
async function logIn(
  clientId: string,
  password: string,
  target: Target,
  sockets: Set<Socket>,
): Promise<Socket> {
  const packet = prepareHandshake({ clientId, password }, target.protocol).connect;
  for (;;) {
    const retryAtMs = performance.now() + retryMs;
    const socket = connect({ host: loopback, port: target.port, noDelay: true });
    sockets.add(socket);
    socket.write(packet);
    const [connack] = (await once(socket, 'data')) as [Buffer];
    const code = connack.readUInt8(3);
    if (code === 0) return socket;
    if (!busyCodes.includes(code)) throw new Error(`${clientId} was refused with code ${code}`);
    sockets.delete(socket.destroy());
    await sleep(Math.max(0, retryAtMs - performance.now()));
  }
}

/** The first user pings while the others arrive. An operation is a login, and latency is that of the pings. */
export async function runLoginStorm(
  [pinger = '', ...crowd]: string[],
  password: string,
  target: Target,
): Promise<Sample> {
  if (target.transport !== 'tcp') throw new Error('this load runs over TCP only');
  const sockets = new Set<Socket>();
  const meter = new Meter(target.pids);
  try {
    const socket = await logIn(pinger, password, target, sockets);
    const ping = encode({ cmd: 'pingreq' }, target.protocol);
    await sleep(target.warmUpSeconds * 1000);
    meter.start();
    const logins = crowd.map(async (name, index) => {
      await sleep((index / crowd.length) * arrivalMs);
      await logIn(name, password, target, sockets);
      meter.operations++;
    });
    let maxMs = 0;
    const pings = async (): Promise<void> => {
      while (meter.operations < crowd.length) {
        const sentAtMs = performance.now();
        socket.write(ping);
        await once(socket, 'data');
        meter.recordLatency(sentAtMs);
        maxMs = Math.max(maxMs, performance.now() - sentAtMs);
        await sleep(pingEveryMs);
      }
    };
    await Promise.all([pings(), ...logins]);
    return { ...meter.read(), maxMicros: maxMs * 1000 };
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}
