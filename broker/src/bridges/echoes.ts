import { createHash } from 'node:crypto';
import Denque from 'denque';
import type { PublishFrame } from '../mqtt/publish-frame.js';

/** An echo that has not come by then never will, and must not cost a real message with the same content. */
const PATIENCE_MS = 30_000;
const MAX_AWAITED = 100_000;

interface Awaited {
  readonly key: string;
  /** At QoS 0, it or its echo may go down with the connection. */
  readonly isDurable: boolean;
  untilMs: number;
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

  /** The remote has this retained message of ours, or will have before the SUBSCRIBE. */
  awaitRetained(frame: PublishFrame): void {
    const topic = digest(frame.topic);
    this.retained.delete(topic);
    if (frame.payloadLength > 0 && this.retained.size < MAX_AWAITED)
      this.retained.set(topic, digest(frame.payload));
  }

  awaitLive(frame: PublishFrame, isDurable: boolean, nowMs: number): void {
    const key = digest(frame.topic, frame.payload);
    const counts = this.live.get(key) ?? { listed: 0, owed: 0 };
    counts.listed++;
    counts.owed++;
    this.live.set(key, counts);
    this.sentOrder.push({ key, isDurable, untilMs: nowMs + PATIENCE_MS });
    this.forgetOld(nowMs);
  }

  /** The SUBSCRIBE that `expectsReplay` announced has left. */
  subscribed(nowMs: number): void {
    this.expectsReplay = false;
    this.retainedUntilMs = nowMs + PATIENCE_MS;
  }

  /** Starts a connection. A remote that has no session of ours owes us nothing. */
  restart(isSessionPresent: boolean, nowMs: number): void {
    this.expectsReplay = false;
    this.retained.clear();
    this.retainedUntilMs = Infinity;
    for (let left = this.sentOrder.length; left > 0; left--) {
      const awaited = this.sentOrder.shift() as Awaited;
      awaited.untilMs = nowMs + PATIENCE_MS;
      if (isSessionPresent && awaited.isDurable) this.sentOrder.push(awaited);
      else this.unlist(awaited, 1);
    }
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
      if (this.retained.delete(topic) && payload === digest(frame.payload)) {
        this.retainedUntilMs = Math.max(this.retainedUntilMs, nowMs + PATIENCE_MS);
        return true;
      }
    }
    const counts = this.live.size === 0 ? undefined : this.live.get(digest(frame.topic, frame.payload));
    if (counts === undefined || counts.owed === 0) return false;
    counts.owed--;
    return true;
  }

  private forgetOld(nowMs: number): void {
    const { sentOrder } = this;
    if (nowMs > this.retainedUntilMs) this.retained.clear();
    while (sentOrder.length > MAX_AWAITED || (sentOrder.peekFront()?.untilMs ?? Infinity) < nowMs) {
      this.unlist(sentOrder.shift() as Awaited, 0);
    }
  }

  private unlist({ key }: Awaited, forgiven: number): void {
    const counts = this.live.get(key) as { listed: number; owed: number };
    counts.owed = Math.min(Math.max(counts.owed - forgiven, 0), --counts.listed);
    if (counts.listed === 0) this.live.delete(key);
  }
}
