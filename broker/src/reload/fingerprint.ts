import { createHash } from 'node:crypto';
import { readFileSync, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';

export function sha256(data: string | Buffer): string {
  return createHash('sha256').update(data).digest('hex');
}

/** The SHA-256 of each file, by its path. */
export type Hashes = Readonly<Record<string, string>>;

/** Differs whenever the files' contents do, or whether they can be read. */
export function contentsOf(paths: readonly string[]): Hashes {
  const hashOf = (path: string): string => {
    try {
      return sha256(readFileSync(path));
    } catch {
      return 'unreadable';
    }
  };
  return Object.fromEntries(paths.map((path) => [path, hashOf(path)]));
}

/** A cheap sign of change. It follows links, so it sees Kubernetes swap a volume's `..data`. */
export async function stampOf(paths: readonly string[]): Promise<string> {
  const describe = ({ ino, size, mtimeMs, ctimeMs }: Stats): string => `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
  const stamps = await Promise.all(paths.map((path) => stat(path).then(describe, () => 'missing')));
  return stamps.join();
}
