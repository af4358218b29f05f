import { createHash } from 'node:crypto';
import Denque from 'denque';
import type { PublishFrame } from '../mqtt/publish-frame.js';

/** An echo that has not come by then never will, and must not cost a real message with the same content. */
const PATIENCE_MS = 30_000;
const MAX_AWAITED = 100_000;

interface Awaited {
  readonly key: string;
  readonly untilMs: number;
}

function digest(...parts: (string | Buffer)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(part).update('\0');
  return hash.digest().toString('latin1', 0, 16);
}

/**
 * The bridge's own messages that the remote broker is going to send back. Each is excused once, so a
 * real message with the same topic and payload still passes. Topics are the remote's.
 */
export class Echoes {
  /** The remote has our subscriptions and cannot be asked for No Local. */
  expectsLive = false;
  /** A SUBSCRIBE is about to follow, whose retained messages will include those sent now. */
  expectsReplay = false;
  private readonly sentOrder = new Denque<Awaited>();
  /** For each content, how often it is in `sentOrder` and how many of those have not come back. */
  private readonly live = new Map<string, { listed: number; owed: number }>();
  private readonly retained = new Map<string, string>();
  private retainedUntilMs = Infinity;

  sent(frame: PublishFrame, retain: boolean, isRepeat: boolean, nowMs: number): void {
    if (this.expectsReplay && retain) {
      const topic = digest(frame.topic);
      this.retained.delete(topic);
      if (frame.payloadLength > 0 && this.retained.size < MAX_AWAITED)
        this.retained.set(topic, digest(frame.payload));
    }
    // The remote may have had it before. One echo too many is better than a message too few.
    if (!this.expectsLive || isRepeat) return;
    const key = digest(frame.topic, frame.payload);
    const counts = this.live.get(key) ?? { listed: 0, owed: 0 };
    counts.listed++;
    counts.owed++;
    this.live.set(key, counts);
    this.sentOrder.push({ key, untilMs: nowMs + PATIENCE_MS });
    this.forgetOld(nowMs);
  }

  /** The SUBSCRIBE that `expectsReplay` announced has left. */
  subscribed(nowMs: number): void {
    this.expectsReplay = false;
    this.retainedUntilMs = nowMs + PATIENCE_MS;
  }

  /** Starts a connection. A remote that has no session of ours owes us nothing. */
  restart(isSessionPresent: boolean): void {
    this.expectsReplay = false;
    this.retained.clear();
    this.retainedUntilMs = Infinity;
    if (isSessionPresent) return;
    this.live.clear();
    this.sentOrder.clear();
  }

  get isEmpty(): boolean {
    return this.live.size + this.retained.size === 0;
  }

  /** Whether an arriving message is an echo, which is then no longer awaited. */
  excuses(frame: PublishFrame, nowMs: number): boolean {
    this.forgetOld(nowMs);
    if (frame.retain && this.retained.size > 0) {
      const topic = digest(frame.topic);
      const payload = this.retained.get(topic);
      if (this.retained.delete(topic) && payload === digest(frame.payload)) return true;
    }
    const counts = this.live.size === 0 ? undefined : this.live.get(digest(frame.topic, frame.payload));
    if (counts === undefined || counts.owed === 0) return false;
    counts.owed--;
    return true;
  }

  private forgetOld(nowMs: number): void {
    const { sentOrder, live } = this;
    if (nowMs > this.retainedUntilMs) this.retained.clear();
    while (sentOrder.length > MAX_AWAITED || (sentOrder.peekFront()?.untilMs ?? Infinity) < nowMs) {
      const { key } = sentOrder.shift() as Awaited;
      const counts = live.get(key) as { listed: number; owed: number };
      counts.owed = Math.min(counts.owed, --counts.listed);
      if (counts.listed === 0) live.delete(key);
    }
  }
}
