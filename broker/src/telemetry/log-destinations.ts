import { accessSync, close, constants, existsSync, openSync, write } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { ConfigError } from '../config/error.js';
import { datagramSender } from '../linux/datagram.js';
import type { LogFormat } from './log-format.js';
import type { LogDestination } from './log-queue.js';
import { whenReady } from './when-ready.js';

const writeSome = promisify(write);

async function writeAll(fd: number, text: string): Promise<void> {
  for (let rest = Buffer.from(text); rest.length > 0; ) {
    rest = rest.subarray((await whenReady(() => writeSome(fd, rest))).bytesWritten);
  }
}

/** Going through Node's own stream object has made a pipe non-blocking. */
export function standardStream({ fd }: { fd: number }, format: LogFormat): LogDestination {
  return { write: (lines: readonly string[]): Promise<void> => writeAll(fd, lines.map(format).join('')) };
}

function withLogFile<T>(file: string, attempt: () => T): T {
  try {
    return attempt();
  } catch (cause) {
    throw new ConfigError({ file }, `cannot write logging.file: ${(cause as Error).message}`, { cause });
  }
}

/** Fails as opening the file would, but creates nothing. */
export function checkLogFile(file: string): void {
  withLogFile(file, () =>
    existsSync(file) ? close(openLogFile(file)) : accessSync(dirname(file), constants.W_OK),
  );
}

function openLogFile(file: string): number {
  const { O_WRONLY, O_APPEND, O_CREAT, O_NONBLOCK } = constants;
  return openSync(file, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK, 0o640);
}

export function logFile(file: string, format: LogFormat): LogDestination {
  let fd = withLogFile(file, () => openLogFile(file));
  let writing: Promise<void> = Promise.resolve();
  const reopen = (): void => {
    const oldFd = fd;
    fd = withLogFile(file, () => openLogFile(file));
    const closeOld = (): void => close(oldFd, () => {});
    writing.then(closeOld, closeOld);
  };
  return {
    write(lines: readonly string[]): Promise<void> {
      writing = writeAll(fd, lines.map(format).join(''));
      return writing;
    },
    // No paths: our own writes are no reason to reload.
    reloadable: { item: 'log-file', paths: [], reload: reopen },
  };
}

export const SYSLOG_SOCKET = '/dev/log';
const FACILITY_DAEMON = 3;
const SEVERITIES: Readonly<Record<string, number>> = { error: 3, warn: 4, info: 6 };
const SEVERITY_DEBUG = 7;
const MAX_SYSLOG_BYTES = 8192;

export function syslog(socket: string, format: LogFormat): LogDestination {
  const send = datagramSender('logging.syslog', socket);
  return {
    async write(lines: readonly string[]): Promise<void> {
      for (const line of lines) {
        const { level } = JSON.parse(line) as { level: string };
        const priority = FACILITY_DAEMON * 8 + (SEVERITIES[level] ?? SEVERITY_DEBUG);
        const message = Buffer.from(`<${priority}>mercuriod[${process.pid}]: ${format(line).trimEnd()}`);
        await whenReady(() => send(message.subarray(0, MAX_SYSLOG_BYTES)));
      }
    },
  };
}
