type LogMethod = (fields: object, message: string) => void;

/** Text from clients goes in `fields`, never in the message. */
export interface Log {
  readonly trace: LogMethod;
  readonly debug: LogMethod;
  readonly info: LogMethod;
  readonly warn: LogMethod;
  readonly error: LogMethod;
  isLevelEnabled(level: string): boolean;
}

/** Gives the log of a module, such as `session` or `connections`. */
export type Logs = (module: string) => Log;

const QUIET_PERIOD_MS = 10_000;

/** Warns at most once in ten seconds for each message, and says how many it left out. */
export class ThrottledLog {
  private readonly log: Log;
  private readonly recent = new Map<string, { quietUntilMs: number; suppressed: number }>();

  constructor(log: Log) {
    this.log = log;
  }

  /** Whether `warn` would leave this message out now. If so, it counts as left out. */
  suppresses(message: string): boolean {
    const last = this.recent.get(message);
    if (last === undefined || performance.now() >= last.quietUntilMs) return false;
    last.suppressed++;
    return true;
  }

  /** The message must be a constant: it is the key. */
  warn(fields: object, message: string): void {
    if (this.suppresses(message)) return;
    const suppressed = this.recent.get(message)?.suppressed;
    this.recent.set(message, { quietUntilMs: performance.now() + QUIET_PERIOD_MS, suppressed: 0 });
    this.log.warn(suppressed ? { ...fields, suppressed } : fields, message);
  }
}
