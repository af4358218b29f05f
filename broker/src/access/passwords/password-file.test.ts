import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Overloaded } from '../waiting.js';
import { PasswordChecker } from './directory.js';
import { hashPassword, quickHash } from './hash.js';
import { fitsPasswordFile, PasswordFile, withAccount } from './password-file.js';

const hash = await hashPassword('secret');
const secret = Buffer.from('secret');

test('line ends and spacing change nothing, and the last duplicate wins', () => {
  const file = new PasswordFile(
    'f',
    `# note\r\n jörg:${quickHash('jörg', 'old')}\r\n\r\n\tjörg :\t${hash}  \r\n`,
  );
  expect([file.find('jörg')?.hash, file.hashes()]).toEqual([hash, [hash]]);
});

test.each([
  'alice',
  'alice:',
  `:${hash}`,
  'alice:plain',
  `alice:${hash.slice(0, 40)}`,
  '#scram-sha-256:alice:x',
])('%j names its line and nothing else', (line) => {
  expect(() => new PasswordFile('f', `\n${line}`)).toThrow(/^f: line 2: (?!.*(alice|plain))/);
});

test('any name that passwd takes is read back, and leaves other lines alone', () => {
  const before = `# note\n\nother:${hash}\n`;
  const names = fc.string({ unit: fc.constantFrom(...'a:# \n\r\tü$\u2028\ufeff') }).filter(fitsPasswordFile);
  const property = fc.property(names, (name) => {
    const text = withAccount('f', before, name, { hash });
    expect(new PasswordFile('f', text).find(name)?.hash).toBe(hash);
    expect(withAccount('f', text, name, undefined)).toBe(before);
  });
  fc.assert(property, { seed: 1 });
});

test('an unknown user costs a hash like a known one, and a closed connection costs none', async () => {
  const [checker, file] = [new PasswordChecker(60_000), new PasswordFile('f', `alice:${hash}`)];
  const isAbandoned = vi.fn(() => false);
  expect(await checker.check([file], 'nobody', secret, isAbandoned)).toBe(false);
  expect(isAbandoned).toHaveBeenCalledOnce();
  await expect(checker.check([file], 'alice', secret, () => true)).rejects.toThrow(Overloaded);
});

test('a password that is changed while its check waits does not log in', async () => {
  let current = hash;
  const directory = { find: () => ({ hash: current }), hashes: () => [current] };
  const answer = new PasswordChecker(60_000).check([directory], 'alice', secret, () => false);
  current = quickHash('alice', 'new');
  expect(await answer).toBe(false);
});
