import { randomBytes } from 'node:crypto';
import { availableParallelism } from 'node:os';
import type { Awaitable } from '../../session/access.js';
import { andThen, Overloaded, WorkQueue } from '../waiting.js';
import { digest, matchesHash } from './hash.js';

export interface Account {
  /** Undefined for a user who cannot log in by password. */
  readonly hash?: string | undefined;
  /** As `scram-keys.ts` writes them. */
  readonly scram?: string | undefined;
  readonly disabled?: boolean | undefined;
  /** The only client id that the user may connect with. */
  readonly clientid?: string | undefined;
}

/** Users with passwords, always as they are now. */
export interface Directory {
  find(username: string): Account | undefined;
  /** Every password hash in it. */
  hashes(): readonly string[];
}

export function hashesOf(accounts: Iterable<Account>): string[] {
  return Array.from(accounts, ({ hash }) => hash).filter((hash) => hash !== undefined);
}

/** More would fill libuv's four threads, which file and DNS calls need too. */
const HASHES_AT_ONCE = Math.min(2, availableParallelism());
const MAX_WAITING_LOGINS = 10_000;
const AVERAGING_WEIGHT = 0.1;
const TOO_MANY = new Overloaded('too many logins are waiting');

/** The part of the time limit that a login may spend waiting. The rest is left for its hash. */
const WAITING_SHARE = 0.8;

/** Checks passwords off the event loop, and takes as long over an unknown user as over a known one. */
export class PasswordChecker {
  private readonly queue = new WorkQueue(HASHES_AT_ONCE, MAX_WAITING_LOGINS);
  private readonly decoyKey = randomBytes(16);
  private readonly maxWaitMs: number;
  /** A running average of the time that a hash takes. */
  private usualMs = 0;

  constructor(timeoutMs: number) {
    this.maxWaitMs = timeoutMs * WAITING_SHARE;
  }

  /** Checks against the first directory. Decoys come from all, so timing hides where a name is kept. */
  check(
    directories: readonly Directory[],
    username: string,
    password: Buffer,
    isAbandoned: () => boolean,
  ): Awaitable<boolean> {
    const currentHash = (): string | undefined => directories[0]?.find(username)?.hash;
    const own = currentHash();
    const hash = own ?? this.decoyFor(username, directories);
    if (hash === undefined) return false;
    const matched = matchesHash(hash, password, (compare) => this.inTurn(compare, isAbandoned));
    // The password may have been changed while its check waited.
    return andThen(matched, (matches) => matches && own !== undefined && own === currentHash());
  }

  /** Refuses at once a login whose turn would come too late, so that a storm holds few sockets open. */
  private inTurn(compare: () => Awaitable<boolean>, isAbandoned: () => boolean): Promise<boolean> {
    if ((this.queue.waiting * this.usualMs) / HASHES_AT_ONCE > this.maxWaitMs)
      return Promise.reject(TOO_MANY);
    const latestStartMs = performance.now() + this.maxWaitMs;
    const timed = async (): Promise<boolean> => {
      const startMs = performance.now();
      const matches = await compare();
      this.usualMs += (performance.now() - startMs - this.usualMs) * AVERAGING_WEIGHT;
      return matches;
    };
    return this.queue.run(timed, () => isAbandoned() || performance.now() > latestStartMs);
  }

  /** Some real user's hash, and always the same one for a name, since costs differ within a file. */
  private decoyFor(username: string, directories: readonly Directory[]): string | undefined {
    const lists = directories.map((directory) => directory.hashes());
    const total = lists.reduce((sum, list) => sum + list.length, 0);
    let index = digest('sha256', this.decoyKey, username).readUInt32BE() % total;
    for (const list of lists) {
      if (index < list.length) return list[index];
      index -= list.length;
    }
    return undefined;
  }
}
