import Denque from 'denque';
import { CALL_HEAD_BYTES, INPUT_BYTES, MAX_BATCH_CALLS } from '../exchange.js';
import type { Call } from './call.js';

/** A batch is filled with about this much work, which leaves the rest to other instances. */
const BATCH_MS = 2;

class Lane {
  readonly waiting = new Denque<Call>();
  /** Its calls in a batch. While there are any, no other batch takes one. */
  running = 0;
}

/** The calls that wait for an instance: each client's in order, and the clients in turn. */
export class Lanes {
  waitingCalls = 0;
  waitingBytes = 0;
  private readonly byKey = new Map<string, Lane>();
  /** Those that have calls waiting and none running. */
  private readonly ready = new Denque<Lane>();

  get hasReady(): boolean {
    return !this.ready.isEmpty();
  }

  get isEmpty(): boolean {
    return this.byKey.size === 0;
  }

  add(call: Call): void {
    let lane = this.byKey.get(call.caller.lane);
    if (lane === undefined) {
      lane = new Lane();
      this.byKey.set(call.caller.lane, lane);
      this.ready.push(lane);
    }
    lane.waiting.push(call);
    this.count(call, 1);
  }

  /** A call that is larger than a batch comes alone. */
  takeBatch(costsMs: ArrayLike<number>): Call[] {
    const batch: Call[] = [];
    let bytes = 0;
    let costMs = 0;
    for (let lane = this.ready.shift(); lane !== undefined; lane = this.ready.shift()) {
      for (let call = lane.waiting.peekFront(); call !== undefined; call = lane.waiting.peekFront()) {
        bytes += CALL_HEAD_BYTES + call.caller.header.length + call.size;
        costMs += costsMs[call.hook] as number;
        const isFull = bytes > INPUT_BYTES || costMs > BATCH_MS || batch.length === MAX_BATCH_CALLS;
        if (isFull && batch.length > 0) {
          if (lane.running === 0) this.ready.unshift(lane);
          return batch;
        }
        lane.waiting.shift();
        lane.running++;
        batch.push(call);
        this.count(call, -1);
      }
    }
    return batch;
  }

  /** A call of a batch has run, or never will. */
  finish({ caller }: Call): void {
    const lane = this.byKey.get(caller.lane) as Lane;
    if (--lane.running > 0) return;
    if (lane.waiting.isEmpty()) this.byKey.delete(caller.lane);
    else this.ready.push(lane);
  }

  /** Takes back the end of a batch, which has not run. */
  putBack(calls: readonly Call[]): void {
    for (const call of calls.toReversed()) {
      const lane = this.byKey.get(call.caller.lane) as Lane;
      lane.waiting.unshift(call);
      this.count(call, 1);
      if (--lane.running === 0) this.ready.unshift(lane);
    }
  }

  private count(call: Call, change: number): void {
    this.waitingCalls += change;
    this.waitingBytes += change * call.size;
  }
}
