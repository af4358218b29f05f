import { readFileSync } from 'node:fs';
import { ConfigError } from './error.js';

/** Reads a UTF-8 file that the user wrote, without its byte order mark. */
export function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (cause) {
    throw new ConfigError({ file }, `cannot read it as UTF-8 text: ${(cause as Error).message}`, { cause });
  }
}
