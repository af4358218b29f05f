import { isDeepStrictEqual } from 'node:util';
import { DIRECTORIES } from '../build/names.js';
import { partFileName } from '../build/parts.js';
import type { Health } from './pods.js';

/** Versions of one part to remember. Pods are a few seconds behind, and a part changes twice a second at most. */
const MAX_VERSIONS = 64;

export function partPath(part: number): string {
  return `${DIRECTORIES.access}/${partFileName(part)}`;
}

/**
 * Tells which items of a broker's definitions its pods have loaded. It remembers recent versions of
 * each part, so an item counts as loaded while its neighbours go on changing.
 */
export class Ledger {
  private edition = 0;
  /** By part, then by digest: the last edition that had those contents. */
  private readonly versions = new Map<number, Map<string, number>>();
  private readonly latest = new Map<number, string>();
  private items = new Map<string, { revision: string; part: number; since: number }>();
  private pods: readonly Health['files'][] = [];

  /** Digests by part, and each item's revision and part by its key. */
  publish(
    digests: ReadonlyMap<number, string>,
    items: ReadonlyMap<string, { revision: string; part: number }>,
  ): void {
    this.edition++;
    for (const [part, digest] of digests) {
      const versions = this.versions.get(part) ?? new Map<string, number>();
      versions.delete(digest);
      this.versions.set(part, versions.set(digest, this.edition));
      if (versions.size > MAX_VERSIONS) versions.delete(versions.keys().next().value as string);
      this.latest.set(part, digest);
    }
    this.items = new Map(
      [...items].map(([key, item]) => {
        const old = this.items.get(key);
        const isSame = old?.revision === item.revision && old.part === item.part;
        return [key, isSame ? old : { ...item, since: this.edition }];
      }),
    );
  }

  /** Takes the files in force on each pod that serves, or could. Tells whether those have changed. */
  observe(pods: readonly Health['files'][]): boolean {
    const hasChanged = !isDeepStrictEqual(pods, this.pods);
    this.pods = pods;
    return hasChanged;
  }

  revisionOf(key: string): string | undefined {
    return this.items.get(key)?.revision;
  }

  isLoaded(key: string): boolean {
    const item = this.items.get(key);
    if (item === undefined || this.pods.length === 0) return false;
    const versions = this.versions.get(item.part);
    return this.pods.every((files) => (versions?.get(files[partPath(item.part)] ?? '') ?? 0) >= item.since);
  }

  /** The digest that each part should have, by its path in a pod. */
  expectedFiles(): [string, string][] {
    return [...this.latest].map(([part, digest]) => [partPath(part), digest]);
  }
}
