import { randomBytes } from 'node:crypto';
import { type Item, linkItem } from '../build/definitions.js';
import { refusalOf, targetOf } from '../build/links.js';
import { encodeFiles, isOurs, nameFor, partOf } from '../build/names.js';
import { asProblem } from '../build/problem.js';
import { bridgesOf, type Wiring, wire } from '../build/topology.js';
import { type Desired, keyOf, SECRETS } from '../kube/objects.js';
import { bytesIn } from '../kube/secrets.js';
import type { View } from '../kube/view.js';
import { notOurs } from '../kube/writer.js';
import type { Bridge } from '../resources/bridge.js';
import { BROKERS, type Broker, TOPOLOGIES } from '../resources/kinds.js';
import type { Context } from './context.js';

const KEY_BYTES = 32;

export function wiringsOf(namespace: string, view: View): Wiring[] {
  const topologies = view.list(TOPOLOGIES, namespace);
  return topologies.length === 0 ? [] : wire(topologies, view.list(BROKERS, namespace));
}

function keyHeadOf(source: Broker): Desired {
  return partOf(source, SECRETS, nameFor(source, 'bridge-key'));
}

async function readKey({ secrets }: Context, source: Broker, view: View): Promise<Buffer | undefined> {
  const head = keyHeadOf(source);
  const known = view.get(SECRETS, head.metadata);
  return known && isOurs(known, head) ? bytesIn(await secrets.read(known), 'key') : undefined;
}

/** The secret that the passwords of a broker's links derive from. */
export async function ensureKey(context: Context, source: Broker, view: View): Promise<Buffer> {
  const head = keyHeadOf(source);
  if (view.get(SECRETS, head.metadata) === undefined) {
    const data = encodeFiles({ key: randomBytes(KEY_BYTES).toString('base64url') });
    await context.writer.create(SECRETS, { ...head, data } as Desired);
  }
  const key = await readKey(context, source, view);
  if (key === undefined) throw notOurs(head);
  return key;
}

/** The logins of the bridges that lead to a broker. Their sources report those that get none. */
export async function incomingItems(context: Context, target: Broker, view: View): Promise<Item[]> {
  const { namespace } = target.metadata;
  const leadsHere = (source: Broker, bridge: Bridge): boolean => {
    const named = targetOf(source, bridge);
    return named !== undefined && keyOf(named) === keyOf(target.metadata);
  };
  const wirings = wiringsOf(namespace, view).filter(({ members }) => members.includes(target.metadata.name));
  const isNeighbour = ({ metadata }: Broker): boolean =>
    wirings.length > 0 && metadata.namespace === namespace;
  const sources = view.list(
    BROKERS,
    undefined,
    (source) =>
      isNeighbour(source) || (source.spec.bridges ?? []).some((bridge) => leadsHere(source, bridge)),
  );
  const links = sources.flatMap((source) =>
    bridgesOf(source, isNeighbour(source) ? wirings : [])
      .filter((bridge) => leadsHere(source, bridge))
      .map((bridge) => ({ source, bridge, target })),
  );
  const items: Item[] = [];
  for (const link of links.filter((each) => refusalOf(each) === undefined)) {
    const key = await readKey(context, link.source, view);
    try {
      if (key) items.push(linkItem(link, key));
    } catch (error) {
      asProblem(error);
    }
  }
  return items;
}
