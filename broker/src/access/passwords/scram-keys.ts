import { createHmac, randomBytes } from 'node:crypto';
import type { Account } from './directory.js';
import { decode, digest, hashPassword, pbkdf2Async } from './hash.js';

export const SCRAM_ITERATIONS = 600_000;
export const SCRAM_SALT_BYTES = 16;

const KEY = '([A-Za-z0-9+/]{43}=)';

/** Matches stored keys: a digest of the password hash that they belong to, then the form of RFC 5803. */
export const SCRAM_KEYS_PATTERN = `${KEY}:SCRAM-SHA-256\\$([1-9]\\d{0,7}):([A-Za-z0-9+/]+={0,2})\\$${KEY}:${KEY}`;
export const SCRAM_KEYS: RegExp = new RegExp(`^${SCRAM_KEYS_PATTERN}$`);

export interface ScramKeys {
  readonly iterations: number;
  readonly salt: Buffer;
  readonly storedKey: Buffer;
  readonly serverKey: Buffer;
}

export function hmac(key: Buffer, text: string): Buffer {
  return createHmac('sha256', key).update(text).digest();
}

/** Undefined also for keys that are stale, as after `mosquitto_passwd` has changed the password. */
export function scramKeysOf(account: Account | undefined): ScramKeys | undefined {
  const [, owner, iterations, salt, storedKey, serverKey] = SCRAM_KEYS.exec(account?.scram ?? '') ?? [];
  if (owner !== digest('sha256', account?.hash ?? '').toString('base64')) return undefined;
  return {
    iterations: Number(iterations),
    salt: decode(salt),
    storedKey: decode(storedKey),
    serverKey: decode(serverKey),
  };
}

/** Undefined for text that SASLprep forbids, such as control characters. */
export async function saslPrepared(text: string): Promise<string | undefined> {
  const { saslprep } = await import('@mongodb-js/saslprep');
  try {
    return saslprep(text, { allowUnassigned: true });
  } catch {
    return undefined;
  }
}

/** What is stored for a new password. One that SASLprep forbids gets no SCRAM keys. */
export async function makeCredentials(
  password: string,
): Promise<{ hash: string; scram: string | undefined }> {
  const hash = await hashPassword(password);
  const prepared = await saslPrepared(password);
  if (prepared === undefined) return { hash, scram: undefined };
  const salt = randomBytes(SCRAM_SALT_BYTES);
  const salted = await pbkdf2Async(prepared, salt, SCRAM_ITERATIONS, 32, 'sha256');
  const [owner, encodedSalt, storedKey, serverKey] = [
    digest('sha256', hash),
    salt,
    digest('sha256', hmac(salted, 'Client Key')),
    hmac(salted, 'Server Key'),
  ].map((bytes) => bytes.toString('base64'));
  return {
    hash,
    scram: `${owner}:SCRAM-SHA-256$${SCRAM_ITERATIONS}:${encodedSalt}$${storedKey}:${serverKey}`,
  };
}
