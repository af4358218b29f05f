import { setTimeout as sleep } from 'node:timers/promises';
import type { Reloadable } from '../reload/reloadable.js';

export interface LogDestination {
  /** Takes pino's JSON lines. It may wait for as long as it likes; a rejection loses the lines. */
  write(lines: readonly string[]): Promise<void>;
  readonly reloadable?: Reloadable;
}

export const MAX_WAITING_CHARACTERS = 4 * 1024 * 1024;
/** A busy log costs one write in this time, not one for each line. */
const GATHER_MS = 10;

/**
 * Keeps a stalled or failing destination from holding up the broker. pino's own destination does not
 * serve: it waits for a full pipe at exit, and takes no datagrams.
 */
export class LogQueue {
  droppedLines = 0;
  private waiting: string[] = [];
  private waitingCharacters = 0;
  private reportedLines = 0;
  private isDraining = false;
  private readonly whenEmpty: (() => void)[] = [];
  private readonly destination: LogDestination;
  private readonly reportLoss: (lines: number) => void;

  /** `reportLoss` is called once the destination works again. */
  constructor(destination: LogDestination, reportLoss: (lines: number) => void) {
    this.destination = destination;
    this.reportLoss = reportLoss;
  }

  add(line: string): void {
    if (this.waitingCharacters + line.length > MAX_WAITING_CHARACTERS) {
      this.droppedLines++;
      return;
    }
    this.waiting.push(line);
    this.waitingCharacters += line.length;
    if (!this.isDraining) void this.drain();
  }

  /** Never settles while the destination is stalled. */
  flush(): Promise<void> {
    return this.isDraining ? new Promise((resolve) => this.whenEmpty.push(resolve)) : Promise.resolve();
  }

  private async drain(): Promise<void> {
    this.isDraining = true;
    while (this.waiting.length > 0) {
      await this.writeWaiting();
      await sleep(GATHER_MS);
    }
    this.isDraining = false;
    for (const resolve of this.whenEmpty.splice(0)) resolve();
  }

  private async writeWaiting(): Promise<void> {
    const lines = this.waiting;
    this.waiting = [];
    this.waitingCharacters = 0;
    try {
      await this.destination.write(lines);
    } catch {
      this.droppedLines += lines.length;
      return;
    }
    const lostLines = this.droppedLines - this.reportedLines;
    this.reportedLines = this.droppedLines;
    if (lostLines > 0) this.reportLoss(lostLines);
  }
}
