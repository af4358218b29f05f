import { streamBackup } from '../../storage/backup/stream.js';
import { AdminError } from '../command.js';
import { NO_ARGUMENTS, stream } from './define.js';

export const BACKUP_COMMANDS = {
  backup: stream({
    summary: 'Gives all that is stored, as of one moment, in the form that `mercuriod restore` reads.',
    args: NO_ARGUMENTS,
    mediaType: 'application/gzip',
    run({ config: { storage } }, _args, signal): AsyncIterable<Buffer> {
      if (storage.backend === 'postgres' && storage.pool_size < 2) {
        throw new AdminError('conflict', 'a backup needs a connection of its own: raise pool_size to 2');
      }
      return streamBackup(storage, signal);
    },
  }),
};
