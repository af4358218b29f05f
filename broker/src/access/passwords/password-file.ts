import type { ConfigError } from '../../config/error.js';
import { faultInLine, linesOf } from '../files.js';
import { type Account, type Directory, hashesOf } from './directory.js';
import { isKnownHash } from './hash.js';
import { SCRAM_KEYS_PATTERN } from './scram-keys.js';

// It looks like a comment so that Mosquitto can read the same file.
const SCRAM_PREFIX = '#scram-sha-256:';
const SCRAM_LINE = new RegExp(`^${SCRAM_PREFIX}(.+):(${SCRAM_KEYS_PATTERN})$`, 's');

type Entry = { username: string; hash: string } | { username: string; scram: string };

/** Undefined for a comment. A fault never quotes the line, which may hold a password. */
function parseLine(file: string, number: number, line: string): Entry | undefined {
  const fault = (problem: string): ConfigError => faultInLine(file, number, problem);
  if (line.startsWith(SCRAM_PREFIX)) {
    const [, username, scram] = SCRAM_LINE.exec(line) ?? [];
    if (username === undefined || scram === undefined) throw fault('the SCRAM keys are damaged');
    return { username, scram };
  }
  if (line.startsWith('#')) return undefined;
  // No hash holds a colon, while a name such as a MAC address may.
  const colon = line.lastIndexOf(':');
  if (colon < 1) throw fault('expected `user:hash`');
  const hash = line.slice(colon + 1).trim();
  if (!isKnownHash(hash)) {
    throw fault('expected a $6$, $7$, Argon2id or bcrypt hash; set passwords with `mercuriod passwd`');
  }
  return { username: line.slice(0, colon).trim(), hash };
}

export class PasswordFile implements Directory {
  private readonly accounts = new Map<string, Account>();
  private readonly allHashes: readonly string[];

  constructor(file: string, text: string) {
    for (const [number, line] of linesOf(text)) {
      const entry = parseLine(file, number, line);
      if (entry) this.accounts.set(entry.username, { ...this.accounts.get(entry.username), ...entry });
    }
    for (const [username, { hash }] of this.accounts) if (hash === undefined) this.accounts.delete(username);
    this.allHashes = hashesOf(this.accounts.values());
  }

  find(username: string): Account | undefined {
    return this.accounts.get(username);
  }

  hashes(): readonly string[] {
    return this.allHashes;
  }
}

/** Whether a name would be read back from a password file as itself. */
export function fitsPasswordFile(username: string): boolean {
  return username === username.trim() && /^[^#\p{Cc}]\P{Cc}*$/u.test(username);
}

/** A file's text with one user set, or removed when `account` is undefined. Other lines stay as they are. */
export function withAccount(
  file: string,
  text: string,
  username: string,
  account: Account | undefined,
): string {
  const lines = text === '' ? [] : text.replace(/(\r\n|\r|\n)$/, '').split(/\r\n|\r|\n/);
  const isOwn = lines.map(
    (line, index) => line.trim() !== '' && parseLine(file, index + 1, line.trim())?.username === username,
  );
  const kept = lines.filter((_line, index) => !isOwn[index]);
  const added = account ? [`${username}:${account.hash}`] : [];
  if (account?.scram) added.push(`${SCRAM_PREFIX}${username}:${account.scram}`);
  kept.splice(isOwn.includes(true) ? isOwn.indexOf(true) : kept.length, 0, ...added);
  return kept.map((line) => `${line}\n`).join('');
}
