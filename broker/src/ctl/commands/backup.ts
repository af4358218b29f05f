import type { Command } from 'commander';
import { saveBackup } from '../../storage/backup/save.js';
import { addSubcommand } from './define.js';

export function addBackup(program: Command): void {
  addSubcommand(
    program,
    {
      name: 'backup',
      summary: 'save all that the broker has stored, for "mercuriod restore"',
      parameters: [{ usage: '<file>', field: '_file', help: 'the file to create, or - for standard output' }],
    },
    ({ control, fields }) => saveBackup(control.stream('backup', {}), String(fields._file)),
  );
}
