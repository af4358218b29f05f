import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 5;
const STEPS_BETWEEN_LOOKS = 128;
const SORTED_AT_ONCE = 2048;

// All long jobs share one slice in each turn of the event loop, so that many hold clients up no more than one.
let sliceEndsAtMs = 0;
let lastInLine: Promise<void> = Promise.resolve();

/** Lets clients have their turn if the present slice is used up. */
export async function giveWay(): Promise<void> {
  if (performance.now() < sliceEndsAtMs) return;
  lastInLine = lastInLine.then(() => setImmediate());
  await lastInLine;
  sliceEndsAtMs = performance.now() + SLICE_MS;
}

export async function forEachInSlices<Item>(
  items: Iterable<Item>,
  visit: (item: Item) => void,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  do await giveWay();
  while (visitSlice(iterator, visit));
}

/** Returns false at the end. A loop with no `await` in it runs several times faster. */
function visitSlice<Item>(iterator: Iterator<Item>, visit: (item: Item) => void): boolean {
  for (let steps = 1; ; steps++) {
    const next = iterator.next();
    if (next.done) return false;
    visit(next.value);
    if (steps % STEPS_BETWEEN_LOOKS === 0 && performance.now() >= sliceEndsAtMs) return true;
  }
}

/** What a list is ordered by: the highest `rank` first, and then by `key`. */
export interface Ranked {
  readonly key: string;
  readonly rank?: number;
}

function compare(first: Ranked, second: Ranked): number {
  const byRank = (second.rank ?? 0) - (first.rank ?? 0);
  return byRank || (first.key < second.key ? -1 : Number(first.key !== second.key));
}

/** The items that sorting would put from `start` up to `end`, found in linear time by quickselect. */
export async function sortedRange<Item extends Ranked>(
  items: Item[],
  start: number,
  end: number,
): Promise<Item[]> {
  if (end <= Math.max(start, 0) || start >= items.length) return [];
  if (items.length <= SORTED_AT_ONCE) {
    await giveWay();
    return items.sort(compare).slice(Math.max(start, 0), end);
  }
  const pivot = items[Math.floor(Math.random() * items.length)] as Item;
  const [before, level, after]: [Item[], Item[], Item[]] = [[], [], []];
  await forEachInSlices(items, (item) => {
    const order = compare(item, pivot);
    (order < 0 ? before : order > 0 ? after : level).push(item);
  });
  const passed = before.length + level.length;
  return [
    ...(await sortedRange(before, start, end)),
    ...level.slice(Math.max(start - before.length, 0), Math.max(end - before.length, 0)),
    ...(await sortedRange(after, start - passed, end - passed)),
  ];
}
