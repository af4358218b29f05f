import { setImmediate } from 'node:timers/promises';

const SLICE_MS = 5;
const STEPS_BETWEEN_LOOKS = 128;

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
