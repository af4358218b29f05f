export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return performance.now() - startMs;
}

export const seconds = (milliseconds: number) => `${(milliseconds / 1000).toFixed(1)} s`;

/** Prints the median and the range of three rounds, each of which gives milliseconds. */
export async function rounds(what: string, round: (index: number) => Promise<number>) {
  const times: number[] = [];
  for (const index of [0, 1, 2]) times.push(await round(index));
  const [least, median, most] = times.sort((left, right) => left - right).map(seconds);
  console.log(`${what}: ${median} (${least} to ${most})`);
}
