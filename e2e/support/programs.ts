import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { onTestFinished, TestRunner } from 'vitest';

/** Debian keeps servers in /usr/sbin, which only root has in its path. */
const DIRECTORIES = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];

/** The path of a program of this Debian package. Without it the calling test is skipped, but fails in CI. */
export function needProgram(name: string, debianPackage = name): string {
  const path = DIRECTORIES.map((directory) => join(directory, name)).find(existsSync);
  if (path !== undefined) return path;
  const current = TestRunner.getCurrentTest();
  const notice = `"${current?.name}" needs \`apt-get install ${debianPackage}\``;
  if (process.env.CI || current === undefined) throw new Error(notice);
  process.stderr.write(`Skipped: ${notice}\n`);
  return current.context.skip(notice);
}

/** Runs a server until the test ends. */
export function startServer(name: string, args: string[], cwd: string): ChildProcess {
  const child = spawn(needProgram(name), args, { cwd, stdio: 'ignore' });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}
