import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { ConfigError } from './error.js';
import { describeIssue, listProblems } from './explain.js';
import { resolvingPathsAgainst } from './fields.js';
import { type Config, configSchema } from './schema.js';
import { locate, mergeSources, readSources, type Source } from './sources.js';

export const DEFAULT_CONFIG_FILE = '/etc/mercurio/config.toml';

const MAX_PROBLEMS_SHOWN = 10;

/** Reads a file, or the default one if that exists. `overrides` come from the command line. */
export function loadConfig(file: string | undefined, overrides: readonly Source[] = []): Config {
  const mainFile = file ?? DEFAULT_CONFIG_FILE;
  // Only a file that is surely absent means defaults: one that we may not read is an error.
  const absent = mainFile === DEFAULT_CONFIG_FILE && !statSync(mainFile, { throwIfNoEntry: false });
  const sources = [...(absent ? [] : readSources(mainFile)), ...overrides];
  const parsed = resolvingPathsAgainst(dirname(mainFile), () =>
    configSchema.safeParse(mergeSources(sources), { error: describeIssue, jitless: true }),
  );
  if (parsed.success) return parsed.data;
  const errors = listProblems(parsed.error.issues)
    .slice(0, MAX_PROBLEMS_SHOWN)
    .map(({ path, cause }) => new ConfigError(locate(sources, path), cause));
  throw new AggregateError(errors, errors.map(({ message }) => message).join('\n'));
}
