import type { Settings } from '../settings.js';

/** Timers wake late; a waiting client keeps what it earned in that time. */
const TIMER_SLACK_SECONDS = 0.02;

export class TokenBucket {
  private readonly perSecond: number;
  private readonly burst: number;
  private tokens: number;

  constructor(perSecond: number, burst: number | undefined) {
    this.perSecond = perSecond;
    this.burst = burst ?? perSecond;
    this.tokens = this.burst;
  }

  refill(seconds: number, wasWaiting: boolean): void {
    const most = this.burst + (wasWaiting ? this.perSecond * TIMER_SLACK_SECONDS : 0);
    this.tokens = Math.min(most, this.tokens + seconds * this.perSecond);
  }

  /** A cost above the burst passes on a full bucket, and leaves a debt. */
  waitMs(cost: number): number {
    return Math.max(0, ((Math.min(cost, this.burst) - this.tokens) / this.perSecond) * 1000);
  }

  take(cost: number): void {
    this.tokens -= cost;
  }
}

/** `max_publish_rate` and `max_publish_bytes_rate` for one client. */
export class RateLimit {
  private readonly messages: TokenBucket | undefined;
  private readonly bytes: TokenBucket | undefined;
  private readonly graceMs: number;
  private refilledAtMs = performance.now();
  private overSinceMs: number | undefined;
  private waits = 0;

  private constructor(settings: Settings) {
    const { max_publish_rate: rate, max_publish_bytes_rate: bytesRate } = settings;
    this.messages = rate === undefined ? undefined : new TokenBucket(rate, settings.publish_rate_burst);
    this.bytes =
      bytesRate === undefined ? undefined : new TokenBucket(bytesRate, settings.publish_bytes_burst);
    this.graceMs = (settings.publish_rate_grace ?? Infinity) * 1000;
  }

  static of(settings: Settings): RateLimit | undefined {
    const isLimited = (settings.max_publish_rate ?? settings.max_publish_bytes_rate) !== undefined;
    return isLimited ? new RateLimit(settings) : undefined;
  }

  /** How long to leave this message unread: 0 for not at all, undefined once the grace has run out. */
  waitMs(payloadBytes: number): number | undefined {
    const nowMs = performance.now();
    const seconds = (nowMs - this.refilledAtMs) / 1000;
    this.refilledAtMs = nowMs;
    this.messages?.refill(seconds, this.overSinceMs !== undefined);
    this.bytes?.refill(seconds, this.overSinceMs !== undefined);
    const waitMs = Math.max(this.messages?.waitMs(1) ?? 0, this.bytes?.waitMs(payloadBytes) ?? 0);
    if (waitMs === 0) return 0;
    this.waits++;
    this.overSinceMs ??= nowMs;
    const graceLeftMs = this.overSinceMs + this.graceMs - nowMs;
    return graceLeftMs > 0 ? Math.ceil(Math.min(waitMs, graceLeftMs, 60_000)) : undefined;
  }

  take(payloadBytes: number): void {
    this.messages?.take(1);
    this.bytes?.take(payloadBytes);
  }

  /** The client is back within its rate, unless the socket's next read makes it wait again. */
  caughtUp(): void {
    if (this.overSinceMs === undefined) return;
    const { waits } = this;
    setImmediate(() =>
      setImmediate(() => {
        if (this.waits === waits) this.overSinceMs = undefined;
      }),
    );
  }
}
