import { existsSync } from 'node:fs';
import { type Logger, pino, stdSerializers, stdTimeFunctions } from 'pino';
import type { Config } from '../config/schema.js';
import type { Reloadable } from '../reload/reloadable.js';
import type { Log, Logs } from '../session/log.js';
import { checkLogFile, logFile, SYSLOG_SOCKET, standardStream, syslog } from './log-destinations.js';
import { asJson, asText } from './log-format.js';
import { isLevelBelow, type Level, LOG_MODULES, type LogLevels, parseLevels } from './log-levels.js';
import { type LogDestination, LogQueue } from './log-queue.js';

type Options = Config['logging'];

let stamped = { atMs: 0, text: '' };

/** Formatting the time costs as much as the rest of a line, and a storm of clients logs many each millisecond. */
function timestamp(): string {
  const atMs = Date.now();
  if (atMs !== stamped.atMs) stamped = { atMs, text: stdTimeFunctions.isoTime() };
  return stamped.text;
}

export class Logging {
  readonly reloadables: readonly Reloadable[];
  private levels: LogLevels = parseLevels('info');
  private readonly connectionMessages: boolean;
  private readonly queues: readonly LogQueue[];
  private readonly root: Logger;
  private readonly modules = new Map<string, Logger>();

  constructor(options: Pick<Options, 'level' | 'connection_messages'>, destinations: LogDestination[]) {
    this.reloadables = destinations.flatMap(({ reloadable }) => reloadable ?? []);
    this.connectionMessages = options.connection_messages;
    const reportLoss = (lines: number): void =>
      this.logs('broker').warn(
        { lines },
        'log lines were dropped while their destination was stalled or full',
      );
    this.queues = destinations.map((destination) => new LogQueue(destination, reportLoss));
    this.root = pino(
      {
        base: null,
        timestamp,
        formatters: { level: (level: string): object => ({ level }) },
        serializers: { err: stdSerializers.err, error: stdSerializers.err },
      },
      {
        write: (line: string): void => {
          for (const queue of this.queues) queue.add(line);
        },
      },
    );
    try {
      this.setLevel(options.level);
    } catch (error) {
      this.logs('broker').warn({ cause: (error as Error).message }, 'logging.level is invalid; using info');
    }
  }

  readonly logs: Logs = (module: string): Log => {
    const log = this.modules.get(module) ?? this.root.child({ module }, { level: this.pinoLevel(module) });
    this.modules.set(module, log);
    return log;
  };

  /** The levels in force, as `setLevel` takes them. */
  get level(): string {
    return [this.levels.general, ...[...this.levels.modules].map((entry) => entry.join('='))].join(',');
  }

  /** Takes what `[logging] level` does. Throws, changing nothing, when that cannot be read. */
  setLevel(list: string): void {
    this.levels = parseLevels(list);
    for (const [module, log] of this.modules) log.level = this.pinoLevel(module);
    const { unknown } = this.levels;
    if (unknown.length === 0) return;
    this.logs('broker').warn({ unknown, modules: LOG_MODULES }, 'the log level names an unknown module');
  }

  /** Lowers the general level to debug. Modules with a level of their own keep it. */
  beVerbose(): void {
    if (isLevelBelow('debug', this.levels.general)) this.setLevel(`${this.level},debug`);
  }

  get droppedLines(): number {
    return this.queues.reduce((sum, queue) => sum + queue.droppedLines, 0);
  }

  async flush(): Promise<void> {
    await Promise.all(this.queues.map((queue) => queue.flush()));
  }

  private pinoLevel(module: string): string {
    const { general, modules } = this.levels;
    const isMuted = module === 'connections' && !this.connectionMessages && isLevelBelow(general, 'warn');
    const level: Level = modules.get(module) ?? (isMuted ? 'warn' : general);
    return level === 'off' ? 'silent' : level;
  }
}

export function openLogging(options: Options): Logging {
  const usesStdout = options.file === undefined && !options.syslog;
  const byDefault = usesStdout && process.stdout.isTTY ? 'text' : 'json';
  const format = (options.format ?? byDefault) === 'text' ? asText : asJson;
  const destinations = usesStdout ? [standardStream(process.stdout, format)] : [];
  if (options.file !== undefined) destinations.push(logFile(options.file, format));
  if (options.syslog) destinations.push(syslog(SYSLOG_SOCKET, format));
  warnOfMissingSyslog(options);
  return new Logging(options, destinations);
}

/** For `--check`: tries the real destinations without writing to them, and logs warnings to standard error. */
export function checkLogging(options: Options): Logging {
  if (options.file !== undefined) checkLogFile(options.file);
  if (options.syslog) syslog(SYSLOG_SOCKET, asText);
  warnOfMissingSyslog(options);
  const logging = new Logging(options, [standardStream(process.stderr, asText)]);
  logging.setLevel('warn');
  return logging;
}

/** It is no error, because the daemon may start after us. */
function warnOfMissingSyslog(options: Options): void {
  if (!options.syslog || existsSync(SYSLOG_SOCKET)) return;
  console.error(`Warning: logging.syslog: ${SYSLOG_SOCKET} does not exist; lines are dropped until it does`);
}
