import { z } from 'zod';
import { filePath } from '../fields.js';

export const loggingSection = z
  .strictObject({
    level: z
      .string()
      .default('info')
      .describe(
        '`trace`, `debug`, `info`, `warn`, `error` or `off`, then any levels for single modules: `"info,session=debug"`. One that cannot be read gives `info` and a warning.',
      ),
    format: z
      .enum(['text', 'json'])
      .optional()
      .describe('Unset, it is text on a terminal and JSON lines anywhere else.')
      .meta({ examples: ['json'] }),
    file: filePath
      .optional()
      .describe('Append to this file instead of standard output. A reload opens it anew, for log rotation.')
      .meta({ examples: ['/var/log/mercurio/mercuriod.log'] }),
    syslog: z
      .boolean()
      .default(false)
      .describe(
        'Log to `/dev/log` instead of standard output, and to `file` too if that is set. Linux only.',
      ),
    connection_messages: z
      .boolean()
      .default(true)
      .describe(
        'Log each connect and disconnect. A `level` that names the module `connections` overrides it.',
      ),
  })
  .prefault({})
  .describe('What is logged, and where.');
