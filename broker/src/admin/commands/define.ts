import { z } from 'zod';
import type { Awaitable } from '../../session/access.js';
import type { CommandContext } from '../context.js';

interface Described<Args extends z.ZodType> {
  /** One sentence, for the OpenAPI document. */
  readonly summary: string;
  readonly args: Args;
}

export interface Answering<Args extends z.ZodType = z.ZodType, Result extends z.ZodType = z.ZodType>
  extends Described<Args> {
  /** A change is logged with who made it. */
  readonly kind: 'query' | 'change';
  /** Gives the types and the OpenAPI document. Results are not checked against it when they are sent. */
  readonly result: Result;
  run(context: CommandContext, args: z.output<Args>): Awaitable<z.input<Result>>;
}

/** A command whose result may be of any size, and is made as fast as it is read. */
export interface Streaming<Args extends z.ZodType = z.ZodType> extends Described<Args> {
  readonly kind: 'stream';
  readonly mediaType: string;
  /** `signal` aborts when the reader goes or the broker stops. */
  run(context: CommandContext, args: z.output<Args>, signal: AbortSignal): AsyncIterable<Buffer>;
}

export type BrokerCommand = Answering | Streaming;

export const NOTHING = z.void();
export const NO_ARGUMENTS = z.strictObject({});

export function query<Args extends z.ZodType, Result extends z.ZodType>(
  command: Omit<Answering<Args, Result>, 'kind'>,
): Answering<Args, Result> {
  return { ...command, kind: 'query' };
}

export function change<Args extends z.ZodType, Result extends z.ZodType>(
  command: Omit<Answering<Args, Result>, 'kind'>,
): Answering<Args, Result> {
  return { ...command, kind: 'change' };
}

/** A change that answers with no data. */
export function action<Args extends z.ZodType>(
  command: Described<Args> & { run(context: CommandContext, args: z.output<Args>): Awaitable<unknown> },
): Answering<Args, z.ZodVoid> {
  const run = async (context: CommandContext, args: z.output<Args>): Promise<void> => {
    await command.run(context, args);
  };
  return change({ ...command, result: NOTHING, run });
}

export function stream<Args extends z.ZodType>(command: Omit<Streaming<Args>, 'kind'>): Streaming<Args> {
  return { ...command, kind: 'stream' };
}
