import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { userInfo } from 'node:os';
import type { IConnackPacket, IConnectPacket, IPublishPacket } from 'mqtt-packet';
import { expect, onTestFinished } from 'vitest';
import {
  type Config,
  type Files,
  freePort,
  RawClient,
  type SubscribeOptions,
  type TestBroker,
  tempDir,
  unique,
  until,
  type Version,
} from '../support/index.js';
import { startServer } from '../support/programs.js';

export const QOS1 = { qos: 1 } as const;
export const RETAINED = { qos: 1, retain: true } as const;
export const PROTOCOLS = ['mqttv5', 'mqttv311'] as const;

export function bridgeTo(port: number, topics: object[], options: object = {}) {
  return { name: unique('b'), host: '127.0.0.1', port, topics, ...options };
}

export function bothWays(pattern: string, qos = 1) {
  return [{ pattern, direction: 'both', qos }];
}

export function numbers(count: number): string[] {
  return Array.from({ length: count }, (_, index) => String(index));
}

export async function untilState(broker: TestBroker, { name }: { name: string }, state: 0 | 1) {
  await until(async () => (await broker.metric('bridge_connected', { bridge: name })) === state);
}

export async function untilDrained(broker: TestBroker, { name }: { name: string }) {
  await until(async () => (await broker.metric('bridge_messages_queued', { bridge: name })) === 0);
}

export async function reconfigure(broker: TestBroker, config: Config) {
  const from = broker.logs.length;
  broker.writeConfig(config);
  broker.signal('SIGHUP');
  return broker.waitForLog('reload finished', from);
}

/** Makes these the broker's only bridges, and waits until all are up. */
export async function useBridges(broker: TestBroker, ...bridges: { name: string }[]) {
  expect(await reconfigure(broker, { bridges })).toMatchObject({ failed: 0 });
  for (const bridge of bridges) await untilState(broker, bridge, 1);
}

export async function clientOf({ port }: { port: number }, filter?: string, options: SubscribeOptions = {}) {
  const client = await RawClient.open(port);
  onTestFinished(() => client.drop());
  await client.connect();
  if (filter !== undefined) await client.subscribe(filter, { qos: 1, rap: true, ...options });
  return client;
}

/** Publishes in batches, and returns once all are acknowledged. */
export async function publishMany(client: RawClient, topic: string, payloads: string[]) {
  for (let start = 0; start < payloads.length; start += 500) {
    const packets = payloads.slice(start, start + 500).map((each) => client.publishPacket(topic, each, QOS1));
    client.send(...packets);
    for (const _ of packets) expect((await client.take('puback')).reasonCode ?? 0).toBeLessThan(0x80);
  }
}

/** The payloads that come before this one, which ends the wait for what must not come. */
export async function payloadsBefore(client: RawClient, last: string) {
  const payloads: string[] = [];
  for (;;) {
    const payload = String((await client.receive()).payload);
    if (payload === last) return payloads;
    payloads.push(payload);
  }
}

export async function retainedOn(broker: { port: number }, filter: string) {
  const client = await clientOf(broker, filter, { qos: 0 });
  const messages = (await client.drain()) as IPublishPacket[];
  return Object.fromEntries(messages.map(({ topic, payload }) => [topic, String(payload)]));
}

async function listen(onSocket: (socket: Socket) => void) {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', () => {}));
    onSocket(socket);
  }).listen(0, '127.0.0.1');
  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(() => {
    server.close();
    dropAll();
  });
  await once(server, 'listening');
  return { port: (server.address() as AddressInfo).port, dropAll };
}

/** A TCP relay that can be cut. `refusesBridgeBit` makes the broker behind it look like one without that bit. */
export async function startCable(target: number, refusesBridgeBit = false) {
  let isCut = false;
  const { port, dropAll } = await listen(async (near) => {
    if (isCut) return void near.destroy();
    near.once('data', (first) => {
      if (refusesBridgeBit && first.includes(Buffer.from('MQTT\x84', 'latin1'))) {
        return void near.end(Buffer.from([0x20, 2, 0, 1]));
      }
      const far = connect({ host: '127.0.0.1', port: target, noDelay: true }).on('error', () =>
        near.destroy(),
      );
      far.write(first);
      near
        .on('close', () => far.destroy())
        .pipe(far)
        .pipe(near);
    });
  });
  return {
    port,
    cut() {
      isCut = true;
      dropAll();
    },
    mend() {
      isCut = false;
    },
  };
}

/** A remote broker that does only what the test tells it. */
export async function startScriptedRemote(version: Version = 5) {
  const arrivals: RawClient[] = [];
  const { port } = await listen((socket) => arrivals.push(new RawClient(socket, version)));
  const next = async () => {
    const link = await until(() => arrivals.shift(), 'the bridge to connect');
    return Object.assign(link, { hello: (await link.next('connect')) as IConnectPacket });
  };
  const accept = async (connack: Partial<IConnackPacket> = {}) => {
    const link = await next();
    link.send({ cmd: 'connack', sessionPresent: false, reasonCode: 0, returnCode: 0, ...connack });
    return link;
  };
  return { port, arrivals, next, accept };
}

export async function grantSubscription(link: RawClient) {
  const { messageId, subscriptions } = await link.take('subscribe');
  link.send({ cmd: 'suback', messageId, granted: subscriptions.map(({ qos }) => qos) });
  return subscriptions[0];
}

/** Debian's Mosquitto, with nothing stored. */
export async function startMosquitto(lines: string[] = [], files: Files = {}) {
  const port = await freePort();
  const head = [
    `user ${userInfo().username}`,
    'allow_anonymous true',
    'set_tcp_nodelay true',
    'max_queued_messages 10000',
  ];
  const dir = tempDir({ ...files, conf: [...head, `listener ${port} 127.0.0.1`, ...lines, ''].join('\n') });
  const start = async () => {
    const child = startServer('mosquitto', ['-c', 'conf'], dir);
    (await until(() => RawClient.open(port))).drop();
    return child;
  };
  let child = await start();
  const restart = async () => {
    child.kill('SIGKILL');
    await once(child, 'exit');
    child = await start();
  };
  return { port, restart };
}
