import { dirname, resolve } from 'node:path';
import { parse } from 'smol-toml';
import { resolvingPathsAgainst } from './fields.js';
import { readText } from './read-text.js';
import { type Config, configSchema } from './schema.js';

export function loadConfig(file: string): Config {
  return resolvingPathsAgainst(dirname(resolve(file)), () => configSchema.parse(parse(readText(file))));
}
