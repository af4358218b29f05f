import type { Log } from '../session/log.js';
import { contentsOf, sha256, stampOf } from './fingerprint.js';
import type { RegisterReloadable, Reloadable } from './reloadable.js';

export interface ReloadResult {
  readonly item: string;
  readonly path: string | undefined;
  readonly ok: boolean;
  readonly error?: string;
}

interface Entry {
  readonly reloadable: Reloadable;
  /** The contents in force, and those last tried, which differ after a failure. */
  loaded: string;
  tried: string;
  failed?: boolean;
  /** The stamp at the last look, and the last one whose contents were compared. */
  seen?: string;
  compared?: string;
}

const WATCH_INTERVAL_MS = 500;
/** Their files hold no password in the clear, which a published hash would let anyone guess offline. */
const ITEMS_WITH_PUBLIC_HASHES: ReadonlySet<string> = new Set(['tls', 'definitions-file', 'password-file', 'acl-file']);

/** The one reload path, for signals, commands and changed files. Reloads never overlap. */
export class Reloader {
  private readonly entries = new Set<Entry>();
  private readonly log: Log;
  private running: Promise<unknown> = Promise.resolve();
  private nextReload: Promise<ReloadResult[]> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(log: Log) {
    this.log = log;
  }

  readonly register: RegisterReloadable = (reloadable: Reloadable) => {
    const contents = contentsOf(reloadable.paths);
    const entry: Entry = { reloadable, loaded: contents, tried: contents };
    this.entries.add(entry);
    return (): void => void this.entries.delete(entry);
  };

  /** Of the files in force and of `config`, so a reload that failed leaves it as it was. */
  digest(config: object): string {
    const files = [...this.entries].map(({ loaded }) => loaded);
    return sha256(JSON.stringify([config, files.sort()]));
  }

  /** The SHA-256 of the contents in force, by path. Of items that share a file, one that lags decides. */
  hashesInForce(): Record<string, string> {
    const hashes: Record<string, string> = {};
    for (const { reloadable, loaded, failed } of this.entries) {
      if (!ITEMS_WITH_PUBLIC_HASHES.has(reloadable.item)) continue;
      for (const [index, hash] of loaded.split(',').entries()) {
        const path = reloadable.paths[index] as string;
        if (failed || !(path in hashes)) hashes[path] = hash;
      }
    }
    return hashes;
  }

  /** The items whose last reload failed. */
  failures(): Pick<Reloadable, 'item' | 'paths'>[] {
    return [...this.entries]
      .filter(({ failed }) => failed)
      .map(({ reloadable: { item, paths } }) => ({ item, paths }));
  }

  get failedItems(): number {
    return this.failures().length;
  }

  /** Requests that arrive during a reload share the next one. */
  reloadAll(): Promise<ReloadResult[]> {
    this.nextReload ??= this.inTurn(async () => {
      this.nextReload = undefined;
      const results: ReloadResult[] = [];
      for (const entry of [...this.entries]) results.push(await this.reload(entry));
      this.log.info(
        { items: results.length, failed: results.filter(({ ok }) => !ok).length },
        'reload finished',
      );
      return results;
    });
    return this.nextReload;
  }

  /** Reloads what has changed and then stayed still since the last call, so no file is read half written. */
  reloadChanged(): Promise<void> {
    return this.inTurn(async () => {
      for (const entry of [...this.entries]) {
        const { paths } = entry.reloadable;
        const stamp = await stampOf(paths);
        const isStill = stamp === entry.seen;
        entry.seen = stamp;
        if (!isStill || stamp === entry.compared || !this.entries.has(entry)) continue;
        entry.compared = stamp;
        if (contentsOf(paths) !== entry.tried) await this.reload(entry);
      }
    });
  }

  /** Polls, because change events get lost across symbolic links and network file systems. */
  watch(): void {
    this.timer = setTimeout(
      () => void this.reloadChanged().then(() => this.timer?.refresh()),
      WATCH_INTERVAL_MS,
    );
  }

  stopWatching(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    const result = this.running.then(job);
    this.running = result;
    return result;
  }

  private async reload(entry: Entry): Promise<ReloadResult> {
    const { item, paths } = entry.reloadable;
    const [path] = paths;
    entry.tried = contentsOf(paths);
    try {
      await entry.reloadable.reload();
    } catch (cause) {
      entry.failed = true;
      const error = cause instanceof Error ? cause.message : String(cause);
      this.log.error({ item, path, error }, 'reload failed; the old contents stay in force');
      return { item, path, ok: false, error };
    }
    entry.loaded = entry.tried;
    entry.failed = false;
    this.log.info({ item, path }, 'reloaded');
    return { item, path, ok: true };
  }
}
