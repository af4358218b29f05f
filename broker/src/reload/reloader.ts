import { isDeepStrictEqual } from 'node:util';
import type { Log } from '../session/log.js';
import { contentsOf, type Hashes, sha256, stampOf } from './fingerprint.js';
import type { RegisterReloadable, Reloadable } from './reloadable.js';

export interface ReloadResult {
  readonly item: string;
  readonly path: string | undefined;
  readonly ok: boolean;
  readonly error?: string;
}

export type ReloadFailure = Required<Omit<ReloadResult, 'ok'>>;

interface Entry {
  readonly reloadable: Reloadable;
  /** The contents in force, and those last tried, which differ after a failure. */
  loaded: Hashes;
  tried: Hashes;
  failure?: ReloadFailure | undefined;
  /** The stamp at the last look, and the last one whose contents were compared. */
  seen?: string;
  compared?: string;
}

const WATCH_INTERVAL_MS = 500;
/** A hash of a lone password would let anyone guess it offline. */
const UNHASHABLE_ITEM = 'bridge-credentials';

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
    const files = [...this.entries].map(({ loaded }) => Object.values(loaded).join());
    return sha256(JSON.stringify([config, files.sort()]));
  }

  /** The SHA-256 of the contents in force, by path. Of items that share a file, one that failed decides. */
  hashesInForce(): Record<string, string> {
    const shown = [...this.entries].filter(({ reloadable }) => reloadable.item !== UNHASHABLE_ITEM);
    shown.sort((a, b) => Number(a.failure !== undefined) - Number(b.failure !== undefined));
    return Object.assign({}, ...shown.map(({ loaded }) => loaded));
  }

  /** Of the items whose last reload failed. */
  failures(): ReloadFailure[] {
    return [...this.entries].flatMap(({ failure }) => failure ?? []);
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
        if (!isDeepStrictEqual(contentsOf(paths), entry.tried)) await this.reload(entry);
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
      const error = cause instanceof Error ? cause.message : String(cause);
      entry.failure = { item, path, error };
      this.log.error(entry.failure, 'reload failed; the old contents stay in force');
      return { item, path, ok: false, error };
    }
    entry.loaded = entry.tried;
    entry.failure = undefined;
    this.log.info({ item, path }, 'reloaded');
    return { item, path, ok: true };
  }
}
