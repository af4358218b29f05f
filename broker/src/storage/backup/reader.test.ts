import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { damaged, fuzzRuns } from '../../../../e2e/support/fuzz.js';
import { BackupReader } from './reader.js';

const sample = String(
  gunzipSync(readFileSync(new URL('../../../../e2e/storage/fixtures/backup-1.gz', import.meta.url))),
);

async function countRows(text: string) {
  const reader = new BackupReader(Readable.from([gzipSync(text)]));
  await reader.readHeader();
  for await (const _page of reader.pages());
  return reader.rowCounts;
}

test('a first line that only starts as a header is no backup', async () => {
  await expect(countRows('{"format":"mercurio-backup",secret\n')).rejects.toThrow(
    'it is not a Mercurio backup',
  );
});

test('a damaged backup is refused in words, or still has all its rows', async () => {
  const whole = await countRows(sample);
  await fc.assert(
    fc.asyncProperty(damaged(sample), (text) =>
      countRows(text).then(
        (counts) => void expect(counts).toEqual(whole),
        ({ message }) => void expect(message).toMatch(/^it (is|has) /),
      ),
    ),
    fuzzRuns(200),
  );
});
