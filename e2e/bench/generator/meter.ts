import { readdirSync, readFileSync } from 'node:fs';
import { createHistogram, performance } from 'node:perf_hooks';
import type { Sample } from './target.js';

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** From schedstat, which counts nanoseconds where stat counts ticks of 10 ms. */
function cpuMs(pids: number[]): number {
  const threads = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/task`).map((id) => `/proc/${pid}/task/${id}`),
  );
  return sum(threads.map((thread) => Number.parseInt(readFileSync(`${thread}/schedstat`, 'utf8'), 10))) / 1e6;
}

/** Resident memory now (VmRSS) or at its peak (VmHWM). */
export function memoryKb(pids: number[], field: 'VmRSS' | 'VmHWM'): number {
  const line = new RegExp(`^${field}:\\s+(\\d+)`, 'm');
  return sum(pids.map((pid) => Number(line.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1])));
}

/** Counts the operations, their latency and both sides' CPU time between `start` and `read`. */
export class Meter {
  operations = 0;
  private readonly latencyNanos = createHistogram();
  private readonly pids: number[];
  private started = { atMs: 0, brokerMs: 0, generatorMs: 0 };

  constructor(pids: number[]) {
    this.pids = pids;
  }

  start(): void {
    this.operations = 0;
    this.latencyNanos.reset();
    this.started = this.clocks();
  }

  recordLatency(sinceMs: number): void {
    this.latencyNanos.record(Math.ceil((performance.now() - sinceMs) * 1e6));
  }

  read(): Sample {
    const now = this.clocks();
    const elapsedMs = now.atMs - this.started.atMs;
    const brokerMs = now.brokerMs - this.started.brokerMs;
    return {
      perSecond: (this.operations / elapsedMs) * 1000,
      brokerMicrosEach: (brokerMs / this.operations) * 1000,
      brokerCpuShare: brokerMs / elapsedMs,
      generatorCpuShare: (now.generatorMs - this.started.generatorMs) / elapsedMs,
      p50Micros: this.latencyNanos.percentile(50) / 1000,
      p99Micros: this.latencyNanos.percentile(99) / 1000,
      peakRssMb: memoryKb(this.pids, 'VmHWM') / 1024,
    };
  }

  private clocks(): Meter['started'] {
    return { atMs: performance.now(), brokerMs: cpuMs(this.pids), generatorMs: cpuMs([process.pid]) };
  }
}
