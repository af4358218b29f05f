import { vi } from 'vitest';

/** Long enough for a loaded machine; only a failing test waits this long. */
export const PATIENCE_MS = 45_000;

/** Polls until `probe` gives a truthy value without throwing, and returns that value. */
export function until<T>(probe: () => T | Promise<T>, what = String(probe)): Promise<NonNullable<T>> {
  const attempt = async () => {
    const value = await probe();
    if (!value) throw new Error(`timed out waiting for ${what}`);
    return value;
  };
  return vi.waitFor(attempt, { timeout: PATIENCE_MS, interval: 20 });
}
