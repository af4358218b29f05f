import type { Worker } from 'node:worker_threads';
import { builtFile } from '../../built-files.js';
import { Bytes } from '../../mqtt/bytes.js';
import { PAGES_PER_MB } from '../component/limits.js';
import {
  type Blueprint,
  CALL_HEAD_BYTES,
  Exchange,
  type FromWorker,
  type HostServices,
  INPUT_BYTES,
  REVOKED,
  Result,
  Slot,
  type ToWorker,
  type WorkerData,
} from '../exchange.js';
import type { Registration } from '../world.js';
import type { Call, Caller } from './call.js';
import { limitedWorker } from './limited-worker.js';

const WORKER_FILE = builtFile('src/plugins/worker/main.js');
/** A batch that has run this long gives its other calls back, so that they need not wait for a slow one. */
const STALL_MS = 20;
/** How long the broker's thread stands still for a brief batch, before it goes on without it. */
const MAX_BLOCKED_MS = 0.25;
/** The thread's heap, besides copies of what the plugin has in its memory. */
const BASE_HEAP_MB = 128;
const YOUNG_HEAP_MB = 8;

export interface Breakdown {
  readonly cause: 'trap' | 'timeout';
  readonly error: string;
  /** The call that was running, if any. */
  readonly call: Call | undefined;
}

export interface InstanceOwner {
  readonly services: HostServices;
  readonly timeoutMs: number;
  /** An index into `LEVELS`. */
  logLevel(): number;
  finished(call: Call, result: number, output: Buffer | undefined, durationMs: number): void;
  returned(calls: readonly Call[]): void;
  idle(instance: Instance): void;
  /** It has stopped for good. */
  broke(instance: Instance, breakdown: Breakdown): void;
}

function writeCalls(calls: readonly Call[], bytes: Bytes): void {
  let at = 0;
  let last: Caller | undefined;
  for (const call of calls) {
    const header =
      call.caller === last ? 0 : bytes.buffer.write(call.caller.header, at + CALL_HEAD_BYTES, 'latin1');
    last = call.caller;
    bytes.view.setUint8(at, call.hook);
    bytes.view.setUint32(at + 1, header);
    bytes.view.setUint32(at + 5, call.size);
    at += CALL_HEAD_BYTES + header;
    call.write(bytes, at);
    at += call.size;
  }
}

/** One copy of a plugin, in a thread of its own. It runs one batch at a time. */
export class Instance {
  /** Settles once `init` has run. After a rejection the instance is gone, and its owner hears nothing. */
  readonly started: Promise<Registration>;
  private readonly owner: InstanceOwner;
  private readonly exchange = new Exchange();
  private readonly worker: Worker;
  private readonly stallTimer: NodeJS.Timeout;
  private deadline: NodeJS.Timeout | undefined;
  private starting: { resolve(registration: Registration): void; reject(error: Error): void } | undefined;
  private batch: Call[] = [];
  /** How many calls of the batch the owner has had back. */
  private reported = 0;
  private isStopped = false;

  constructor(blueprint: Blueprint, owner: InstanceOwner) {
    const memoryMb = blueprint.component.budget.pages / PAGES_PER_MB;
    this.owner = owner;
    this.started = new Promise((resolve, reject) => {
      this.starting = { resolve, reject };
    });
    this.exchange.control[Slot.logLevel] = owner.logLevel();
    this.stallTimer = setTimeout(() => this.stalled(), Math.min(STALL_MS, owner.timeoutMs));
    this.worker = limitedWorker(WORKER_FILE, {
      workerData: { ...blueprint, memory: this.exchange.memory } satisfies WorkerData,
      env: {},
      execArgv: [],
      stdout: true,
      stderr: true,
      resourceLimits: {
        maxOldGenerationSizeMb: BASE_HEAP_MB + 2 * memoryMb,
        maxYoungGenerationSizeMb: YOUNG_HEAP_MB,
      },
    });
    this.worker.stdout.resume();
    this.worker.stderr.resume();
    this.worker
      .on('message', (message: FromWorker) => this.receive(message))
      .on('error', ({ message }) => this.break('trap', message))
      .on('exit', () => this.break('trap', 'its thread ended'));
  }

  /** A brief batch may have ended when this returns. */
  run(calls: Call[], isBrief: boolean): void {
    const { control, input, next, ended } = this.exchange;
    const { caller, size } = calls[0] as Call;
    const firstBytes = CALL_HEAD_BYTES + caller.header.length + size;
    this.batch = calls;
    this.reported = 0;
    control[Slot.logLevel] = this.owner.logLevel();
    Atomics.store(control, Slot.finished, 0);
    Atomics.store(control, Slot.claimed, 1);
    if (isBrief) ended.expect();
    if (firstBytes <= INPUT_BYTES) {
      writeCalls(calls, input);
      if (!next.give(calls.length)) this.worker.postMessage(calls.length satisfies ToWorker);
    } else {
      const own = new ArrayBuffer(firstBytes);
      writeCalls(calls, new Bytes(Buffer.from(own)));
      this.worker.postMessage(own satisfies ToWorker, [own]);
      next.give(0);
    }
    if (isBrief && ended.take(MAX_BLOCKED_MS) > 0) this.endBatch(undefined);
    else this.stallTimer.refresh();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.stallTimer);
    this.clearDeadline();
    void this.worker.terminate();
  }

  private receive(message: FromWorker): void {
    if (this.isStopped) return;
    if (message === null || message.kind === 'overflow') {
      this.endBatch(message?.output);
    } else if (message.kind === 'host') {
      const service = this.owner.services[message.service] as (...args: unknown[]) => unknown;
      this.worker.postMessage(service(...message.args));
      Atomics.store(this.exchange.control, Slot.answered, 1);
      Atomics.notify(this.exchange.control, Slot.answered);
    } else if (message.kind === 'failed') {
      this.break('trap', message.error);
    } else if (message.kind === 'initialising') {
      this.setDeadline();
    } else {
      this.clearDeadline();
      this.starting?.resolve(message.registration);
      this.starting = undefined;
    }
  }

  private endBatch(overflow: Uint8Array | undefined): void {
    this.clearDeadline();
    this.takeStock();
    if (overflow !== undefined)
      this.report(Buffer.from(overflow.buffer, overflow.byteOffset, overflow.length));
    this.batch = [];
    this.owner.idle(this);
  }

  /** Reports the finished calls and gives back those not begun, which leaves one running at most. */
  private takeStock(): void {
    const { control, results, outputEnds, output } = this.exchange;
    const claimed = Atomics.or(control, Slot.claimed, REVOKED) & ~REVOKED;
    const finished = Math.min(Atomics.load(control, Slot.finished), this.batch.length);
    if (claimed < this.batch.length) this.owner.returned(this.batch.splice(claimed));
    while (this.reported < finished) {
      const index = this.reported;
      const start = index === 0 ? 0 : outputEnds[index - 1];
      this.report(
        (results[index] as number) < Result.value ? undefined : output.subarray(start, outputEnds[index]),
      );
    }
  }

  private report(output: Buffer | undefined): void {
    const { results, durationsMs } = this.exchange;
    const index = this.reported++;
    this.owner.finished(
      this.batch[index] as Call,
      results[index] as number,
      output,
      durationsMs[index] as number,
    );
  }

  private stalled(): void {
    if (this.batch.length === 0) return;
    this.takeStock();
    this.setDeadline();
  }

  private setDeadline(): void {
    const { timeoutMs } = this.owner;
    const deadline = setTimeout(() => {
      // If it was this thread that was busy, the worker's answer is waiting to be read.
      setImmediate(() => {
        if (this.deadline !== deadline) return;
        this.break('timeout', `${this.starting ? 'init' : 'a call'} took over ${timeoutMs} ms`);
      });
    }, timeoutMs);
    this.deadline = deadline;
  }

  private clearDeadline(): void {
    clearTimeout(this.deadline);
    this.deadline = undefined;
  }

  private break(cause: Breakdown['cause'], error: string): void {
    if (this.isStopped) return;
    this.stop();
    if (this.starting !== undefined) {
      this.starting.reject(new Error(error));
      return;
    }
    this.takeStock();
    this.owner.broke(this, { cause, error, call: this.batch[this.reported] });
  }
}
