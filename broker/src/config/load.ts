import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { ConfigError } from './error.js';
import { describeIssue, listProblems } from './explain.js';
import { resolvingPathsAgainst } from './fields.js';
import { type Config, configSchema } from './schema.js';
import { listIncluded, locate, mergeSources, readSources, type Source } from './sources.js';

export const DEFAULT_CONFIG_FILE = '/etc/mercurio/config.toml';

const MAX_PROBLEMS_SHOWN = 10;

/** The files of a running broker's configuration. */
export interface ConfigFiles {
  /** As they are now, so a new file in `include_dir` counts. */
  list(): string[];
  read(): Config;
}

/** Undefined when there is no file that could be read twice, as with a pipe. */
export function configFilesOf(
  config: Config,
  file: string | undefined,
  overrides: readonly Source[],
): ConfigFiles | undefined {
  const mainFile = file ?? DEFAULT_CONFIG_FILE;
  if (!statSync(mainFile, { throwIfNoEntry: false })?.isFile()) return undefined;
  let directory = config.include_dir;
  return {
    list(): string[] {
      try {
        return [mainFile, ...(directory === undefined ? [] : listIncluded(mainFile, directory))];
      } catch {
        // `read` reports it.
        return [mainFile];
      }
    },
    read(): Config {
      // A default file that has gone must not pass for an empty one.
      statSync(mainFile);
      const current = loadConfig(file, overrides);
      directory = current.include_dir;
      return current;
    },
  };
}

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
