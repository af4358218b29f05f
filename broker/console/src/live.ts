import { useEffect, useState } from 'preact/hooks';
import type { Watched } from '../../src/admin/commands/messages.js';
import { watchMessages } from './api.js';
import { useObserved } from './hooks.js';

const MAX_FEED_LENGTH = 100;
const MAX_BRANCHES = 5000;
const RETRY_MS = 2000;
const SAMPLED_NOTICE_MS = 3000;

export type LiveMessage = Exclude<Watched, { skipped: true }> & {
  readonly serial: number;
  readonly atMs: number;
};

/** One level of the topics that live messages have come on. */
export class LiveBranch {
  readonly children = new Map<string, LiveBranch>();
  /** Messages seen here and below. */
  count = 0;
  last: LiveMessage | undefined;
}

export class Live {
  readonly root = new LiveBranch();
  /** Newest first. */
  feed: LiveMessage[] = [];
  error: string | undefined;
  private sampledUntilMs = 0;
  private branches = 0;

  /** Whether more is being published than the broker passes on to a watcher. */
  get isSampled(): boolean {
    return Date.now() < this.sampledUntilMs;
  }

  take(line: Watched): void {
    if ('skipped' in line) {
      this.sampledUntilMs = Date.now() + SAMPLED_NOTICE_MS;
      return;
    }
    const message = { ...line, serial: this.root.count++, atMs: Date.now() };
    this.feed = [message, ...this.feed.slice(0, MAX_FEED_LENGTH - 1)];
    let branch = this.root;
    for (const level of line.topic.split('/')) {
      if (!branch.children.has(level)) {
        if (this.branches === MAX_BRANCHES) return;
        this.branches++;
        branch.children.set(level, new LiveBranch());
      }
      branch = branch.children.get(level) as LiveBranch;
      branch.count++;
    }
    branch.last = message;
  }
}

async function follow(
  live: Live,
  vhost: string,
  filter: string,
  signal: AbortSignal,
  redraw: () => void,
): Promise<void> {
  while (!signal.aborted) {
    try {
      for await (const lines of watchMessages({ vhost, filter }, signal)) {
        live.error = undefined;
        for (const line of lines) live.take(line);
        redraw();
      }
    } catch (error) {
      if (signal.aborted) return;
      live.error = (error as Error).message;
      redraw();
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** Watches a filter while the page is visible and not paused. */
export function useLive(vhost: string, filter: string, isPaused: boolean): Live {
  const [live] = useState(() => new Live());
  const [, setDrawn] = useState(0);
  const isHidden = useObserved(document, 'visibilitychange', () => document.hidden);
  const redraw = (): void => setDrawn((drawn) => drawn + 1);
  useEffect(() => {
    live.feed = [];
    redraw();
  }, [filter]);
  useEffect(() => {
    const gone = new AbortController();
    if (!isPaused && !isHidden) void follow(live, vhost, filter, gone.signal, redraw);
    return (): void => gone.abort();
  }, [vhost, filter, isPaused, isHidden]);
  return live;
}
