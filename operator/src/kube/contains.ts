/** The API server leaves these out of what it stores. */
function isEmpty(value: unknown): boolean {
  return !value || (typeof value === 'object' && Object.values(value).every(isEmpty));
}

/** Whether a live object says all that the wanted one does. It may say more: defaults, and others' fields. */
export function contains(live: unknown, wanted: unknown): boolean {
  if (wanted === undefined) return true;
  if (live === undefined || live === null) return isEmpty(wanted);
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && wanted.every((entry) => live.some((other) => contains(other, entry)));
  }
  if (typeof wanted !== 'object' || wanted === null) return live === wanted;
  return Object.entries(wanted).every(([name, value]) =>
    contains((live as Record<string, unknown>)[name], value),
  );
}
