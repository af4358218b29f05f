import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { damaged, fuzzRuns } from '../../../../e2e/support/fuzz.js';
import { BackupReader } from './reader.js';

const whole = readFileSync(new URL('../../../../e2e/storage/fixtures/backup-1.gz', import.meta.url));
const edited = (from: string | RegExp, to: string) => gzipSync(String(gunzipSync(whole)).replace(from, to));

async function read(backup: Buffer) {
  const reader = new BackupReader(Readable.from([backup]));
  await reader.readHeader();
  const pages = [];
  for await (const page of reader.pages()) pages.push(page);
  return pages;
}

test.for([
  ['it is not a Mercurio backup', Buffer.from('some text')],
  ['it is not a Mercurio backup', gzipSync('{}\n')],
  ['it has version 99', edited('"version":1', '"version":99')],
  ['it is cut short', edited(/.*\n$/, '')],
  ['it should be {"end":true,"rows":20}', edited(/^\[.*\n/m, '')],
  ['at line 4: its id does not rise', edited(/^\[.*\n/m, '$&$&')],
  ['at line 3: it is not JSON', edited(/^\[/m, '[,')],
  ['value 3 is not text', edited('"t/#"', '7')],
  ['it follows the end', Buffer.concat([whole, whole])],
] as const)('a file is refused because %s', async ([problem, backup]) => {
  await expect(read(backup)).rejects.toThrow(problem);
});

test('no part of a backup passes for a whole one, and no changed bit changes what is read', async () => {
  const expected = await read(whole);
  const property = fc.asyncProperty(fc.nat(whole.length - 1), fc.nat(7), async (at, bit) => {
    const flipped = Buffer.from(whole).fill((whole[at] as number) ^ (1 << bit), at, at + 1);
    await expect(read(whole.subarray(0, at))).rejects.toThrow(/^it is (cut short|not a Mercurio backup)/);
    // Gzip's checksum leaves out its own header, which holds nothing of ours.
    expect(await read(flipped).catch(() => expected)).toEqual(expected);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('a damaged backup is read, or refused in a few words', async () => {
  const property = fc.asyncProperty(damaged(String(gunzipSync(whole))), async (text) => {
    await read(gzipSync(text)).catch((error) => expect(error.message).toMatch(/^it (is|has) .{1,500}$/s));
  });
  await fc.assert(property, fuzzRuns(100));
});

test('line ends that were changed to CRLF make no difference', async () => {
  expect(await read(edited(/\n/g, '\r\n'))).toEqual(await read(whole));
});
