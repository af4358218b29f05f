import { expect, test } from 'vitest';
import { addressGroup, addressMatcher, plainAddress } from './address.js';

test.each([
  ['192.0.2.7', '192.0.2.7', '192.0.2.7'],
  ['::ffff:192.0.2.7', '192.0.2.7', '192.0.2.7'],
  ['2001:DB8:0:1:0:0:0:7', '2001:db8:0:1::7', '2001:db8:0:1::/64'],
  ['fe80::1%br-lan.2', 'fe80::1', 'fe80::/64'],
])('%s is written %s and counted as %s', (address, plain, group) => {
  expect([plainAddress(address), addressGroup(address)]).toEqual([plain, group]);
});

test.each([
  ['10.0.0.0/8', '::ffff:10.1.2.3', true],
  ['10.0.0.0/8', '11.0.0.0', false],
  ['10.0.0.1', '10.0.0.1', true],
  ['10.0.0.1', '10.0.0.2', false],
  ['::ffff:10.0.0.0/104', '10.1.2.3', true],
  ['::/0', '2001:db8::1', true],
  ['::/0', '10.0.0.1', false],
  ['0.0.0.0/0', '2001:db8::1', false],
])('%s holds %s: %s', (block, address, expected) => {
  expect(addressMatcher([block])(address)).toBe(expected);
});
