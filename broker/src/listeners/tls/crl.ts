import { constants, verify, type X509Certificate } from 'node:crypto';
import { RsaSaPssParams } from '@peculiar/asn1-rsa';
import { AsnConvert } from '@peculiar/asn1-schema';
import * as x509 from '@peculiar/asn1-x509';

/** A parsed certificate revocation list. */
export interface Crl {
  readonly issuerName: string;
  readonly nextUpdate: Date | undefined;
  readonly serials: ReadonlySet<bigint>;
  isSignedBy(issuer: X509Certificate): boolean;
}

const RSA_PSS = '1.2.840.113549.1.1.10';

/** The digest of each signature algorithm. EdDSA has its own built in. */
const DIGESTS = new Map<string, string | null>([
  ['1.2.840.113549.1.1.11', 'sha256'],
  ['1.2.840.113549.1.1.12', 'sha384'],
  ['1.2.840.113549.1.1.13', 'sha512'],
  ['1.2.840.10045.4.3.2', 'sha256'],
  ['1.2.840.10045.4.3.3', 'sha384'],
  ['1.2.840.10045.4.3.4', 'sha512'],
  ['1.3.101.112', null],
  ['1.3.101.113', null],
  // RSA-PSS names a bare digest in its parameters.
  ['2.16.840.1.101.3.4.2.1', 'sha256'],
  ['2.16.840.1.101.3.4.2.2', 'sha384'],
  ['2.16.840.1.101.3.4.2.3', 'sha512'],
]);

const MAX_LENGTH_BYTES = 4;
const TAG = { integer: 0x02, utcTime: 0x17, generalizedTime: 0x18, sequence: 0x30, extensions: 0xa0 };

function headerBytes(element: Buffer, at = 0): number {
  const first = element[at + 1];
  if (first === undefined || at + 2 + Math.max(first - 0x80, 0) > element.length)
    throw new Error('it is cut short');
  if (first === 0x80 || first > 0x80 + MAX_LENGTH_BYTES) throw new Error('it is not in DER form');
  return first < 0x80 ? 2 : 2 + first - 0x80;
}

/**
 * Cuts a DER element into its members. The ASN.1 library builds an object for every node, which on a list
 * of 100,000 entries stalls the broker for seconds, so it is given only the members around the entries.
 */
function* members(element: Buffer): Generator<Buffer> {
  for (let at = headerBytes(element); at < element.length; ) {
    const header = headerBytes(element, at);
    const end =
      at + header + (header === 2 ? element.readUInt8(at + 1) : element.readUIntBE(at + 2, header - 2));
    if (end > element.length) throw new Error('it is cut short');
    yield element.subarray(at, end);
    at = end;
  }
}

/** A name as text, so that the string type that encodes it makes no difference. */
function nameText(name: x509.Name): string {
  return Array.from(name, (part) => Array.from(part, ({ value }) => value.toString()).join('+'))
    .reverse()
    .join(',');
}

/** A certificate's name as its lists give it, and whether its key usage lets it sign any. */
export function describeSigner(certificate: X509Certificate): { name: string; maySign: boolean } {
  const { subject, extensions } = AsnConvert.parse(certificate.raw, x509.Certificate).tbsCertificate;
  const usage = extensions?.find(({ extnID }) => extnID === x509.id_ce_keyUsage);
  const maySign = !usage || AsnConvert.parse(usage.extnValue, x509.KeyUsage).toJSON().includes('crlSign');
  return { name: nameText(subject), maySign };
}

/** Reading a delta or an indirect list as an ordinary one would let revoked certificates in. */
function checkExtension({ extnID, critical, extnValue }: x509.Extension): void {
  if (extnID === x509.id_ce_deltaCRLIndicator) throw new Error('it is a delta CRL; give the complete one');
  if (extnID === x509.id_ce_issuingDistributionPoint) {
    if (!AsnConvert.parse(extnValue, x509.IssuingDistributionPoint).indirectCRL) return;
    throw new Error("it is an indirect CRL; give each issuer's own");
  }
  if (critical) throw new Error(`its critical extension ${extnID} is not supported`);
}

function signatureCheck(signed: Buffer, algorithmId: Buffer, bits: Buffer): Crl['isSignedBy'] {
  const { algorithm, parameters } = AsnConvert.parse(algorithmId, x509.AlgorithmIdentifier);
  const pss = algorithm === RSA_PSS && parameters ? AsnConvert.parse(parameters, RsaSaPssParams) : undefined;
  const digest = DIGESTS.get(pss?.hashAlgorithm.algorithm ?? algorithm);
  if (digest === undefined) {
    throw new Error(`its signature algorithm ${algorithm} is not supported; sign it with SHA-256 or better`);
  }
  // A bit string starts with its count of unused bits.
  const signature = bits.subarray(headerBytes(bits) + 1);
  const padding = pss && constants.RSA_PKCS1_PSS_PADDING;
  return ({ publicKey }: X509Certificate): boolean => {
    try {
      return verify(digest, signed, { key: publicKey, padding }, signature);
    } catch {
      return false; // A key of another type than the signature.
    }
  };
}

function serialOf(entry: Buffer): bigint {
  const [integer] = members(entry);
  const hex = integer?.[0] === TAG.integer ? integer.toString('hex', headerBytes(integer)) : '';
  if (hex === '') throw new Error('an entry has no serial number');
  return BigInt.asIntN(hex.length * 4, BigInt(`0x${hex}`));
}

/** The layout is that of RFC 5280, section 5.1. */
export function parseCrl(der: Buffer): Crl {
  const [signed, algorithm, signature] = members(der);
  if (!signed || !algorithm || !signature) throw new Error('it is not a revocation list');
  const fields = [...members(signed)];
  const [, issuer, , ...optional] = fields[0]?.[0] === TAG.integer ? fields.slice(1) : fields;
  if (!issuer) throw new Error('it names no issuer');
  const field = (tag: number): Buffer | undefined => optional.find((each) => each[0] === tag);
  const nextUpdate = field(TAG.utcTime) ?? field(TAG.generalizedTime);
  const entries = field(TAG.sequence);
  const extensions = field(TAG.extensions);
  if (extensions)
    AsnConvert.parse(extensions.subarray(headerBytes(extensions)), x509.Extensions).forEach(checkExtension);
  return {
    issuerName: nameText(AsnConvert.parse(issuer, x509.Name)),
    nextUpdate: nextUpdate && AsnConvert.parse(nextUpdate, x509.Time).getTime(),
    serials: new Set(entries && Array.from(members(entries), serialOf)),
    isSignedBy: signatureCheck(signed, algorithm, signature),
  };
}
