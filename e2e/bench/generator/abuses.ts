// Ways in which clients can ask too much of a broker. Each goes on until its signal aborts.
import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep, setImmediate as yieldTurn } from 'node:timers/promises';
import type { Packet, QoS } from 'mqtt-packet';
import { encode, type Login, prepareHandshake } from './client.js';
import { loopback } from './target.js';

const protocol = '5';
const clientsAtOnce = 200;
const messagesPerWrite = 64;

/** The clients of one abuse. The broker may refuse or close any of them. */
export class Mob {
  readonly signal: AbortSignal;
  private readonly port: number;
  private readonly sockets = new Set<Socket>();

  constructor(port: number, signal: AbortSignal) {
    this.port = port;
    this.signal = signal;
  }

  /** Resolves at the broker's first answer, or when it hangs up. */
  async join(login: Login): Promise<Socket> {
    const { connect: hello, subscribe } = prepareHandshake(login, protocol);
    const socket = connect({ port: this.port, host: loopback, noDelay: true }).on('error', () => {});
    this.sockets.add(socket.on('close', () => this.sockets.delete(socket)));
    socket.write(Buffer.concat(subscribe ? [hello, subscribe] : [hello]));
    await new Promise((resolve) => socket.once('data', resolve).once('close', resolve));
    return socket;
  }

  async joinMany(
    count: number,
    loginOf: (index: number) => Login,
    then: (socket: Socket) => void,
  ): Promise<void> {
    for (let first = 0; first < count && !this.signal.aborted; first += clientsAtOnce) {
      const indexes = Array.from(
        { length: Math.min(clientsAtOnce, count - first) },
        (_, offset) => first + offset,
      );
      await Promise.all(indexes.map(async (index) => then(await this.join(loginOf(index)))));
    }
  }

  /** Publishes as fast as the broker reads. */
  async flood(
    topicOf: (index: number) => string,
    qosOf: (index: number) => QoS,
    retain = false,
  ): Promise<void> {
    const fields = { cmd: 'publish', payload: Buffer.alloc(1000, '.'), dup: false, retain } as const;
    let socket = await this.join({ clientId: 'flood' });
    for (let sent = 0; !this.signal.aborted; await (socket.writableNeedDrain ? sleep(2) : yieldTurn())) {
      if (socket.destroyed) socket = await this.join({ clientId: 'flood' });
      if (socket.writableNeedDrain) continue;
      const packets = Array.from({ length: messagesPerWrite }, (): Packet => {
        const index = sent++;
        return { ...fields, topic: topicOf(index), qos: qosOf(index), messageId: (index % 0xffff) + 1 };
      });
      socket.write(Buffer.concat(packets.map((packet) => encode(packet, protocol))));
    }
  }

  disperse(): void {
    for (const socket of this.sockets) socket.destroy();
  }
}

function subscriber(index: number, persistent: boolean): Login {
  return { clientId: `device${index}`, persistent, subscription: { topic: `devices/${index}/#`, qos: 1 } };
}

export const abuses: Record<string, (mob: Mob) => Promise<void>> = {
  async 'stalled-subscribers'(mob: Mob): Promise<void> {
    const count = 3000;
    await mob.joinMany(
      count,
      (index) => subscriber(index, false),
      (socket) => socket.pause(),
    );
    await mob.flood(
      (index) => `devices/${index % count}/x`,
      (index) => (index % 7 === 0 ? 0 : 1),
    );
  },
  async 'offline-sessions'(mob: Mob): Promise<void> {
    const count = 20_000;
    await mob.joinMany(
      count,
      (index) => subscriber(index, true),
      (socket) => socket.end(),
    );
    await mob.flood(
      (index) => `devices/${index % count}/x`,
      () => 1,
    );
  },
  'endless-sessions': (mob) =>
    mob.joinMany(
      5_000_000,
      (index) => subscriber(index, true),
      (socket) => socket.resetAndDestroy(),
    ),
  'endless-topics': (mob) =>
    mob.flood(
      (index) => `devices/${index}/${index}/state`,
      () => 0,
    ),
  'endless-retained': (mob) =>
    mob.flood(
      (index) => `devices/${index}/${index}/state`,
      () => 1,
      true,
    ),
  async 'half-sent-packets'(mob: Mob): Promise<void> {
    const fields = { cmd: 'publish', topic: 'large', qos: 0, dup: false, retain: false } as const;
    const most = encode({ ...fields, payload: Buffer.alloc(1_000_000) }, protocol).subarray(0, -1);
    await mob.joinMany(
      3000,
      (index) => ({ clientId: `device${index}` }),
      (socket) => socket.write(most),
    );
    if (!mob.signal.aborted) await once(mob.signal, 'abort');
  },
  async 'reconnect-storm'(mob: Mob): Promise<void> {
    while (!mob.signal.aborted)
      await mob.joinMany(
        8000,
        (index) => subscriber(index, true),
        () => {},
      );
  },
};
