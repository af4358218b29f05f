import { z } from 'zod';
import { DEFAULT_ADMIN_GROUP, DEFAULT_ADMIN_SOCKET } from '../../admin/names.js';
import { filePath } from '../fields.js';

const adminOptions = z.strictObject({
  socket: z
    .union([z.literal(''), filePath], { error: 'must be a path, or "" for off' })
    .default(DEFAULT_ADMIN_SOCKET)
    .describe(
      'Path of the Unix socket; `""` turns it off. Only root and the broker\'s user may be able to change its directory, which is made if it is missing.',
    ),
  group: z
    .string()
    .default(DEFAULT_ADMIN_GROUP)
    .describe(
      'Group whose members, as they were at the start, may use the socket besides root and the broker\'s user; `""` for none.',
    ),
});

export type AdminSettings = z.output<typeof adminOptions>;

export const adminSection = adminOptions
  .prefault({})
  .describe('The socket on which local administrators run every command without a login. Linux only.');
