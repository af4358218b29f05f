import { vi } from 'vitest';

/** Polls until `probe` stops throwing. Pods start slowly on a loaded machine; only a failing test waits this long. */
export function eventually<T>(probe: () => T | Promise<T>, timeout = 150_000): Promise<T> {
  return vi.waitFor(probe, { timeout, interval: 200 });
}
