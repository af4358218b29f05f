import fc from 'fast-check';

/** `npm run fuzz` sets it, and runs the tests whose names have "damaged" in them. */
export const FUZZ_MS = Number(process.env.FUZZ_SECONDS ?? 0) * 1000;

/** A few runs from a fixed seed or, when fuzzing, as many as fit from a new one. */
export function fuzzRuns(numRuns: number) {
  return FUZZ_MS ? { numRuns: 2 ** 31, interruptAfterTimeLimit: FUZZ_MS } : { seed: 1, numRuns };
}

const piece = fc.oneof(
  fc.constantFrom(
    ...'\0\r\n\t :$#+/%=,"\\{}[]-019AB\u2028\ufeff',
    '',
    'null',
    '1e999',
    '__proto__',
    '\\ud800',
  ),
  fc.string({ unit: 'binary', maxLength: 3 }),
  fc.json({ maxDepth: 1 }),
);

/** Cuts, inserts and repeats text. A cut at a whole JSON value often leaves the JSON valid. */
export function damaged(sample: string) {
  const edit = fc.record({
    at: fc.nat(9999),
    cut: fc.nat(4),
    whole: fc.boolean(),
    piece,
    times: fc.constantFrom(...Array(20).fill(1), 2, 3, 9999),
  });
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) =>
    edits.reduce((text, { at, cut, whole, piece, times }) => {
      const values = whole ? [...text.matchAll(/(?<=[:[,])(?:"[^"]*"|\w+|\[[^[\]]*\])(?=[,\]}])/g)] : [];
      const value = values[at % values.length];
      const start = value?.index ?? at % (text.length + 1);
      return text.slice(0, start) + piece.repeat(times) + text.slice(start + (value?.[0].length ?? cut));
    }, sample),
  );
}
