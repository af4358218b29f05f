import { setTimeout as sleep } from 'node:timers/promises';

const AFTER_FAILURE = { firstMs: 100, longestMs: 5000 };
/** Fewer than ten tries in any minute, or a hub would ban the site's address over one outdated password. */
const AFTER_BAD_LOGIN = { firstMs: 1000, longestMs: 30_000 };

/** A connection that lasted this long was worth making, whatever ended it. */
export const USEFUL_MS = AFTER_FAILURE.longestMs;

export type Attempt = 'useful' | 'failed' | 'bad login';

/** Which address a bridge dials next, and when. */
export class BackOff {
  turn = 0;
  private readonly addressCount: number;
  private failures = 0;
  private badLogins = 0;
  private waiting: AbortController | undefined;

  constructor(addressCount: number) {
    this.addressCount = addressCount;
  }

  /** Between half and all of a doubling wait, so that spokes that lost one hub do not return in step. */
  delayMsAfter(attempt: Attempt, random: number): number {
    if (attempt === 'useful') {
      this.failures = 0;
      this.badLogins = 0;
    } else {
      this.failures++;
      this.turn = (this.turn + 1) % this.addressCount;
    }
    // Each address gets a quick try before the waits grow.
    const doublings =
      attempt === 'bad login' ? this.badLogins++ : Math.floor(this.failures / this.addressCount);
    const { firstMs, longestMs } = attempt === 'bad login' ? AFTER_BAD_LOGIN : AFTER_FAILURE;
    return (Math.min(firstMs * 2 ** doublings, longestMs) * (1 + random)) / 2;
  }

  async waitAfter(attempt: Attempt): Promise<void> {
    this.waiting = new AbortController();
    const { signal } = this.waiting;
    await sleep(this.delayMsAfter(attempt, Math.random()), undefined, { signal }).catch(() => {});
  }

  stopWaiting(): void {
    this.waiting?.abort();
  }
}
