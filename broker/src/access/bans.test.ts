import { afterEach, expect, test, vi } from 'vitest';
import { MemoryDocuments } from '../session/documents.js';
import { AUTOMATIC, Bans } from './bans.js';
import { LoginFailures } from './login-failures.js';

const address = (value: string) => ({ type: 'address', value, prefix: false }) as const;
const nobody = { clientid: undefined, username: undefined, address: undefined };

afterEach(() => vi.useRealTimers());

test('bans match by value, prefix and block, also when read back from the store', async () => {
  const documents = new MemoryDocuments();
  const first = new Bans(documents, () => {});
  for (const value of ['10.1.2.3/16', '2001:DB8:0::/48', '::ffff:192.0.2.9'])
    await first.add(address(value), undefined, undefined);
  await first.add({ type: 'username', value: 'bad-', prefix: true }, undefined, undefined);
  await first.add({ type: 'clientid', value: 'c1', prefix: false }, undefined, undefined);

  const bans = new Bans(documents, () => {});
  const banned = (field: string, values: string[]) =>
    values.filter((value) => bans.find({ ...nobody, [field]: value }, false));
  const inside = ['10.1.9.9', '::ffff:10.1.0.1', '2001:db8:0:7::1', '192.0.2.9'];
  expect(banned('address', [...inside, '10.2.0.1', '2001:db8:1::1', '192.0.2.90'])).toEqual(inside);
  expect(banned('username', ['bad-1', 'bad', 'c1'])).toEqual(['bad-1']);
  expect(banned('clientid', ['c1', 'c10', 'bad-1'])).toEqual(['c1']);
});

test.each(['host', '10.0.0.0/33', '10/8', '::ffff:1.2.3.4/8', '1.2.3.4/'])(
  '%j is no address',
  async (value) => {
    await expect(new Bans(new MemoryDocuments(), () => {}).add(address(value), 1, '')).rejects.toThrow(
      'no IP address',
    );
  },
);

test('an expired ban leaves the store', async () => {
  vi.useFakeTimers();
  const documents = new MemoryDocuments();
  const bans = new Bans(documents, () => {});
  await bans.add(address('192.0.2.1'), 5, undefined);
  await bans.add(address('192.0.2.2'), 50, undefined);
  vi.advanceTimersByTime(6000);
  await bans.removeExpired();
  expect([...documents.all('ban').keys()]).toEqual([expect.stringContaining('192.0.2.2')]);
});

test('only failures within the window count, and a flood of addresses is forgotten', () => {
  const failures = new LoginFailures(3, 1000);
  const record = (atMs: number) => failures.record('192.0.2.1', atMs);
  expect([0, 600, 1200, 1300].map(record)).toEqual([undefined, undefined, undefined, '192.0.2.1']);
  expect([1400, 1400].map(record)).toEqual([undefined, undefined]);
  for (let index = 0; index < 16_384; index++) failures.record(`10.0.${index >> 8}.${index & 255}`, 1400);
  expect(record(1400)).toBeUndefined();
  expect(new LoginFailures(0, 1000).record('192.0.2.1', 0)).toBeUndefined();
});

test('automatic bans leave an administrator room', async () => {
  const bans = new Bans(new MemoryDocuments(), () => {});
  const client = (value: number) => ({ type: 'clientid', value: String(value), prefix: false }) as const;
  for (let index = 0; index < 90_000; index++) void bans.add(client(index), 300, AUTOMATIC);
  await expect(bans.add(client(-1), 300, AUTOMATIC)).rejects.toThrow('already 90000 bans');
  await bans.add(client(-1), 300, 'by hand');
});
