import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** Whoever cleans up. A concurrent test must pass its context, as vitest cannot tell which test is calling. */
export interface Owner {
  onTestFinished(cleanUp: () => void | Promise<void>): void;
}

export const currentTest: Owner = { onTestFinished };

/** File contents by relative path. */
export type Files = Record<string, string | Buffer>;

export function writeFiles(dir: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content, { mode: 0o600 });
  }
}

export function tempDir(files: Files = {}, owner: Owner = currentTest): string {
  const dir = mkdtempSync(join(tmpdir(), 'mercurio-'));
  owner.onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  writeFiles(dir, files);
  return dir;
}
