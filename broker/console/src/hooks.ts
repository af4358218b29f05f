import { useEffect, useState } from 'preact/hooks';
import type { ArgumentsOf, CommandName, ResultOf } from '../../src/admin/commands/table.js';
import { call } from './api.js';

const REFRESH_MS = 3000;
/** A list, which may be long, is fetched so seldom that it takes at most this share of the broker's time. */
const MOST_BUSY = 0.02;

/** Dispatches `change` after each change made from this page. */
const changes = new EventTarget();

export interface Answer<Data> {
  readonly data?: Data | undefined;
  readonly error?: string | undefined;
}

/** Runs a query, and again: now and then while the page is visible, and after each change. Undefined arguments ask nothing. */
export function useQuery<Name extends CommandName>(
  name: Name,
  args: ArgumentsOf<Name> | undefined,
  refreshMs: number = REFRESH_MS,
): Answer<ResultOf<Name>> {
  const [answer, setAnswer] = useState<Answer<ResultOf<Name>>>({});
  useEffect(() => {
    if (args === undefined) return setAnswer({});
    const gone = new AbortController();
    let timer: number | undefined;
    let latest = 0;
    const ask = async (): Promise<void> => {
      clearTimeout(timer);
      if (document.hidden) return;
      const [turn, startedAtMs] = [++latest, performance.now()];
      const next = await call(name, args).then(
        (data) => ({ data }),
        ({ message }: Error) => ({ error: message }),
      );
      if (gone.signal.aborted || turn !== latest) return;
      setAnswer(next);
      const tookMs = 'data' in next && name.startsWith('list') ? performance.now() - startedAtMs : 0;
      timer = window.setTimeout(ask, Math.min(Math.max(refreshMs, tookMs / MOST_BUSY), 10 * refreshMs));
    };
    changes.addEventListener('change', ask, { signal: gone.signal });
    document.addEventListener('visibilitychange', ask, { signal: gone.signal });
    void ask();
    return (): void => {
      gone.abort();
      clearTimeout(timer);
    };
  }, [name, JSON.stringify(args), refreshMs]);
  return answer;
}

export interface Outcome {
  readonly text: string;
  readonly failed: boolean;
}

export interface Action {
  readonly outcome: Outcome | undefined;
  /** Resolves to whether it worked. */
  run(work: Promise<unknown>, done?: string): Promise<boolean>;
}

/** Keeps what came of the last change, for a notice. */
export function useAction(): Action {
  const [outcome, setOutcome] = useState<Outcome | undefined>(undefined);
  const run = async (work: Promise<unknown>, done?: string): Promise<boolean> => {
    setOutcome(undefined);
    try {
      await work;
      if (done !== undefined) setOutcome({ text: done, failed: false });
      return true;
    } catch (error) {
      setOutcome({ text: (error as Error).message, failed: true });
      return false;
    } finally {
      changes.dispatchEvent(new Event('change'));
    }
  };
  return { outcome, run };
}

/** Reads a value again whenever an event says that it may have changed. */
export function useObserved<Value>(target: EventTarget, event: string, read: () => Value): Value {
  const [value, setValue] = useState(read);
  useEffect(() => {
    const update = (): void => setValue(read());
    target.addEventListener(event, update);
    update();
    return (): void => target.removeEventListener(event, update);
  }, [target, event]);
  return value;
}

/** The value, once it has stayed the same for a moment. */
export function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 200);
    return (): void => clearTimeout(timer);
  }, [value]);
  return settled;
}
