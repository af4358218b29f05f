const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

/** In its two largest units, such as `3h 12m`. */
export function duration(totalSeconds: number): string {
  const parts = UNITS.map(([unit, size], index) => ({
    unit,
    amount: Math.floor((Math.max(0, totalSeconds) % (UNITS[index - 1]?.[1] ?? Infinity)) / size),
  }));
  const first = parts.findIndex(({ amount }) => amount > 0);
  const shown = parts.slice(first, first + 2).filter(({ amount }) => amount > 0);
  return shown.map(({ amount, unit }) => `${amount}${unit}`).join(' ') || '0s';
}

export function ago(unixSeconds: number | undefined): string | undefined {
  return unixSeconds === undefined ? undefined : `${duration(Date.now() / 1000 - unixSeconds)} ago`;
}

export function fromNow(unixSeconds: number | null): string {
  return unixSeconds === null ? 'never' : `in ${duration(unixSeconds - Date.now() / 1000)}`;
}
