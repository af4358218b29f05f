import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import type { Command } from 'commander';
import { loadConfig } from '../config/load.js';
import type { Config } from '../config/schema.js';
import { checkLogging } from '../telemetry/logging.js';

async function backUp(file: string, { storage }: Config): Promise<void> {
  const { streamBackup } = await import('../storage/backup/stream.js');
  const { saveBackup } = await import('../storage/backup/save.js');
  await saveBackup(streamBackup(storage), file);
}

async function restore(file: string, { storage, logging }: Config): Promise<void> {
  const { restoreBackup } = await import('../storage/backup/restore.js');
  const log = checkLogging({ ...logging, file: undefined, syslog: false }).logs('storage');
  const open = (): Readable => (file === '-' ? process.stdin : createReadStream(file));
  try {
    const { sessions, deliveries, retained, wills } = await restoreBackup(open, storage, log);
    console.log(
      `Restored sessions: ${sessions}, queued messages: ${deliveries}, retained messages: ${retained}, wills: ${wills}`,
    );
  } catch (cause) {
    throw new Error(`cannot restore ${file === '-' ? 'the backup' : file}: ${(cause as Error).message}`, {
      cause,
    });
  }
}

/** Adds the subcommands that work on the configured database. Their code is loaded only when one runs. */
export function addStorageCommands(program: Command): Command {
  const config = (): Config => loadConfig(program.opts().config, []);
  program
    .command('backup')
    .description('write a backup of the database, whether or not a broker is using it')
    .argument('<file>', 'the file to create, or - for standard output')
    .action((file: string) => backUp(file, config()));
  program
    .command('restore')
    .description('fill an empty database from a backup of either backend')
    .argument('<file>', 'the backup, or - for standard input')
    .action((file: string) => restore(file, config()));
  return program;
}
