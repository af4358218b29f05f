import fc from 'fast-check';
import { expect, test } from 'vitest';
import { textOfStart } from '../mqtt/message-json.js';
import { duration } from './durations.js';
import { redacted } from './redact.js';
import { forEachInSlices } from './slices.js';
import { sortedPage } from './sorted-page.js';

test('a page of a long list is what sorting all of it would give', async () => {
  const sizes = fc.record({
    length: fc.nat(9000),
    start: fc.oneof(fc.nat(500), fc.nat(9000)),
    count: fc.nat(1000),
    ranks: fc.integer({ min: 1, max: 50 }),
    keys: fc.integer({ min: 1, max: 9000 }),
  });
  const property = fc.asyncProperty(sizes, async ({ length, start, count, ranks, keys }) => {
    const items = Array.from({ length }, (_, index) => ({
      key: String((index * 7919) % keys),
      rank: (index * 31) % ranks,
    }));
    const sorted = items.toSorted((a, b) => b.rank - a.rank || Number(a.key > b.key) - Number(a.key < b.key));

    const page = await sortedPage(items, (item) => item, { offset: start, count });

    expect(JSON.stringify(page)).toBe(
      JSON.stringify({ totalCount: length, entries: sorted.slice(start, start + count) }),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a long job lets the event loop turn', async () => {
  let hasTurned = false;
  function* untilTurned() {
    setImmediate(() => {
      hasTurned = true;
    });
    for (let steps = 0; !hasTurned && steps < 1e9; steps++) yield steps;
  }

  await forEachInSlices(untilTurned(), () => {});

  expect(hasTurned).toBe(true);
});

test('the start of a text is cut between characters', () => {
  const property = fc.property(fc.string({ unit: 'grapheme' }), fc.nat(20), (text, most) => {
    const start = textOfStart(Buffer.from(text), most) as string;

    expect(text.startsWith(start)).toBe(true);
    expect(Buffer.byteLength(start)).toBeLessThanOrEqual(most);
    expect(Buffer.byteLength(start)).toBeGreaterThanOrEqual(Math.min(Buffer.byteLength(text), most - 3));
  });
  fc.assert(property, { seed: 1 });
});

test('secrets are redacted, and the names of their files are not', () => {
  const hidden = '<redacted>';
  const config = (secret: string, url: string) => ({
    storage: { url: secret, url_file: '/run/url' },
    bridges: [{ password: secret, password_file: '/run/password', tls: { key_path: '/run/key' } }],
    plugins: [{ name: 'p', config: { anything: secret } }],
    auth: { jwt: { jwks_url: 'https://issuer.example/keys' }, http: { user_url: url } },
  });

  expect(redacted(config('hush', 'https://me:hush@auth.example'))).toEqual(config(hidden, hidden));
});

test.for([
  [0, '0s'],
  [59.9, '59s'],
  [3600, '1h'],
  [3725, '1h 2m'],
  [90_061, '1d 1h'],
  [-3, '0s'],
] as const)('%d seconds are %s', ([seconds, text]) => {
  expect(duration(seconds)).toBe(text);
});
