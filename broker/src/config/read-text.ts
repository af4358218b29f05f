import { existsSync, readFileSync, statSync } from 'node:fs';
import { ConfigError } from './error.js';

/** Room for a million users in a password, ACL or dynamic security file. */
const MAX_FILE_BYTES = 256 * 1024 * 1024;

function asText(file: string, bytes: () => Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes());
  } catch (cause) {
    throw new ConfigError({ file }, `cannot read it as UTF-8 text: ${(cause as Error).message}`, { cause });
  }
}

/** Reads a UTF-8 file that the user wrote, without its byte order mark. */
export function readText(file: string, maxBytes = MAX_FILE_BYTES): string {
  if (existsSync(file) && statSync(file).size > maxBytes) {
    throw new ConfigError({ file }, `is larger than the limit of ${maxBytes} bytes`);
  }
  return asText(file, () => readFileSync(file));
}

/** The same, for contents that are already in memory. */
export function decodeText(file: string, bytes: Buffer): string {
  return asText(file, () => bytes);
}
