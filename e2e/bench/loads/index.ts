import { accessLoads } from './access.js';
import { bridgeLoads } from './bridge.js';
import { coreLoads } from './core.js';
import { durableLoads } from './durable.js';
import { featureLoads } from './features.js';
import type { Load } from './load.js';
import { pluginLoads } from './plugins.js';
import { tracingLoads } from './tracing.js';

export const loads: Load[] = [
  ...coreLoads,
  ...featureLoads,
  ...accessLoads,
  ...durableLoads,
  ...bridgeLoads,
  ...pluginLoads,
  ...tracingLoads,
];

export function loadNamed(name: string): Load {
  const load = loads.find((candidate) => candidate.name === name);
  if (load === undefined) throw new Error(`no load is named ${JSON.stringify(name)}`);
  return load;
}
