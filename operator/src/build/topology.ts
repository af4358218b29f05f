import { overlap } from '../../../broker/src/bridges/topic-map.js';
import { byAge } from '../kube/objects.js';
import type { Bridge } from '../resources/bridge.js';
import type { Broker, Topology } from '../resources/kinds.js';
import type { Selector } from '../resources/topology.js';
import { Problem } from './problem.js';

export interface Wiring {
  readonly topology: Topology;
  /** By name. A hub is one even while it does not exist, so that its spokes keep their queues. */
  readonly members: readonly string[];
  /** Why it links nothing. */
  readonly problem?: Problem;
}

const DIRECTION_AT_SPOKE = { both: 'both', toHub: 'out', fromHub: 'in' } as const;

function selects({ matchLabels = {}, matchExpressions = [] }: Selector, { metadata }: Broker): boolean {
  const labels = new Map(Object.entries(metadata.labels ?? {}));
  return (
    Object.entries(matchLabels).every(([key, value]) => labels.get(key) === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const isMatch = labels.has(key) && (values?.includes(labels.get(key) as string) ?? true);
      return isMatch === (operator === 'In' || operator === 'Exists');
    })
  );
}

function shareTopics({ spec: left }: Topology, { spec: right }: Topology): boolean {
  return left.topics.some((one) => right.topics.some((other) => overlap(one.pattern, other.pattern)));
}

/** Two of `members` that a chain of these wirings joins already. */
function joinedPair(members: readonly string[], wirings: readonly Wiring[]): string[] | undefined {
  let islands: Set<string>[] = [];
  for (const wiring of wirings) {
    const touched = islands.filter((island) => wiring.members.some((member) => island.has(member)));
    const united = new Set([...wiring.members, ...touched.flatMap((island) => [...island])]);
    islands = [...islands.filter((island) => !touched.includes(island)), united];
  }
  return islands
    .map((island) => members.filter((member) => island.has(member)).slice(0, 2))
    .find((pair) => pair.length === 2);
}

/** Wires one namespace. A topology that would open a second path for some topic yields to the older ones. */
export function wire(topologies: readonly Topology[], brokers: readonly Broker[]): Wiring[] {
  const wirings: Wiring[] = [];
  for (const topology of topologies.toSorted(byAge)) {
    const { selector, hub } = topology.spec;
    const selected = brokers
      .filter((broker) => selects(selector, broker))
      .map(({ metadata }) => metadata.name);
    const members = [...new Set(hub === undefined ? selected : [...selected, hub])].sort();
    const rivals = wirings.filter((other) => shareTopics(topology, other.topology));
    const pair = joinedPair(members, rivals);
    const cause = `an older topology links ${pair?.join(' and ')} for some of these topics, which would arrive twice`;
    wirings.push(
      pair ? { topology, members: [], problem: new Problem('Overlap', cause) } : { topology, members },
    );
  }
  return wirings;
}

/** The bridges that a topology gives one broker. */
export function wiredBridges({ topology, members }: Wiring, broker: string): Bridge[] {
  const { hub, topics } = topology.spec;
  if (!members.includes(broker) || broker === hub) return [];
  const targets = hub === undefined ? members.filter((member) => member !== broker) : [hub];
  return targets.map((target) => ({
    name: `${topology.metadata.name}.${target}`,
    brokerRef: { name: target, vhost: '/' },
    // In a mesh each broker sends what its own clients publish to all others, and passes nothing on.
    relay: hub !== undefined,
    topics: topics.map(({ pattern, qos, direction }) => ({
      pattern,
      qos,
      direction: hub === undefined ? 'out' : DIRECTION_AT_SPOKE[direction],
    })),
  }));
}

export function bridgesOf({ metadata, spec }: Broker, wirings: readonly Wiring[]): Bridge[] {
  return [...(spec.bridges ?? []), ...wirings.flatMap((wiring) => wiredBridges(wiring, metadata.name))];
}
