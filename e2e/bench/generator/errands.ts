// What clients do besides streaming messages.
import type { Packet } from 'mqtt-packet';
import { Client, encode, type Fleet, prepareHandshake } from './client.js';
import { PINGRESP, SUBACK } from './packets.js';
import { groupFilter } from './shape.js';
import type { Protocol, Target } from './target.js';
import { pace } from './turn.js';

const filtersPerClient = 100;

/** Resolves once the broker has handled the packets. Throws into the fleet if it refuses a filter. */
export function sendAll(client: Client, packets: Packet[], protocol: Protocol): Promise<void> {
  const bytes = Buffer.concat(
    [...packets, { cmd: 'pingreq' } as const].map((each) => encode(each, protocol)),
  );
  return new Promise((resolve) => {
    client.handOverTo({
      onPacket(answer: Buffer, start: number, _body: number, end: number): void {
        const type = (answer[start] as number) >> 4;
        if (type === PINGRESP) resolve();
        if (type === SUBACK && (answer[end - 1] as number) >= 0x80) throw new Error('a filter was refused');
      },
    });
    client.link.write(bytes, 0, bytes.length);
  });
}

export function subscription(topic: string): Packet {
  return { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos: 0 }] };
}

export function connectExtras(fleet: Fleet, count: number, protocol: Protocol): Promise<Client[]> {
  return fleet.connect(
    Array.from({ length: count }, (_, index) => prepareHandshake({ clientId: `extra${index}` }, protocol)),
  );
}

/** Lies along the path of the traffic's topics for as long as it can, and matches none. */
function nearMiss(index: number): string {
  const starts = ['bench/+/+/sensors-readings', '+/+/+/+', 'bench/g0001/+', `bench/+/p0002/+`];
  return `${starts[index % starts.length]}/other${index}/#`;
}

export async function holdFilters(fleet: Fleet, { protocol }: Target, count: number): Promise<undefined> {
  const clients = await connectExtras(fleet, count / filtersPerClient, protocol);
  for (const [number, client] of clients.entries()) {
    const filters = Array.from({ length: filtersPerClient }, (_, at) =>
      nearMiss(number * filtersPerClient + at),
    );
    await fleet.unlessFaulty(sendAll(client, filters.map(subscription), protocol));
  }
  return undefined;
}

/** One client subscribes to a new filter and leaves it again. */
export async function churnFilters(
  fleet: Fleet,
  { protocol }: Target,
  perSecond: number,
): Promise<() => void> {
  const [client] = (await connectExtras(fleet, 1, protocol)) as [Client];
  const pacer = pace(perSecond, (turn) => {
    const leaving: Packet = { cmd: 'unsubscribe', messageId: 2, unsubscriptions: [nearMiss(turn)] };
    void sendAll(client, [subscription(nearMiss(turn)), leaving], protocol);
  });
  return () => clearInterval(pacer);
}

/** New clients connect, subscribe and hang up. */
export function churnClients(fleet: Fleet, target: Target, perSecond: number): () => void {
  const pacer = pace(perSecond, (turn) => {
    const login = {
      clientId: `brief${turn}`,
      subscription: { topic: `x${groupFilter(turn)}`, qos: 0 },
    } as const;
    const client: Client = new Client(
      target,
      prepareHandshake(login, target.protocol),
      () => client.link.close(),
      fleet.onFault,
    );
  });
  return () => clearInterval(pacer);
}
