import { X509Certificate } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { Authority } from '../../../../e2e/support/certificates.js';
import { fuzzRuns } from '../../../../e2e/support/fuzz.js';
import { tempDir } from '../../../../e2e/support/owner.js';
import { ConfigError } from '../../config/error.js';
import type { TlsSettings } from '../../config/sections/tls.js';
import { parseCrl } from './crl.js';
import { readPem, toPem } from './pem.js';
import { Revocations } from './revocation.js';
import { readCertificates, readKeyPairs } from './secure-options.js';

const authority = new Authority();
const issuer = new X509Certificate(authority.cert);
const leaf = authority.issue();
const SERIALS = ['01', '80', '0123456789ABCDEF0123'];
const list = authority.crl(SERIALS, {
  extensions: ['authorityKeyIdentifier=keyid', '2.5.29.28=critical,DER:30038101FF'],
});
const dir = tempDir({ list, cert: leaf.cert, key: leaf.key }, { onTestFinished: afterAll });
const file = join(dir, 'damaged');

/** Overwrites, inserts and cuts, favouring the bytes that mean most in DER and PEM. */
const damage = fc.array(
  fc.record({
    at: fc.noBias(fc.nat(9999)),
    cut: fc.constantFrom(0, 1, 1, 1, 1, 2, 40, 9999),
    added: fc.array(
      fc.oneof(fc.nat(255), fc.constantFrom(0, 2, 0x30, 0x80, 0x81, 0x84, 0x88, 0xa0, 0xff, 10, 45, 61)),
      { maxLength: 2 },
    ),
    keepsLength: fc.boolean(),
  }),
  { minLength: 1, maxLength: 3 },
);

function spoil(
  whole: string | Buffer,
  changes: typeof damage extends fc.Arbitrary<infer Value> ? Value : never,
) {
  const bytes = [...Buffer.from(whole)];
  for (const { at, cut, added, keepsLength } of changes)
    bytes.splice(at % (bytes.length + 1), keepsLength ? added.length : cut, ...added);
  return Buffer.from(bytes);
}

/** Undefined if the load is refused, which must name the file and a cause that is no programming error. */
function load<Loaded>(contents: string | Buffer, read: () => Loaded): Loaded | undefined {
  writeFileSync(file, contents);
  try {
    return read();
  } catch (error) {
    expect(error).toBeInstanceOf(ConfigError);
    expect((error as Error).message).toContain(dir);
    expect((error as Error).message).not.toMatch(
      /undefined|out of range|buffer bounds|BigInt|is not a function/,
    );
    return undefined;
  }
}

function expectRefusedOrIntact(contents: string | Buffer) {
  const revocations = load(contents, () => new Revocations(file, {} as TlsSettings, [issuer]));
  for (const serial of revocations ? SERIALS : []) {
    const chain = [{ issuer, serial: BigInt(`0x${serial}`), isConfigured: false }];
    expect(() => revocations?.check(chain)).toThrow(/is revoked|has no list/);
  }
  for (const { nextUpdate } of revocations?.lists ?? []) expect(nextUpdate?.getTime()).not.toBeNaN();
}

test('a damaged revocation list is refused with a cause, or still keeps the revoked out', () => {
  const [der] = readPem(join(dir, 'list'), 'X509 CRL', ({ der }) => der);
  fc.assert(
    fc.property(damage, fc.boolean(), (changes, isText) =>
      expectRefusedOrIntact(isText ? spoil(list, changes) : toPem('X509 CRL', spoil(der, changes))),
    ),
    fuzzRuns(300),
  );
});

test('a damaged PEM file is refused with a cause, or loses no block', () => {
  const bundle = leaf.cert + authority.cert;
  fc.assert(
    fc.property(damage, (changes) => {
      const damaged = spoil(bundle, changes);
      const certificates = load(damaged, () => readCertificates(file));
      const marks = ['BEGIN', 'END'].map(
        (word) =>
          String(damaged)
            .split('\n')
            .filter((line) => line === `-----${word} CERTIFICATE-----`).length,
      );
      if (certificates) expect(certificates.length).toBeGreaterThanOrEqual(Math.max(...marks));
      load(damaged, () => readKeyPairs(file, join(dir, 'key')));
      load(spoil(leaf.key, changes), () => readKeyPairs(join(dir, 'cert'), file));
    }),
    fuzzRuns(300),
  );
});

test.each([
  ['3006308800000000', 'it is cut short'],
  ['300430800000', 'it is not in DER form'],
  ['30', 'it is cut short'],
])('the list %s is refused: %s', (hex, cause) => {
  expect(() => parseCrl(Buffer.from(hex, 'hex'))).toThrow(cause);
});

test('a block that has lost its first line is not passed over', () => {
  writeFileSync(file, list + list.slice(1));

  expect(() => readPem(file, 'X509 CRL', () => {})).toThrow('one X509 CRL has no BEGIN line');
});

test('a certificate that is commented out is not trusted', () => {
  writeFileSync(file, `${new Authority('Retired').cert.replace(/^/gm, ' # ')}\n${authority.cert}`);

  expect(readCertificates(file).map(({ subject }) => subject)).toEqual(['CN=Test Root']);
});
