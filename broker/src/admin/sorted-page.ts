import { forEachInSlices, giveWay } from './slices.js';

const SORTED_AT_ONCE = 2048;
const SAMPLE_SIZE = 256;
/** The share of a list by which a sample of that size is seldom off. */
const MARGIN = 0.06;

export interface Page {
  readonly offset: number;
  readonly count: number;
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

/** Picks from a sample an item just outside the wanted part, on the side where that rules out most. */
function pivotFor<Item extends Ranked>(items: readonly Item[], from: number, to: number): Item {
  const pick = (): Item => items[Math.floor(Math.random() * items.length)] as Item;
  const sample = Array.from({ length: SAMPLE_SIZE }, pick).sort(compare);
  const place = from + to < 1 ? Math.min(to + MARGIN, 0.6) : Math.max(from - MARGIN, 0.4);
  return sample[Math.floor(place * SAMPLE_SIZE)] as Item;
}

/** The items that sorting would put from `start` up to `end`, found in linear time by quickselect. */
async function sortedRange<Item extends Ranked>(items: Item[], start: number, end: number): Promise<Item[]> {
  if (end <= Math.max(start, 0) || start >= items.length) return [];
  if (items.length <= SORTED_AT_ONCE) {
    await giveWay();
    return items.sort(compare).slice(Math.max(start, 0), end);
  }
  const pivot = pivotFor(items, start / items.length, end / items.length);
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

/** One page of a list of any length. `entryOf` gives an item's place in it, or undefined to leave it out. */
export async function sortedPage<Item, Entry extends Ranked>(
  items: Iterable<Item>,
  entryOf: (item: Item) => Entry | undefined,
  { offset, count }: Page,
): Promise<{ totalCount: number; entries: Entry[] }> {
  const end = offset + count;
  // An early page keeps only the best so far: a long list of entries would bring on a full garbage collection.
  const most = end <= SORTED_AT_ONCE / 2 ? SORTED_AT_ONCE : Infinity;
  const entries: Entry[] = [];
  let firstOut: Entry | undefined;
  let totalCount = 0;
  await forEachInSlices(items, (item) => {
    const entry = entryOf(item);
    if (entry === undefined) return;
    totalCount++;
    if (firstOut !== undefined && compare(entry, firstOut) >= 0) return;
    if (entries.push(entry) === most) [firstOut] = entries.sort(compare).splice(end);
  });
  return { totalCount, entries: await sortedRange(entries, offset, end) };
}
