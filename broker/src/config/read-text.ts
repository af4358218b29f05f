import { readFileSync } from 'node:fs';
import { ConfigError } from './error.js';

function asText(file: string, bytes: () => Buffer): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes());
  } catch (cause) {
    throw new ConfigError({ file }, `cannot read it as UTF-8 text: ${(cause as Error).message}`, { cause });
  }
}

/** Reads a UTF-8 file that the user wrote, without its byte order mark. */
export function readText(file: string): string {
  return asText(file, () => readFileSync(file));
}

/** The same, for contents that are already in memory. */
export function decodeText(file: string, bytes: Buffer): string {
  return asText(file, () => bytes);
}
