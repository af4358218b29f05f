import type { Command } from 'commander';

const tools = (): Promise<typeof import('./access-tools.js')> => import('./access-tools.js');

/** Adds the subcommands that write access files. Their code is loaded only when one runs. */
export function addAccessCommands(program: Command): Command {
  program
    .command('passwd')
    .description("set or delete a user's password in a password file")
    .requiredOption('-f, --file <file>', 'the password file, created if missing')
    .requiredOption('-u, --username <name>', 'the user')
    .option('-d, --delete', 'delete the user')
    .action(async (options: { file: string; username: string; delete?: boolean }) =>
      (await tools()).passwd(options.file, options.username, options.delete ?? false),
    );
  program
    .command('dynsec-init')
    .description('create a dynamic security file with one administrator')
    .requiredOption('-f, --file <file>', 'the file to create')
    .option('-u, --username <name>', 'the administrator', 'admin')
    .action(async (options: { file: string; username: string }) =>
      (await tools()).dynsecInit(options.file, options.username),
    );
  program
    .command('dynsec-import')
    .description("create a dynamic security file from Mosquitto's")
    .argument('<mosquitto-file>', 'the file to read')
    .argument('<file>', 'the file to create')
    .action(async (source: string, file: string) => (await tools()).dynsecImport(source, file));
  return program;
}
