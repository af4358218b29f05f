import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { needProgram } from './programs.js';
import { PATIENCE_MS } from './until.js';

export const MERCURIOD = fileURLToPath(new URL('../../dist/broker/mercuriod/main.js', import.meta.url));
export const MERCURIOCTL = fileURLToPath(new URL('../../dist/broker/mercurioctl/main.js', import.meta.url));

export interface RunOptions {
  cwd?: string;
  /** Added to this process's environment. */
  env?: Record<string, string>;
  stdin?: string | Buffer;
  timeoutMs?: number;
}

export interface RunResult {
  /** Null when a signal ended the program. */
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end. A failing exit code is a result, not an error. */
export async function run(command: string, args: string[], options: RunOptions = {}): Promise<RunResult> {
  if (command.startsWith('mosquitto_')) needProgram(command, 'mosquitto mosquitto-clients');
  const child = spawn(command, args, {
    cwd: options.cwd,
    env: { ...process.env, ...options.env },
    timeout: options.timeoutMs ?? PATIENCE_MS,
    killSignal: 'SIGKILL',
  });
  // A program may exit without reading its input.
  child.stdin.on('error', () => {}).end(options.stdin);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code: child.exitCode, stdout, stderr };
}

export function runMercuriod(args: string[], options?: RunOptions): Promise<RunResult> {
  return run(process.execPath, [MERCURIOD, ...args], options);
}
