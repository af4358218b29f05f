import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { AdminError } from '../admin/command.js';
import { plainAddress } from '../listeners/address.js';
import type { Documents } from '../session/documents.js';

export const BAN_TYPES = ['clientid', 'username', 'address'] as const;

export interface BanTarget {
  readonly type: (typeof BAN_TYPES)[number];
  /** For an address, one IP address or a CIDR block. */
  readonly value: string;
  readonly prefix: boolean;
}

/** Times are Unix seconds. */
export interface Ban extends BanTarget {
  readonly reason: string | null;
  readonly createdAt: number;
  readonly expiresAt: number | null;
}

export type Suspect = Readonly<Record<BanTarget['type'], string | undefined>>;

export const AUTOMATIC = 'automatic: ';

const KIND = 'ban';
const MAX_BANS = 100_000;
/** Automatic bans stop here, so that a flood of addresses leaves an administrator room to act. */
const MAX_FOR_AUTOMATIC_BANS = 90_000;

function keyOf(type: BanTarget['type'], value: string, prefix: boolean): string {
  return JSON.stringify([type, value, prefix]);
}

function blockOf(address: string, bits: number): string {
  const [family, width] = address.includes(':') ? [ipaddr.IPv6, 128] : [ipaddr.IPv4, 32];
  return bits >= width ? address : `${family.networkAddressFromCIDR(`${address}/${bits}`)}/${bits}`;
}

/** Gives each address or block one spelling. */
function normalised<T extends BanTarget>(target: T): T {
  if (target.type !== 'address') return target;
  if (target.prefix)
    throw new AdminError('invalidArgument', 'an address takes no prefix; write a CIDR block');
  const [, written = '', writtenBits] = /^([^/]+)(?:\/(\d{1,3}))?$/.exec(target.value) ?? [];
  const width = written.includes(':') ? 128 : 32;
  const address = isIP(written) ? plainAddress(written) : '';
  const isMapped = width === 128 && !address.includes(':');
  const bits = Number(writtenBits ?? width) - (isMapped ? 96 : 0);
  if (address === '' || bits < 0 || Number(writtenBits) > width) {
    throw new AdminError('invalidArgument', `${JSON.stringify(target.value)} is no IP address or CIDR block`);
  }
  return { ...target, value: blockOf(address, bits) };
}

function expiryMs({ expiresAt }: Ban): number {
  return (expiresAt ?? Number.POSITIVE_INFINITY) * 1000;
}

/** The stored bans. A look-up costs one step for each length of prefix or block in use. */
export class Bans {
  private readonly documents: Documents;
  private readonly added: (ban: Ban) => void;
  private readonly bans = new Map<string, Ban>();
  private readonly lengths = {
    clientid: new Set<number>(),
    username: new Set<number>(),
    address: new Set<number>(),
  };
  private nextExpiryMs = Number.POSITIVE_INFINITY;

  constructor(documents: Documents, added: (ban: Ban) => void) {
    this.documents = documents;
    this.added = added;
    for (const text of documents.all(KIND).values()) this.index(JSON.parse(text));
  }

  list(): Ban[] {
    return [...this.bans.values()].filter((ban) => expiryMs(ban) > Date.now());
  }

  /** Automatic bans only stop new connections: devices that share the address and have logged in stay. */
  find(suspect: Suspect, isLoggedIn: boolean): Ban | undefined {
    if (this.bans.size === 0) return undefined;
    for (const key of this.keysFor(suspect)) {
      const ban = this.bans.get(key);
      if (ban && expiryMs(ban) > Date.now() && !(isLoggedIn && ban.reason?.startsWith(AUTOMATIC))) return ban;
    }
    return undefined;
  }

  /** In force at once; resolves when stored. It replaces a ban of the same target. */
  async add(
    target: BanTarget,
    durationSeconds: number | undefined,
    reason: string | undefined,
  ): Promise<void> {
    const { type, value, prefix } = normalised(target);
    const key = keyOf(type, value, prefix);
    const most = reason?.startsWith(AUTOMATIC) ? MAX_FOR_AUTOMATIC_BANS : MAX_BANS;
    if (this.bans.size >= most && !this.bans.has(key)) {
      throw new AdminError('conflict', `there are already ${most} bans`);
    }
    const nowSeconds = Date.now() / 1000;
    const expiresAt = durationSeconds === undefined ? null : Math.ceil(nowSeconds + durationSeconds);
    const ban = { type, value, prefix, reason: reason ?? null, createdAt: Math.floor(nowSeconds), expiresAt };
    this.index(ban);
    this.added(ban);
    await this.documents.put(KIND, key, JSON.stringify(ban));
  }

  async remove(target: BanTarget): Promise<void> {
    const { type, value, prefix } = normalised(target);
    const key = keyOf(type, value, prefix);
    if (!this.bans.delete(key)) throw new AdminError('notFound', 'there is no such ban');
    await this.documents.put(KIND, key, undefined);
  }

  async removeExpired(): Promise<void> {
    const nowMs = Date.now();
    if (nowMs < this.nextExpiryMs) return;
    this.nextExpiryMs = Number.POSITIVE_INFINITY;
    const removals: Promise<void>[] = [];
    for (const ban of this.bans.values()) {
      if (expiryMs(ban) <= nowMs) removals.push(this.remove(ban));
      else this.nextExpiryMs = Math.min(this.nextExpiryMs, expiryMs(ban));
    }
    await Promise.all(removals);
  }

  private index(ban: Ban): void {
    const { type, value, prefix } = ban;
    this.bans.set(keyOf(type, value, prefix), ban);
    this.nextExpiryMs = Math.min(this.nextExpiryMs, expiryMs(ban));
    if (prefix) this.lengths[type].add(value.length);
    else if (type === 'address' && value.includes('/')) this.lengths.address.add(Number(value.split('/')[1]));
  }

  private *keysFor(suspect: Suspect): Generator<string> {
    for (const type of BAN_TYPES) {
      const written = suspect[type];
      if (written === undefined) continue;
      const value = type === 'address' ? plainAddress(written) : written;
      yield keyOf(type, value, false);
      for (const length of this.lengths[type]) {
        yield type === 'address'
          ? keyOf(type, blockOf(value, length), false)
          : keyOf(type, value.slice(0, length), true);
      }
    }
  }
}
