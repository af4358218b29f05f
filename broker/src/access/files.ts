import { readFileSync } from 'node:fs';
import { ConfigError } from '../config/error.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import type { Log } from '../session/log.js';

/** What loading an access file needs from its surroundings. */
export interface FileContext {
  readonly log: Log;
  readonly checking: boolean;
  readonly registerReloadable: RegisterReloadable;
  /** Applies new contents to the clients that are connected. */
  reloaded(): void;
}

/** The last good contents of some files. */
export interface Current<T> {
  readonly value: T;
}

export function loadReloadable<T>(
  context: FileContext,
  item: string,
  paths: readonly string[],
  load: () => T,
): Current<T> {
  const current = { value: load() };
  const reload = (): void => {
    current.value = load();
    context.reloaded();
  };
  if (paths.length > 0) context.registerReloadable({ item, paths, reload });
  return current;
}

/** The lines that are not blank, trimmed, each after its place, such as `line 3`. */
export function* linesOf(text: string): Generator<[place: string, line: string]> {
  for (const [index, line] of text.split(/\r\n|\r|\n/).entries()) {
    if (line.trim() !== '') yield [`line ${index + 1}`, line.trim()];
  }
}

/** Runs a step of loading a file, and blames the file if it throws. */
export function blaming<T>(file: string, problem: string, step: () => T): T {
  try {
    return step();
  } catch (cause) {
    throw new ConfigError({ file }, `${problem}: ${(cause as Error).message}`, { cause });
  }
}

export function readBytes(file: string): Buffer {
  return blaming(file, 'cannot read it', () => readFileSync(file));
}
