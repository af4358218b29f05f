const TICK_MS = 50;
const SLOT_COUNT = 8192;
/** The list after the wheel's slots, for timers whose time has come. */
const DUE = SLOT_COUNT;
const IDLE = -1;
const MAX_FIRED_PER_TURN = 1000;
const STALL_TICKS = 10;

export interface TimerOwner {
  timerFired(): void;
}

export class Timer {
  readonly owner: TimerOwner;
  slot = IDLE;
  dueTick = 0;
  previous: Timer | undefined;
  next: Timer | undefined;

  constructor(owner: TimerOwner) {
    this.owner = owner;
  }
}

/** One wheel for every keep-alive and expiry. A timer may wait for years; it is never early. */
export class Timers {
  private readonly slots = new Array<Timer | undefined>(SLOT_COUNT + 1).fill(undefined);
  private interval: NodeJS.Timeout | undefined;
  private tick = Math.floor(performance.now() / TICK_MS);
  private sawStall = false;

  set(timer: Timer, delayMs: number): void {
    this.cancel(timer);
    timer.dueTick = Math.max(this.tick + 1, Math.ceil((performance.now() + delayMs) / TICK_MS));
    this.link(timer, timer.dueTick % SLOT_COUNT);
  }

  /** Sets the timer unless it would already fire sooner. */
  setAtLatest(timer: Timer, delayMs: number): void {
    if (timer.slot === IDLE || timer.dueTick * TICK_MS > performance.now() + delayMs + TICK_MS) {
      this.set(timer, delayMs);
    }
  }

  cancel(timer: Timer | undefined): void {
    if (timer === undefined || timer.slot === IDLE) return;
    if (timer.previous === undefined) this.slots[timer.slot] = timer.next;
    else timer.previous.next = timer.next;
    if (timer.next !== undefined) timer.next.previous = timer.previous;
    timer.previous = undefined;
    timer.next = undefined;
    timer.slot = IDLE;
  }

  start(): void {
    this.interval = setInterval(() => this.advance(), TICK_MS).unref();
  }

  stop(): void {
    clearInterval(this.interval);
    this.interval = undefined;
  }

  private link(timer: Timer, slot: number): void {
    timer.slot = slot;
    timer.next = this.slots[slot];
    if (timer.next !== undefined) timer.next.previous = timer;
    this.slots[slot] = timer;
  }

  private advance(): void {
    const nowTick = Math.floor(performance.now() / TICK_MS);
    // After a stall, let the input that piled up be read before any keep-alive is judged.
    this.sawStall = !this.sawStall && nowTick - this.tick > STALL_TICKS;
    if (this.sawStall) return;
    // Newest first, since each one goes to the front of the due list.
    for (let tick = nowTick; tick > this.tick && tick > nowTick - SLOT_COUNT; tick--) {
      for (let timer = this.slots[tick % SLOT_COUNT]; timer !== undefined; ) {
        const { next } = timer;
        if (timer.dueTick <= nowTick) {
          this.cancel(timer);
          this.link(timer, DUE);
        }
        timer = next;
      }
    }
    this.tick = nowTick;
    if (this.slots[DUE] !== undefined) setImmediate(() => this.fireDue());
  }

  private fireDue(): void {
    for (let fired = 0; fired < MAX_FIRED_PER_TURN; fired++) {
      const timer = this.slots[DUE];
      if (timer === undefined || this.interval === undefined) return;
      this.cancel(timer);
      timer.owner.timerFired();
    }
    setImmediate(() => this.fireDue());
  }
}
