import { z } from 'zod';
import { count, filePath, refuse, seconds, text } from '../fields.js';

const storageOptions = z.strictObject({
  backend: z
    .enum(['memory', 'sqlite', 'postgres'])
    .default('memory')
    .describe('Where sessions and messages are kept. With `memory` a restart loses them.'),
  path: filePath
    .optional()
    .describe('The SQLite file. It is created if its directory exists.')
    .meta({ examples: ['/var/lib/mercurio/mercurio.db'] }),
  url: text
    .optional()
    .describe('The database, on PostgreSQL 12 or later, with no connection pooler in between.')
    .meta({ examples: ['postgres://mercurio:password@localhost/mercurio'] }),
  url_file: filePath
    .optional()
    .describe('A file that holds the URL, in place of `url`. It is read for each new connection.')
    .meta({ examples: ['/run/secrets/database-url'] }),
  ca_path: filePath
    .optional()
    .describe(
      "PEM file of the authorities to trust for PostgreSQL's certificate, in place of Mozilla's. With it, every connection must be encrypted.",
    )
    .meta({ examples: ['/etc/mercurio/database-ca.pem'] }),
  standby: z
    .boolean()
    .default(false)
    .describe('Wait while another broker holds the PostgreSQL database, and take over when it stops.'),
  owner: text
    .regex(/^\P{C}+$/u, 'must not hold control characters')
    .optional()
    .describe(
      'A name for this broker or pair. The PostgreSQL database remembers the first, and a broker with another never takes it.',
    )
    .meta({ examples: ['production/fleet'] }),
  lease_timeout: seconds(2, 3600)
    .default(6)
    .describe('Seconds of silence after which another broker may take the PostgreSQL database over.'),
  pool_size: count(1, 1024)
    .default(16)
    .describe('Most PostgreSQL connections for reading and writing. One more holds the lock.'),
  pool_timeout: seconds(1)
    .default(5)
    .describe('Seconds to wait for a PostgreSQL connection. A write that gets none is tried again.'),
});

export type StorageSettings = z.output<typeof storageOptions>;

const BACKEND_OF = {
  path: 'sqlite',
  url: 'postgres',
  url_file: 'postgres',
  ca_path: 'postgres',
  standby: 'postgres',
  owner: 'postgres',
} as const;

function checkStorage(storage: StorageSettings, context: z.RefinementCtx): void {
  const { backend, path, url, url_file } = storage;
  for (const [option, needed] of Object.entries(BACKEND_OF)) {
    if (storage[option as keyof typeof BACKEND_OF] && backend !== needed) {
      refuse(context, option, `needs backend = "${needed}"`);
    }
  }
  if (backend === 'sqlite' && path === undefined) refuse(context, 'backend', '"sqlite" needs path');
  if (backend === 'postgres' && (url === undefined) === (url_file === undefined)) {
    refuse(context, 'backend', '"postgres" needs either url or url_file');
  }
}

export const storageSection = storageOptions
  .superRefine(checkStorage)
  .prefault({})
  .describe('The database that makes acknowledged messages outlast the process.');
