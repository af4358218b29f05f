import { distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { listTables, type Table } from './options.js';

export interface Problem {
  readonly path: readonly PropertyKey[];
  readonly cause: string;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: 'a string in quotes',
  number: 'a number, without quotes',
  int: 'a whole number',
  boolean: 'true or false, without quotes',
  array: 'an array: [...] for values, [[name]] for tables',
  object: 'a single table',
};

/** Words zod's findings for a TOML file. Values are never repeated, because some are secret. */
export function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  switch (issue.code) {
    case 'invalid_type':
      return issue.input === undefined
        ? 'is required'
        : `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}`;
    case 'invalid_value': {
      const choices = issue.values.map((value) => JSON.stringify(value));
      return `must be ${new Intl.ListFormat('en', { type: 'disjunction' }).format(choices)}`;
    }
    case 'too_small':
      return issue.origin !== 'number' && issue.minimum === 1
        ? 'must not be empty'
        : `must be at least ${issue.minimum}${unitOf(issue.origin)}`;
    case 'too_big':
      return `must be at most ${issue.maximum}${unitOf(issue.origin)}`;
    default:
      return undefined;
  }
}

function unitOf(origin: string): string {
  return { string: ' characters long', array: ' entries long' }[origin] ?? '';
}

/** Unknown names come first: a misspelling is often the cause of the other problems. */
export function listProblems(issues: readonly z.core.$ZodIssue[]): Problem[] {
  const tables = listTables();
  const unknown: Problem[] = [];
  const others: Problem[] = [];
  for (const issue of issues) {
    if (issue.code !== 'unrecognized_keys') {
      others.push({ path: issue.path, cause: issue.message });
      continue;
    }
    const tableName = issue.path.filter((part) => typeof part === 'string').join('.');
    for (const key of issue.keys) {
      unknown.push({ path: [...issue.path, key], cause: `unknown option${hint(key, tableName, tables)}` });
    }
  }
  return [...unknown, ...others];
}

function hint(key: string, tableName: string, tables: readonly Table[]): string {
  const nearby = nearestName(key, tables.find(({ name }) => name === tableName)?.keys ?? []);
  if (nearby !== undefined) return `; did you mean ${nearby}?`;
  const homes = tables
    .filter(({ keys }) => keys.includes(key))
    .map(({ name, header }) => (name === '' ? 'the top level, before the first table' : header));
  return homes.length === 0 ? '' : ` here; it belongs in ${homes.join(' or ')}`;
}

/** The name that a misspelling most likely meant, if any is close enough. */
export function nearestName(typed: string, names: readonly string[]): string | undefined {
  const wanted = typed.toLowerCase();
  let nearest = names.find((name) => wanted.length > 3 && name.startsWith(wanted));
  let fewestEdits = Math.max(2, Math.floor(wanted.length / 3)) + 1;
  for (const name of names) {
    const edits = distance(wanted, name);
    if (edits < fewestEdits) [nearest, fewestEdits] = [name, edits];
  }
  return nearest;
}
