import { Command, CommanderError, Option } from 'commander';
import { VERSION } from '../version.js';
import { ADMIN_COMMANDS } from './commands/index.js';
import { addCompletions } from './completions.js';
import { Exit, Failure } from './failure.js';
import { addConnectionOptions } from './options.js';
import { addPub } from './pub.js';
import { addSub } from './sub.js';
import { escapeControls } from './terminal.js';

function leavesOf(command: Command): Command[] {
  return command.commands.length === 0 ? [command] : command.commands.flatMap(leavesOf);
}

export function buildProgram(): Command {
  const program = new Command('mercurioctl')
    .description('Administers a Mercurio broker, and publishes and subscribes on any MQTT 5 broker')
    .version(`mercurioctl ${VERSION}`, '-V, --version', 'print the version')
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'Error:')) })
    .enablePositionalOptions()
    .exitOverride();
  const explained = [program, addPub(program), addSub(program)];
  for (const add of ADMIN_COMMANDS) add(program);
  for (const command of [program, ...leavesOf(program)]) {
    command.addOption(new Option('--json', 'print results and errors as JSON'));
    addConnectionOptions(command, explained.includes(command));
  }
  addCompletions(program);
  return program;
}

/** Runs the command line, reports a failure, and gives the exit status. */
export async function runProgram(): Promise<number> {
  let isJson = false;
  const program = buildProgram().hook('preAction', (_program, command) => {
    isJson = command.optsWithGlobals().json === true;
  });
  try {
    await program.parseAsync();
    return Exit.done;
  } catch (error) {
    // Commander has printed its own message, or the help.
    if (error instanceof CommanderError) return error.exitCode === 0 ? Exit.done : Exit.usage;
    const { status, message, code } =
      error instanceof Failure ? error : new Failure(Exit.refused, (error as Error).message);
    console.error(
      escapeControls(isJson ? JSON.stringify({ error: message, code: code ?? null }) : `Error: ${message}`),
    );
    return status;
  }
}
