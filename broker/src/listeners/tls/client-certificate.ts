import { X509Certificate } from 'node:crypto';
import type { DetailedPeerCertificate } from 'node:tls';

/** A certificate as a revocation list names it. */
export interface IssuedCertificate {
  readonly serial: bigint;
  readonly issuer: X509Certificate;
  /** True for a certificate from `ca_path`, which is trusted without any list about it. */
  readonly isConfigured: boolean;
}

const MAX_CHAIN_LENGTH = 10;

/** The subject in RFC 2253 form. Node gives the parts escaped, but in the opposite order. */
export function subjectName({ subject }: X509Certificate): string {
  const names = (subject ?? '').split('\n').reverse();
  return names.map((name) => name.split(' + ').reverse().join('+')).join(',');
}

export function commonName({ subject }: DetailedPeerCertificate): string {
  const name: unknown = subject?.CN;
  if (typeof name !== 'string' || name.includes('\0')) {
    throw new Error('identity_as_username needs a certificate with exactly one Common Name');
  }
  return name;
}

function serialOf({ serialNumber }: X509Certificate): bigint {
  return serialNumber.startsWith('-') ? -BigInt(`0x${serialNumber.slice(1)}`) : BigInt(`0x${serialNumber}`);
}

function findIssuer(
  subject: X509Certificate,
  among: readonly X509Certificate[],
): X509Certificate | undefined {
  const nowMs = Date.now();
  return among.find(
    (issuer) =>
      subject.checkIssued(issuer) &&
      Date.parse(issuer.validFrom) <= nowMs &&
      nowMs <= Date.parse(issuer.validTo) &&
      subject.verify(issuer.publicKey),
  );
}

function intermediatesSent(leaf: DetailedPeerCertificate): X509Certificate[] {
  const sent = new Set([leaf]);
  // A root is its own issuer, which ends the walk: a set visits each member once.
  for (const { issuerCertificate } of sent) {
    if (issuerCertificate?.raw && sent.size < MAX_CHAIN_LENGTH) sent.add(issuerCertificate);
  }
  return [...sent]
    .slice(1)
    .map(({ raw }) => new X509Certificate(raw))
    .filter(({ ca }) => ca);
}

/**
 * The path from a client's certificate up through the configured authorities, leaf first. Node shows the
 * chain that the client sent and not the one that OpenSSL verified, so every link is verified again.
 */
export function verifiedChain(
  leaf: DetailedPeerCertificate,
  authorities: readonly X509Certificate[],
): IssuedCertificate[] {
  const chain: IssuedCertificate[] = [];
  let subject = new X509Certificate(leaf.raw);
  let sent: X509Certificate[] | undefined;
  while (chain.length < MAX_CHAIN_LENGTH) {
    const { raw } = subject;
    const isConfigured = authorities.some((authority) => authority.raw.equals(raw));
    let issuer = findIssuer(
      subject,
      authorities.filter((authority) => !authority.raw.equals(raw)),
    );
    if (isConfigured && (issuer === undefined || subject.checkIssued(subject))) return chain;
    if (issuer === undefined) {
      sent ??= intermediatesSent(leaf);
      issuer = findIssuer(subject, sent);
    }
    if (issuer === undefined) break;
    chain.push({ serial: serialOf(subject), issuer, isConfigured });
    subject = issuer;
  }
  if (chain.some(({ isConfigured }) => isConfigured)) return chain;
  throw new Error('the chain that it sent does not lead to a certificate in ca_path');
}
