import { isIP } from 'node:net';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  headerV1,
  headerV2,
  LOCAL_HEADER,
  rawHeaderV2,
  sslTlv,
  tlv,
} from '../../../e2e/listeners/proxy-headers.js';
import { fuzzRuns } from '../../../e2e/support/fuzz.js';
import { plainAddress } from './address.js';
import { ProxyHeaderError, parseProxyHeader } from './proxy-header.js';

const SEED = { seed: 1883, numRuns: 300 };
const bytes = (maxLength: number) => fc.uint8Array({ maxLength }).map((array) => Buffer.from(array));
const otherTlvs = fc.array(
  fc.tuple(
    fc.nat(255).filter((type) => type !== 0x20),
    bytes(20),
  ),
  { maxLength: 3 },
);

const headers = fc
  .record({
    address: fc.oneof(fc.ipV4(), fc.ipV6()),
    port: fc.nat(65_535),
    isV1: fc.boolean(),
    others: otherTlvs,
    name: fc.option(fc.string({ minLength: 1 }), { nil: undefined }),
  })
  .map(({ address, port, isV1, others, name }) => {
    const tlvs = [...others.map(([type, value]) => tlv(type, value)), ...(name ? [sslTlv(name)] : [])];
    const header = isV1 ? headerV1(address, port) : headerV2(address, port, tlvs);
    const source = { address: plainAddress(address), port };
    return { header, expected: { length: header.length, source, verifiedName: isV1 ? undefined : name } };
  });

test('a header is incomplete until its last byte, and what follows it is left alone', () => {
  fc.assert(
    fc.property(headers, bytes(200), ({ header, expected }, rest) => {
      const early = Array.from(header, (_byte, length) => parseProxyHeader(header.subarray(0, length)));
      expect(early.filter(Boolean)).toEqual([]);
      expect(parseProxyHeader(Buffer.concat([header, rest]))).toEqual(expected);
    }),
    SEED,
  );
});

test('a damaged header is refused with a cause, or gives a real address from within its bytes', () => {
  const damage = fc.array(fc.tuple(fc.noBias(fc.nat()), fc.nat(255)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(headers, damage, bytes(100), ({ header }, changes, rest) => {
      const input = Buffer.concat([header, rest]);
      for (const [at, value] of changes) input[at % header.length] = value;
      let parsed: ReturnType<typeof parseProxyHeader>;
      try {
        parsed = parseProxyHeader(input);
      } catch (error) {
        return error instanceof ProxyHeaderError;
      }
      if (parsed === undefined) return true;
      return (
        parsed.length <= input.length && (parsed.source === undefined || isIP(parsed.source.address) > 0)
      );
    }),
    fuzzRuns(5000),
  );
});

test.each([
  ['LOCAL', LOCAL_HEADER],
  ['LOCAL with addresses', Buffer.from(headerV2('192.0.2.1', 1, [sslTlv('d1')])).fill(0x20, 12, 13)],
  ['an unspecified family', rawHeaderV2(0x21, 0, Buffer.alloc(7))],
  ['a Unix socket', rawHeaderV2(0x21, 0x31, Buffer.alloc(216))],
  ['UNKNOWN', Buffer.from('PROXY UNKNOWN anything at all\r\n')],
])('%s names no client', (_name, header) => {
  expect(parseProxyHeader(header)).toEqual({ length: header.length });
});

test.each([
  ['does not start with one', Buffer.of(0x10)],
  ['no line end', Buffer.from(`PROXY ${'x'.repeat(101)}`)],
  ['invalid address', Buffer.from('PROXY TCP4 ::1 ::1 1 1\r\n')],
  ['invalid address', headerV1('010.0.0.1')],
  ['invalid port', headerV1('192.0.2.1', 65_536)],
  ['unknown version or command', rawHeaderV2(0x22, 0x11, Buffer.alloc(12))],
  ['too short for its addresses', rawHeaderV2(0x21, 0x21, Buffer.alloc(12))],
  ['longer than 16384', rawHeaderV2(0x21, 0x11, Buffer.alloc(20_000)).subarray(0, 16)],
  ['runs past the end', headerV2('192.0.2.1', 1, [Buffer.of(4, 0, 9)])],
  ['not text', headerV2('192.0.2.1', 1, [sslTlv('admin\0x')])],
  ['not text', headerV2('192.0.2.1', 1, [sslTlv(Buffer.of(0xff))])],
])('refused: %s', (cause, header) => {
  expect(() => parseProxyHeader(header)).toThrow(cause);
});

test.each([{ verify: 1 }, { flags: 1 }, { flags: 6 }])('a name does not count with %o', (state) => {
  expect(parseProxyHeader(headerV2('192.0.2.1', 1, [sslTlv('d1', state)]))).toHaveProperty(
    'verifiedName',
    undefined,
  );
});
