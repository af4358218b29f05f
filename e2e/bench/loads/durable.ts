import type { TomlTable } from 'smol-toml';
import { type Backend, backends, storageAt } from '../databases.js';
import { runOffline } from '../generator/offline.js';
import type { Shape } from '../generator/shape.js';
import { pairs, qos1, trafficLoad } from './core.js';
import { type Load, timesMosquitto } from './load.js';

export const durable: Shape = { ...qos1, persistentSubscribers: true };

const titles: Record<Backend, string> = { sqlite: 'SQLite', postgres: 'PostgreSQL' };
const durableFloors: Record<Backend, number> = { sqlite: 1.2, postgres: 1 };
const unlimitedQueues = {
  max_queued_messages: 100_000_000,
  max_queued_bytes: 2 ** 32,
  max_memory_bytes: 2 ** 31,
};

function offlineLoad(name: string, shape: Shape, leastPerSecond?: number): Load {
  return {
    name,
    description: `${shape.publishers} to as many offline sessions, QoS 1, window ${shape.window}, ${shape.payloadBytes} bytes`,
    headline: 'perSecond',
    floors: leastPerSecond
      ? [{ figure: 'perSecond', bound: leastPerSecond, timesMosquitto: false, transport: 'tcp' }]
      : [],
    run: (target) => runOffline(shape, target),
    mosquittoConfig: () => ['max_queued_messages 0'],
  };
}

function storedIn(backend: Backend, load: Load, server: TomlTable = {}): Load {
  return {
    ...load,
    name: `${load.name}-${backend}`,
    description: `${load.description}; Mercurio on ${titles[backend]}, the peers with no storage`,
    mercurioConfig: async (site) => ({ server, storage: await storageAt(site, backend) }),
  };
}

export const durableLoads: Load[] = backends.flatMap((backend) => [
  storedIn(backend, trafficLoad('durable', durable, timesMosquitto(durableFloors[backend]))),
  storedIn(backend, trafficLoad('durable-qos2', { ...durable, qos: 2 })),
  storedIn(backend, offlineLoad('offline', durable, 50_000), unlimitedQueues),
  storedIn(
    backend,
    offlineLoad('lone', { ...durable, publishers: 1, subscribers: 1, window: 1 }),
    unlimitedQueues,
  ),
  storedIn(backend, trafficLoad('pairs', { ...pairs, persistentSubscribers: true })),
]);
