import { Command, CommanderError } from 'commander';
import { VERSION } from '../version.js';
import { Exit, Failure } from './failure.js';
import { addConnectionOptions } from './options.js';
import { addPub } from './pub.js';
import { addSub } from './sub.js';
import { escapeControls } from './terminal.js';

function buildProgram(): Command {
  const program = new Command('mercurioctl')
    .description('A command-line client for Mercurio and other MQTT 5 brokers')
    .version(`mercurioctl ${VERSION}`, '-V, --version', 'print the version')
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'Error:')) })
    .enablePositionalOptions()
    .exitOverride();
  for (const command of [program, addPub(program), addSub(program)]) {
    addConnectionOptions(command.option('--json', 'print results and errors as JSON'));
  }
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
