import { createHash, pbkdf2, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import type { Awaitable } from '../../session/access.js';
import { WorkQueue } from '../waiting.js';

interface Format {
  readonly pattern: RegExp;
  /** Whether it is one digest, which takes less time than handing it to a thread. */
  readonly isInstant: boolean;
  /** `fields` is the match of `pattern`, here and below. */
  isSound?(fields: RegExpExecArray): boolean;
  matches(password: Buffer, fields: RegExpExecArray): Awaitable<boolean>;
}

const BASE64 = '[A-Za-z0-9+/]';
const SALT = `(${BASE64}{2,}={0,2})`;
const SHA512 = `(${BASE64}{86}==)`;
const RABBIT_SALT_BYTES = 4;

export const pbkdf2Async = promisify(pbkdf2);

export function decode(base64: string | undefined): Buffer {
  return Buffer.from(base64 ?? '', 'base64');
}

export function digest(algorithm: string, ...parts: (Buffer | string)[]): Buffer {
  const hash = createHash(algorithm);
  for (const part of parts) hash.update(part);
  return hash.digest();
}

export function sameBytes(left: Buffer, right: Buffer): boolean {
  return left.length === right.length && timingSafeEqual(left, right);
}

/** The salted digests of RabbitMQ and LavinMQ, which we write as `$rabbit-sha256$<their hash>`. */
function rabbitFormat(algorithm: string, encodedPattern: string): Format {
  return {
    pattern: new RegExp(`^\\$rabbit-${algorithm}\\$(${encodedPattern})$`),
    isInstant: true,
    matches(password: Buffer, [, encoded]: readonly string[]): boolean {
      const bytes = decode(encoded);
      const salt = bytes.subarray(0, RABBIT_SALT_BYTES);
      return sameBytes(digest(algorithm, salt, password), bytes.subarray(RABBIT_SALT_BYTES));
    },
  };
}

// The patterns bound each cost, so that a slip in a file cannot hold a thread for hours.
const FORMATS: readonly Format[] = [
  {
    pattern: new RegExp(
      `^\\$argon2id\\$v=19\\$m=([1-9]\\d{0,5}),t=[1-9]\\d?,p=([1-9]\\d?)\\$(${BASE64}{11,86})\\$(${BASE64}{16,86})$`,
    ),
    // The library throws on any other, which would refuse the unknown users that it is a decoy for differently.
    isSound: ([, memoryKib, lanes, ...encoded]) =>
      Number(memoryKib) >= 8 * Number(lanes) &&
      encoded.every((text) => decode(text).toString('base64').replaceAll('=', '') === text),
    isInstant: false,
    matches: async (password, [hash]) => (await import('@node-rs/argon2')).verify(hash, password),
  },
  {
    pattern: new RegExp(`^\\$7\\$([1-9]\\d{0,6})\\$${SALT}\\$${SHA512}$`),
    isInstant: false,
    matches: async (password, [, rounds, salt, hash]) =>
      sameBytes(await pbkdf2Async(password, decode(salt), Number(rounds), 64, 'sha512'), decode(hash)),
  },
  {
    pattern: new RegExp(`^\\$6\\$${SALT}\\$${SHA512}$`),
    isInstant: true,
    matches: (password, [, salt, hash]) => sameBytes(digest('sha512', password, decode(salt)), decode(hash)),
  },
  {
    pattern: /^\$2[aby]\$(?:0[4-9]|1[0-6])\$[./A-Za-z0-9]{53}$/,
    isInstant: false,
    matches: async (password, [hash]) => (await import('@node-rs/bcrypt')).verify(password, hash),
  },
  rabbitFormat('sha256', `${BASE64}{48}`),
  rabbitFormat('sha512', `${BASE64}{91}=`),
  rabbitFormat('md5', `${BASE64}{27}=`),
];

function formatOf(hash: string): Format | undefined {
  return FORMATS.find(({ pattern }) => pattern.test(hash));
}

export function isKnownHash(hash: string): boolean {
  const format = formatOf(hash);
  return format !== undefined && (format.isSound?.(format.pattern.exec(hash) as RegExpExecArray) ?? true);
}

/** `schedule` runs the comparison if it is a slow one. */
export function matchesHash(
  hash: string,
  password: Buffer,
  schedule: (compare: () => Awaitable<boolean>) => Awaitable<boolean>,
): Awaitable<boolean> {
  const format = formatOf(hash);
  if (format === undefined) return false;
  const compare = (): Awaitable<boolean> =>
    format.matches(password, format.pattern.exec(hash) as RegExpExecArray);
  return format.isInstant ? compare() : schedule(compare);
}

/** New passwords take one thread, so that a provisioning script leaves the others to logins and files. */
const newHashes = new WorkQueue(1, 1000);

export async function hashPassword(password: string): Promise<string> {
  const argon2 = await import('@node-rs/argon2');
  return newHashes.run(() => argon2.hash(password, { memoryCost: 19_456, timeCost: 2, parallelism: 1 }));
}

/** For a password that lies in a file as plain text anyway. The same input always gives the same hash. */
export function quickHash(username: string, password: string): string {
  const salt = digest('sha256', username).subarray(0, RABBIT_SALT_BYTES);
  return `$rabbit-sha256$${Buffer.concat([salt, digest('sha256', salt, password)]).toString('base64')}`;
}
