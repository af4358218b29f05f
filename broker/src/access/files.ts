import { readFileSync } from 'node:fs';
import { ConfigError } from '../config/error.js';
import { readText } from '../config/read-text.js';
import type { RegisterReloadable } from '../reload/reloadable.js';
import type { Log } from '../session/log.js';

const MAX_PROBLEM_LENGTH = 400;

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

/** `paths` is a function where files may come and go. */
export function loadReloadable<T>(
  context: FileContext,
  item: string,
  paths: readonly string[] | (() => readonly string[]),
  load: () => T,
): Current<T> {
  const reload = (): void => {
    current.value = load();
    context.reloaded();
  };
  const reloadable = {
    item,
    reload,
    get paths(): readonly string[] {
      return typeof paths === 'function' ? paths() : paths;
    },
  };
  if (reloadable.paths.length > 0) context.registerReloadable(reloadable);
  const current = { value: load() };
  return current;
}

/** A fault in a line. The middle of a long quotation is left out. */
export function faultInLine(file: string, number: number, problem: string): ConfigError {
  const end = MAX_PROBLEM_LENGTH / 2;
  const brief =
    problem.length > MAX_PROBLEM_LENGTH ? `${problem.slice(0, end)}…${problem.slice(-end)}` : problem;
  return new ConfigError({ file, option: `line ${number}` }, brief);
}

/** The lines that are not blank, trimmed, each after its number. */
export function* linesOf(text: string): Generator<[number: number, line: string]> {
  for (const [index, line] of text.split(/\r\n|\r|\n/).entries()) {
    if (line.trim() !== '') yield [index + 1, line.trim()];
  }
}

/** MQTT compares bytes, so `e` with a combining accent is not `é`, though the two look alike. */
export function warnOfCombiningAccents(file: string, text: string, log: Log): string {
  if (text === text.normalize()) return text;
  const [line] = [...linesOf(text)].find(([, each]) => each !== each.normalize()) ?? [];
  log.warn(
    { file, line },
    'an accent is a combining character, so it does not match the usual single one (NFC)',
  );
  return text;
}

export function readAccessFile(file: string, log: Log): string {
  return warnOfCombiningAccents(file, readText(file), log);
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
