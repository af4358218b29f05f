import { z } from 'zod';
import type { Awaitable } from '../session/access.js';

export type ErrorCode = 'notAuthorized' | 'notFound' | 'invalidArgument' | 'conflict' | 'unavailable';

/** A refused administrative request. Each interface shows the code in its own way. */
export class AdminError extends Error {
  override readonly name = 'AdminError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, problem: string, options?: ErrorOptions) {
    super(problem, options);
    this.code = code;
  }
}

/** Anything unforeseen, such as a failing store or a full queue, is `unavailable`. */
export function asAdminError(error: unknown): AdminError {
  return error instanceof AdminError ? error : new AdminError('unavailable', (error as Error).message);
}

/** Validates what an administrator sent. The error's cause is the issue that zod found. */
export function parseArguments<T>(schema: z.ZodType<T>, written: unknown): T {
  const result = schema.safeParse(written);
  if (result.success) return result.data;
  const issue = result.error.issues[0] as z.core.$ZodIssue;
  const problem =
    issue.path.length === 0 ? issue.message : `${z.core.toDotPath(issue.path)}: ${issue.message}`;
  throw new AdminError('invalidArgument', problem, { cause: issue });
}

export interface Command<Context> {
  readonly schema: z.ZodType;
  /** False for a command that only reads. */
  readonly changes: boolean;
  /** Resolves to the response's `data`, if it has any. */
  run(context: Context, written: unknown): Awaitable<unknown>;
}

export type CommandTable<Context> = ReadonlyMap<string, Command<Context>>;

type Define<Context> = <Args>(
  schema: z.ZodType<Args>,
  run: (context: Context, args: Args) => Awaitable<unknown>,
) => Command<Context>;

/** Gives the functions that define the commands of one table. */
export function commandsFor<Context>(): { query: Define<Context>; change: Define<Context> } {
  const define =
    (changes: boolean): Define<Context> =>
    (schema, run) => ({
      schema,
      changes,
      run: (context, written) => run(context, parseArguments(schema, written)),
    });
  return { query: define(false), change: define(true) };
}
