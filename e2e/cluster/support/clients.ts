import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { type IClientOptions, MqttClient } from 'mqtt';
import { afterAll, beforeAll, expect } from 'vitest';
import { createWebSocketStream, WebSocket } from 'ws';
import { eventually } from './eventually.js';
import { type Namespace, podOf } from './namespace.js';
import { openTunnel, type Tunnel } from './tunnel.js';

export interface ClientOptions extends IClientOptions {
  /** The broker's, if it is not the clients' own. */
  namespace?: Namespace;
  tls?: ConnectionOptions;
  webSocket?: boolean;
}

export const QOS1 = { qos: 1 } as const;
export const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 3600 } };

/** MQTT.js clients whose connections start in a pod of the namespace. */
export function clientsIn(home: Namespace) {
  const opened: MqttClient[] = [];
  let tunnel: Tunnel;
  beforeAll(async () => {
    await home.apply(podOf({ name: 'clients' }, { args: ['sleep', 'infinity'] }));
    await eventually(async () => expect((await home.get('Pod', 'clients')).status.phase).toBe('Running'));
    tunnel = openTunnel(home.name, 'clients');
    await tunnel.ready;
  });
  afterAll(() => {
    for (const client of opened) client.end(true);
    tunnel?.close();
  });

  function dial(service: string, { namespace = home, port = 1883, tls, webSocket }: ClientOptions) {
    const host = `${service}.${namespace.name}.svc.cluster.local`;
    const plain = tunnel.dial(host, port);
    const socket = tls ? connectTls({ socket: plain, servername: 'localhost', ...tls }) : plain;
    if (!webSocket) return socket;
    return createWebSocketStream(
      new WebSocket(`ws://${host}/mqtt`, 'mqtt', { createConnection: () => socket }),
    );
  }

  /** Rejects with the broker's reason if it refuses. */
  async function connect(service: string, options: ClientOptions = {}) {
    const client = new MqttClient(() => dial(service, options), {
      protocolVersion: 5,
      reconnectPeriod: 0,
      ...options,
    });
    opened.push(client);
    const payloads: string[] = [];
    client.on('message', (_topic, payload) => payloads.push(String(payload)));
    await new Promise((resolve, reject) => {
      client.on('connect', resolve).on('error', reject);
      client.on('close', () => reject(new Error('closed before CONNACK')));
    }).catch((error) => {
      client.end(true);
      throw error;
    });
    return {
      client,
      payloads,
      subscribe: (filter: string) => client.subscribeAsync(filter, QOS1),
      publish: (topic: string, payload: string) => client.publishAsync(topic, payload, QOS1),
      receives: (...expected: string[]) => eventually(() => expect(payloads).toEqual(expected)),
    };
  }

  async function connectAs(secretName: string, service: string, options: ClientOptions = {}) {
    const { username, password } = await (options.namespace ?? home).secretData(secretName);
    return connect(service, { username, password, ...options });
  }

  const admin = (service: string, options: ClientOptions = {}) =>
    connectAs(`${service}-admin`, service, options);

  return { dial, connect, connectAs, admin };
}

export type Clients = ReturnType<typeof clientsIn>;
export type Client = Awaited<ReturnType<Clients['connect']>>;

export async function expectEcho({ subscribe, publish, payloads }: Client, topic: string) {
  const payload = `echo ${payloads.length}`;
  await subscribe(topic);
  await publish(topic, payload);
  await eventually(() => expect(payloads).toContain(payload));
}
