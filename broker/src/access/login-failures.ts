import { addressGroup, isLoopback } from '../listeners/address.js';

const MAX_ADDRESSES = 16_384;

/** The recent failed logins of each address. When full, it forgets the address that has been quiet longest. */
export class LoginFailures {
  private readonly attempts: number;
  private readonly windowMs: number;
  private readonly timesMs = new Map<string, number[]>();

  constructor(attempts: number, windowMs: number) {
    this.attempts = attempts;
    this.windowMs = windowMs;
  }

  /** Gives the address or block to ban, if this failure is one too many. */
  record(address: string | undefined, nowMs: number): string | undefined {
    if (this.attempts === 0 || address === undefined || isLoopback(address)) return undefined;
    const group = addressGroup(address);
    const recent = [...(this.timesMs.get(group) ?? []).filter((atMs) => atMs > nowMs - this.windowMs), nowMs];
    this.timesMs.delete(group);
    if (recent.length >= this.attempts) return group;
    this.timesMs.set(group, recent);
    if (this.timesMs.size > MAX_ADDRESSES) this.timesMs.delete(this.timesMs.keys().next().value as string);
    return undefined;
  }
}
