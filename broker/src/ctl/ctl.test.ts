import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cutPayloads } from './pub.js';
import { ScramClient } from './scram.js';
import { escapeControls } from './terminal.js';

test('lines are the same wherever the reads end', async () => {
  const line = fc.string({ unit: fc.constantFrom('a', 'é', ' ') });
  const property = fc.asyncProperty(
    fc.array(line),
    fc.constantFrom('\n', '\r\n'),
    fc.integer({ min: 1, max: 9 }),
    async (lines, end, size) => {
      const bytes = Buffer.from(lines.map((each) => each + end).join(''));
      const reads = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
        bytes.subarray(index * size, (index + 1) * size),
      );

      const batches = await Readable.from(cutPayloads(Readable.from(reads), true)).toArray();

      expect(batches.flat().map(String)).toEqual(lines);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('escaped text holds no control character, and JSON keeps its meaning', () => {
  const property = fc.property(fc.string({ unit: 'binary-ascii' }), (ascii) => {
    const text = `${ascii}\u009b`;
    expect(escapeControls(text)).not.toMatch(/\p{Cc}/u);
    expect(JSON.parse(escapeControls(JSON.stringify(text)))).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});

test('SCRAM trusts no broker that skips its proof, forges it or asks for few iterations', async () => {
  const client = new ScramClient('user', 'secret', undefined, 'abc');

  expect(() => client.verify(Buffer.from('v='))).toThrow('did not prove');
  await expect(client.answer(Buffer.from('r=abcdef,s=c2FsdA==,i=1'))).rejects.toThrow('unsafe');
  await expect(client.answer(Buffer.from('r=other,s=c2FsdA==,i=4096'))).rejects.toThrow('unsafe');
  await client.answer(Buffer.from('r=abcdef,s=c2FsdA==,i=4096'));
  expect(() => client.verify(Buffer.from(`v=${Buffer.alloc(32).toString('base64')}`))).toThrow(
    'did not prove',
  );
});
