import { resolve } from 'node:path';
import { z } from 'zod';

/** The longest that one timer can wait. */
const MAX_TIMER_SECONDS = 2_147_483;

let pathBase: string | undefined;

/** Runs a parse in which `filePath` options resolve against a directory. Otherwise they stay as written. */
export function resolvingPathsAgainst<T>(directory: string, parse: () => T): T {
  pathBase = directory;
  try {
    return parse();
  } finally {
    pathBase = undefined;
  }
}

export const text: z.ZodString = z.string().min(1);

export const filePath: z.ZodString = text.overwrite((path) =>
  pathBase === undefined || path === '' ? path : resolve(pathBase, path),
);

export const host: z.ZodString = text;

/** With 0 the system picks a free port. */
export const port: z.ZodInt = z.int().min(0).max(65_535);

export function count(least = 0, most: number = Number.MAX_SAFE_INTEGER): z.ZodInt {
  return z.int().min(least).max(most);
}

export function bytes(least = 0, most: number = Number.MAX_SAFE_INTEGER): z.ZodInt {
  return count(least, most);
}

/** Whole seconds; by default no more than a timer can hold. */
export function seconds(least = 0, most: number = MAX_TIMER_SECONDS): z.ZodInt {
  return count(least, most);
}

/** Reports a broken cross-option rule from a `superRefine`, at the option's path within the table. */
export function refuse(context: z.RefinementCtx, path: string | PropertyKey[], message: string): void {
  context.addIssue({ code: 'custom', path: typeof path === 'string' ? [path] : path, message });
}

/** Refuses each option of `needs` that is set (present and not false) while the one it names is not. */
export function requireCompanions<Table extends object>(
  table: Table,
  context: z.RefinementCtx,
  needs: { readonly [Option in keyof Table & string]?: keyof Table & string },
): void {
  const isSet = (option: string): boolean => (table[option as keyof Table] ?? false) !== false;
  for (const [option, needed] of Object.entries(needs) as [string, string][]) {
    if (isSet(option) && !isSet(needed)) refuse(context, option, `needs ${needed}`);
  }
}
