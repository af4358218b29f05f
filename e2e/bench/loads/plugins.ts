import { existsSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { TomlTable } from 'smol-toml';
import type { Site } from '../site.js';
import { coreLoads } from './core.js';
import { type Floor, type Load, timesMosquitto } from './load.js';

const EXAMPLE = resolve('examples/plugins/json-validator/json-validator.wasm');

async function passThrough(site: Site, hook: 'onMessage' | 'authorize'): Promise<TomlTable> {
  // The builder is heavy, and the generator's process reads this file too.
  const { HOOK, passThroughPlugin } = await import('../../plugins/components.js');
  const path = join(site.directory, 'pass-through.wasm');
  writeFileSync(path, await passThroughPlugin(HOOK[hook]));
  return { path };
}

const plugins = {
  plugin: {
    about: 'a pass-through on-message plugin',
    entry: (site: Site) => passThrough(site, 'onMessage'),
  },
  authorize: {
    about: 'a plugin that allows each write and read',
    entry: (site: Site) => passThrough(site, 'authorize'),
  },
  typescript: {
    about: 'the example plugin, whose rule no topic matches',
    entry: async () => ({
      path: EXAMPLE,
      config: { 'other/#': '{}' },
    }),
  },
};

/** A core load, with a plugin in Mercurio alone. */
function through(kind: keyof typeof plugins, name: string, ...floors: Floor[]): Load {
  const load = coreLoads.find((each) => each.name === name) as Load;
  return {
    ...load,
    name: `${name}-${kind}`,
    description: `${load.description}; Mercurio with ${plugins[kind].about}, the peers with none`,
    floors,
    mercurioConfig: async (site) => ({ plugins: [await plugins[kind].entry(site)] }),
  };
}

export const pluginLoads: Load[] = [
  through('plugin', 'qos1', timesMosquitto(1)),
  ...['paced', 'pairs', 'large', 'unbatched'].map((name) => through('plugin', name)),
  ...['qos1', 'fan-in'].map((name) => through('authorize', name)),
  ...(existsSync(EXAMPLE) ? [through('typescript', 'qos1')] : []),
];
