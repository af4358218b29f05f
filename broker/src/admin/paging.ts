import { RE2JS } from 're2js';
import { z } from 'zod';
import { AdminError, parseArguments } from './command.js';

const MAX_PAGE_SIZE = 10_000;

const flag = z.stringbool().default(false);

const querySchema = z.object({
  page: z.coerce.number().int().min(1).optional(),
  page_size: z.coerce.number().int().min(1).max(MAX_PAGE_SIZE).default(100),
  name: z.string().max(1024).default(''),
  use_regex: flag,
  sort: z.string().optional(),
  sort_reverse: flag,
  columns: z.string().optional(),
});

type Row = Readonly<Record<string, unknown>>;

/** RE2 takes linear time, where a JavaScript pattern could hold up the broker for minutes. */
function matchRegex(pattern: string, names: readonly string[]): boolean[] {
  try {
    const regex = RE2JS.compile(pattern);
    return names.map((name) => regex.matcher(name).find());
  } catch (error) {
    throw new AdminError('invalidArgument', `name: ${(error as Error).message}`);
  }
}

function compare(left: unknown, right: unknown): number {
  if (typeof left === 'number' && typeof right === 'number') return left - right;
  return String(left) < String(right) ? -1 : Number(String(left) > String(right));
}

/** Filters, sorts and pages a list as LavinMQ's API does. `name` searches the column `nameKey`. */
export function paged(list: readonly object[], query: unknown, nameKey = 'name'): unknown {
  const { page, page_size, name, use_regex, sort, sort_reverse, columns } = parseArguments(
    querySchema,
    query,
  );
  const all = list as readonly Row[];
  const names = all.map((row) => String(row[nameKey]));
  const matches = use_regex ? matchRegex(name, names) : names.map((each) => each.includes(name));
  const rows = all.filter((_row, index) => matches[index]);
  if (sort) {
    if (all.length > 0 && !all.some((row) => sort in row)) {
      throw new AdminError('invalidArgument', `sort: there is no column ${JSON.stringify(sort)}`);
    }
    rows.sort((a, b) => compare(a[sort], b[sort]));
  }
  if (sort_reverse) rows.reverse();
  const shown = page === undefined ? rows : rows.slice((page - 1) * page_size, page * page_size);
  const wanted = columns ? new Set(columns.split(',')) : undefined;
  const items = wanted
    ? shown.map((row) => Object.fromEntries(Object.entries(row).filter(([key]) => wanted.has(key))))
    : shown;
  if (page === undefined) return items;
  return {
    items,
    filtered_count: rows.length,
    item_count: items.length,
    page,
    page_count: Math.ceil(rows.length / page_size),
    page_size,
    total_count: all.length,
  };
}
