import { join } from 'node:path';
import type { Shape } from '../generator/shape.js';
import { qos1, trafficLoad } from './core.js';
import { type Load, timesMosquitto } from './load.js';

export const durable: Shape = { ...qos1, persistentSubscribers: true };

const inMemory = trafficLoad('durable', durable, timesMosquitto(1.2));

export const durableLoads: Load[] = [
  {
    ...inMemory,
    description: `${inMemory.description}; Mercurio on SQLite, the peers with no storage`,
    mercurioConfig: (site) => ({ storage: { backend: 'sqlite', path: join(site.directory, 'mercurio.db') } }),
  },
];
