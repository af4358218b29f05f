import { Argument, type Command, Option } from 'commander';
import type { ArgumentsOf, CommandName, ResultOf } from '../../admin/commands/table.js';
import { BROKER_TOPIC, MAX_PAGE_SIZE } from '../../admin/names.js';
import type { Awaitable } from '../../session/access.js';
import { ControlClient } from '../control-client.js';
import { logIn } from '../login.js';
import { readConnectionOptions, wholeNumber } from '../options.js';
import { escapeControls, print } from '../terminal.js';

/** The command line's values, under the names of the command's arguments. */
export type Fields = Record<string, unknown>;

export interface Parameter<Field extends string = string> {
  /** `<name>` or `[name]` for a positional one, else an option's flags. */
  readonly usage: string;
  /** One that starts with `_` is for `prepare`, and is not sent. */
  readonly field: Field | `_${string}`;
  readonly help: string;
  readonly choices?: readonly string[];
  parse?(written: string, earlier: unknown): unknown;
  /** What a switch sets its field to, if not true. */
  readonly value?: unknown;
  readonly conflicts?: readonly string[];
}

export interface Subcommand<Field extends string = string> {
  readonly name: string;
  readonly summary: string;
  readonly parameters?: readonly Parameter<Field>[];
  /** Asks questions and reads files, before any connection is made. */
  prepare?(fields: Fields): Awaitable<Fields | undefined>;
}

export interface Invocation {
  readonly control: ControlClient;
  /** Without the fields that are only for `prepare`. */
  readonly args: Fields;
  readonly fields: Fields;
  readonly isJson: boolean;
}

export const VHOST: Parameter<'vhost'> = {
  usage: '--vhost <name>',
  field: 'vhost',
  help: 'the vhost (default: /)',
};

export const PAGE: readonly Parameter<'offset' | 'count'>[] = [
  {
    usage: '--offset <number>',
    field: 'offset',
    help: 'rows to skip',
    parse: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  },
  {
    usage: '--count <number>',
    field: 'count',
    help: `rows to show (default: 100, at most ${MAX_PAGE_SIZE})`,
    parse: wholeNumber(0, MAX_PAGE_SIZE),
  },
];

export function collect(written: string, earlier: unknown): string[] {
  return [...((earlier as string[] | undefined) ?? []), written];
}

/** Declares a parameter, and gives the function that reads it once the line is parsed. */
function declare(command: Command, parameter: Parameter): () => unknown {
  const { usage, help, choices, parse, value = true, conflicts = [] } = parameter;
  const declared = usage.startsWith('-')
    ? new Option(usage, help).conflicts([...conflicts])
    : new Argument(usage, help);
  if (choices !== undefined) declared.choices(choices);
  if (parse !== undefined) declared.argParser(parse);
  if (declared instanceof Argument) {
    const position = command.addArgument(declared).registeredArguments.length - 1;
    return (): unknown => command.processedArgs[position];
  }
  command.addOption(declared);
  const key = declared.attributeName();
  return (): unknown => {
    if (command.getOptionValueSource(key) !== 'cli') return undefined;
    return declared.required ? command.getOptionValue(key) : value;
  };
}

/** Adds a subcommand that runs over a `$CONTROL` topic. */
export function addSubcommand(
  parent: Command,
  { name, summary, parameters = [], prepare }: Subcommand,
  run: (invocation: Invocation) => Promise<void>,
  topic: string = BROKER_TOPIC,
): Command {
  const command = parent.command(name).description(summary);
  const readers = parameters.map((parameter) => [parameter.field, declare(command, parameter)] as const);
  return command.action(async (): Promise<void> => {
    const options = readConnectionOptions(command);
    const given = Object.fromEntries(
      readers.map(([field, read]) => [field, read()]).filter(([, value]) => value !== undefined),
    );
    const fields: Fields = { ...given, ...(await prepare?.(given)) };
    const args = Object.fromEntries(Object.entries(fields).filter(([field]) => !field.startsWith('_')));
    const connection = await logIn(options);
    try {
      const control = await ControlClient.open(connection, topic);
      await run({ control, args, fields, isJson: command.optsWithGlobals().json === true });
    } finally {
      await connection.close();
    }
  });
}

export function asJson(data: unknown): string {
  return `${escapeControls(JSON.stringify(data ?? {}, undefined, 2), '\n')}\n`;
}

function noteOtherPages(data: unknown, { offset = 0 }: Fields): void {
  const { totalCount = 0, ...rest } = (data ?? {}) as { totalCount?: number };
  const next = Number(offset) + (Object.values(rest).find(Array.isArray)?.length ?? 0);
  if (next < totalCount)
    console.error(`${totalCount - next} more of ${totalCount}; go on with --offset ${next}`);
}

/** Prints a command's data: as JSON, or as `show` puts it for people. */
export async function report<Data>(
  data: Data,
  { isJson, fields }: Invocation,
  show: ((data: Data, fields: Fields) => Awaitable<string>) | undefined,
): Promise<void> {
  await print(isJson ? asJson(data) : ((await show?.(data, fields)) ?? ''));
  if (!isJson) noteOtherPages(data, fields);
}

export interface Remote<Name extends CommandName> extends Subcommand<keyof ArgumentsOf<Name> & string> {
  show?(data: ResultOf<Name>, fields: Fields): Awaitable<string>;
}

/** Adds a subcommand that runs one command of the broker's table. */
export function addRemote<Name extends CommandName>(
  parent: Command,
  command: Name,
  remote: Remote<Name>,
): Command {
  return addSubcommand(parent, remote, async (invocation) => {
    const data = (await invocation.control.call(command, invocation.args)) as ResultOf<Name>;
    await report(data, invocation, remote.show);
  });
}
