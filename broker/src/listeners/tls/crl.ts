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

/** An entry takes from three to about twelve ASN.1 nodes. */
const MAX_ASN1_NODES = 1_000_000;

/** A name as text, so that the string type that encodes it makes no difference. */
function nameText(name: x509.Name): string {
  return Array.from(name, (part) => Array.from(part, ({ value }) => value.toString()).join('+'))
    .reverse()
    .join(',');
}

/** The name under which a certificate may issue revocation lists, or undefined if its key usage forbids it. */
export function crlSignerName(certificate: X509Certificate): string | undefined {
  const { subject, extensions } = AsnConvert.parse(certificate.raw, x509.Certificate).tbsCertificate;
  const usage = extensions?.find(({ extnID }) => extnID === x509.id_ce_keyUsage);
  const maySign =
    !usage || AsnConvert.parse(usage.extnValue, x509.KeyUsage).toNumber() & x509.KeyUsageFlags.cRLSign;
  return maySign ? nameText(subject) : undefined;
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

function signatureCheck(list: x509.CertificateList): Crl['isSignedBy'] {
  const { algorithm, parameters } = list.signatureAlgorithm;
  const pss = algorithm === RSA_PSS && parameters ? AsnConvert.parse(parameters, RsaSaPssParams) : undefined;
  const digest = DIGESTS.get(pss?.hashAlgorithm.algorithm ?? algorithm);
  if (digest === undefined) {
    throw new Error(`its signature algorithm ${algorithm} is not supported; sign it with SHA-256 or better`);
  }
  const signed = Buffer.from(list.tbsCertListRaw ?? AsnConvert.serialize(list.tbsCertList));
  const signature = Buffer.from(list.signature);
  const padding = pss && constants.RSA_PKCS1_PSS_PADDING;
  return ({ publicKey }: X509Certificate): boolean => {
    try {
      return verify(digest, signed, { key: publicKey, padding }, signature);
    } catch {
      return false; // A key of another type than the signature.
    }
  };
}

function serialOf({ userCertificate }: x509.RevokedCertificate): bigint {
  const bytes = Buffer.from(userCertificate);
  return BigInt.asIntN(bytes.length * 8, BigInt(`0x${bytes.toString('hex')}`));
}

export function parseCrl(der: Buffer): Crl {
  const list = AsnConvert.parse(der, x509.CertificateList, { berOptions: { maxNodes: MAX_ASN1_NODES } });
  const { issuer, nextUpdate, revokedCertificates = [], crlExtensions = [] } = list.tbsCertList;
  for (const extension of crlExtensions) checkExtension(extension);
  return {
    issuerName: nameText(issuer),
    nextUpdate: nextUpdate?.getTime(),
    serials: new Set(revokedCertificates.map(serialOf)),
    isSignedBy: signatureCheck(list),
  };
}
