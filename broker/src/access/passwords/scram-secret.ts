import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { ConfigError } from '../../config/error.js';
import type { Documents } from '../../session/documents.js';
import { blaming, readBytes } from '../files.js';

const SECRET_BYTES = 32;

export function loadScramSecret(file: string, checking: boolean): Buffer {
  if (!existsSync(file)) {
    const secret = randomBytes(SECRET_BYTES);
    const create = (): void => writeFileSync(file, secret, { flag: 'wx', mode: 0o600, flush: true });
    if (!checking) blaming(file, 'cannot create it', create);
    return secret;
  }
  const secret = readBytes(file);
  if (secret.length !== SECRET_BYTES) {
    throw new ConfigError(
      { file },
      `a SCRAM secret has ${SECRET_BYTES} bytes, and this has ${secret.length}`,
    );
  }
  return secret;
}

/** The secret for when no file is named. Being stored, it is the same after a restart and on a standby. */
export async function storedScramSecret(documents: Documents): Promise<Buffer> {
  const stored = documents.all('secret').get('scram');
  if (stored !== undefined) return Buffer.from(stored, 'base64');
  const secret = randomBytes(SECRET_BYTES);
  await documents.put('secret', 'scram', secret.toString('base64'));
  return secret;
}
