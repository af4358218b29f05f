import { readdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { ConfigError } from './error.js';
import { readText } from './read-text.js';

type Values = Record<string, unknown>;

/** What one file, or the command line, says. */
export interface Source {
  readonly file: string;
  readonly values: Values;
}

const MAX_FILE_BYTES = 16 * 1024 * 1024;
const MAX_TABLE_DEPTH = 16;
/** What web pages and word processors put in place of spaces and quotes. */
const LOOKALIKES = /[\u00a0\u202f\u2018-\u201e]/;

/** The main file, then those of its `include_dir`. */
export function readSources(file: string): Source[] {
  const main = readSource(file);
  const { include_dir: directory } = main.values;
  if (typeof directory !== 'string' || directory === '') return [main];
  const included = listIncluded(file, resolve(dirname(file), directory)).map(readSource);
  const nested = included.find(({ values }) => 'include_dir' in values);
  if (nested !== undefined) {
    throw new ConfigError({ file: nested.file, option: 'include_dir' }, 'works only in the main file');
  }
  return [main, ...included];
}

export function listIncluded(mainFile: string, directory: string): string[] {
  try {
    return readdirSync(directory)
      .filter((name) => name.endsWith('.toml') && !name.startsWith('.'))
      .sort()
      .map((name) => join(directory, name))
      .filter((file) => file !== resolve(mainFile));
  } catch (cause) {
    const problem = `cannot list it: ${(cause as Error).message}`;
    throw new ConfigError({ file: mainFile, option: 'include_dir' }, problem, { cause });
  }
}

function readSource(file: string): Source {
  const text = readText(file, MAX_FILE_BYTES);
  try {
    return { file, values: parse(text) };
  } catch (cause) {
    if (!(cause instanceof TomlError)) throw cause;
    // The rest of the message quotes the lines around the fault, which may hold a password.
    const [problem = ''] = cause.message.split('\n');
    const isPasted = LOOKALIKES.test(text.split('\n')[cause.line - 1] ?? '');
    const hint = isPasted ? '; the line holds a no-break space or a typographic quote' : '';
    throw new ConfigError({ file, option: `line ${cause.line}, column ${cause.column}` }, problem + hint, {
      cause,
    });
  }
}

function isTable(value: unknown): value is Values {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function kindOf(value: unknown): string {
  if (Array.isArray(value)) return 'an array';
  return isTable(value) ? 'a table' : 'a single value';
}

/** Later sources extend tables, add to arrays and replace other values. */
export function mergeSources(sources: readonly Source[]): Values {
  const merged: Values = Object.create(null);
  for (const { file, values } of sources) mergeInto(merged, values, file, []);
  return merged;
}

function mergeInto(merged: Values, values: Values, file: string, path: readonly string[]): void {
  if (path.length > MAX_TABLE_DEPTH) {
    throw new ConfigError({ file, option: optionName(path) }, `is nested more than ${MAX_TABLE_DEPTH} deep`);
  }
  for (const [key, value] of Object.entries(values)) {
    if (key in merged && kindOf(merged[key]) !== kindOf(value)) {
      const problem = `is ${kindOf(value)} here, but ${kindOf(merged[key])} in an earlier file`;
      throw new ConfigError({ file, option: optionName([...path, key]) }, problem);
    }
    if (Array.isArray(value)) {
      merged[key] ??= [];
      for (const entry of value) (merged[key] as unknown[]).push(entry);
    } else if (isTable(value)) {
      merged[key] ??= Object.create(null);
      mergeInto(merged[key] as Values, value, file, [...path, key]);
    } else {
      merged[key] = value;
    }
  }
}

/** Finds which source a merged option came from, and what it is called there. */
export function locate(
  sources: readonly Source[],
  path: readonly PropertyKey[],
): { file: string; option: string } {
  let holders = sources.map(({ file, values }) => ({ file, value: values as unknown }));
  const localPath = [...path];
  for (const [depth, key] of path.entries()) {
    let skippedEntries = 0;
    const inner = holders.flatMap(({ file, value }) => {
      if (!Array.isArray(value)) {
        return isTable(value) && Object.hasOwn(value, key) ? [{ file, value: value[key as string] }] : [];
      }
      const index = Number(key) - skippedEntries;
      skippedEntries += value.length;
      if (!(index in value)) return [];
      localPath[depth] = index;
      return [{ file, value: value[index] as unknown }];
    });
    if (inner.length === 0) break;
    holders = inner;
  }
  return { file: holders.at(-1)?.file ?? '', option: optionName(localPath) };
}

function optionName(path: readonly PropertyKey[]): string {
  const parts = path.map((key) => {
    if (typeof key === 'number') return `[${key}]`;
    return /^[\w-]+$/.test(String(key)) ? `.${String(key)}` : `.${JSON.stringify(key)}`;
  });
  return parts.join('').slice(1);
}
