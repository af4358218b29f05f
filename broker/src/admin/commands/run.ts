import { AdminError, parseArguments } from '../command.js';
import type { Caller, CommandContext } from '../context.js';
import { BROKER_TOPIC } from '../names.js';
import { giveWay } from '../slices.js';
import type { BrokerCommand } from './define.js';
import { Output } from './output.js';
import { COMMANDS } from './table.js';

const BY_NAME = new Map<string, BrokerCommand>(Object.entries(COMMANDS));

/** Arguments that are secret, or too large for a log line. */
const UNLOGGED = new Set([
  'password',
  'passwordHash',
  'definitions',
  'payload',
  'payloadBase64',
  'properties',
]);

export function commandNamed(name: string): BrokerCommand {
  const command = BY_NAME.get(name);
  if (command === undefined) throw new AdminError('invalidArgument', 'unknown command');
  return command;
}

export async function requireGrant(caller: Caller, topic: string): Promise<void> {
  if (!(await caller.mayWrite(topic)))
    throw new AdminError('notAuthorized', `needs write access to ${topic}`);
}

function record({ logging, caller }: CommandContext, command: string, args: unknown): void {
  const shown = Object.entries(args as object).map(([key, value]) => [
    key,
    UNLOGGED.has(key) ? '<omitted>' : value,
  ]);
  const fields = { by: caller.name, address: caller.address, command, args: Object.fromEntries(shown) };
  logging.logs('admin').info(fields, 'ran a command');
}

/** The one way in to the table, for every interface: checks the caller's right, and logs what is done. */
export async function runCommand(
  context: CommandContext,
  name: string,
  written: unknown,
): Promise<{ data?: unknown; output?: Output }> {
  const command = commandNamed(name);
  await requireGrant(context.caller, `${BROKER_TOPIC}/${name}`);
  await giveWay();
  const args = parseArguments(command.args, written);
  if (command.kind === 'stream') {
    const { stopped } = context.serving();
    const output = await Output.open(command.mediaType, stopped, (signal) =>
      command.run(context, args, signal),
    );
    record(context, name, args);
    return { output };
  }
  const data = await command.run(context, args);
  if (command.kind === 'change') record(context, name, args);
  return { data };
}
