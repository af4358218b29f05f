import { constants, createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext, type TlsOptions } from 'node:tls';
import { ConfigError } from '../../config/error.js';
import type { TlsSettings } from '../../config/sections/tls.js';
import { readPem, toPem } from './pem.js';

/** OpenSSL's mark for "trusted to issue client certificates", without which it trusts only self-signed roots. */
const TRUSTED_FOR_CLIENTS = Buffer.from('300c300a06082b06010505070302', 'hex');

export interface KeyPair {
  readonly keyPem: string;
  readonly keyType: string | undefined;
  readonly chain: readonly X509Certificate[];
}

export function readCertificates(file: string): X509Certificate[] {
  return readPem(file, 'CERTIFICATE', ({ der }) => new X509Certificate(der));
}

/** Pairs each key with its chain. The files may hold one pair for each type of key, such as RSA and EC. */
export function readKeyPairs(certPath: string, keyPath: string): KeyPair[] {
  const certificates = readCertificates(certPath);
  const keys = readPem(keyPath, 'PRIVATE KEY', ({ pem }) => ({ pem, key: createPrivateKey(pem) }));
  const starts = keys.map(({ key }) => certificates.findIndex((each) => each.checkPrivateKey(key)));
  if (starts.includes(-1)) {
    throw new ConfigError({ file: keyPath }, `the key does not match the certificate in ${certPath}`);
  }
  if (!starts.includes(0)) {
    throw new ConfigError({ file: certPath }, "the key's own certificate must come before its issuers");
  }
  if (new Set(keys.map(({ key }) => key.asymmetricKeyType)).size < keys.length) {
    throw new ConfigError({ file: keyPath }, 'holds two keys of one type, and only one could be used');
  }
  return keys.map(({ pem, key }, index) => {
    const start = starts[index] ?? 0;
    const end = Math.min(...starts.filter((other) => other > start));
    return { keyPem: pem, keyType: key.asymmetricKeyType, chain: certificates.slice(start, end) };
  });
}

function asTrustAnchor(authority: X509Certificate): string {
  if (authority.checkIssued(authority)) return authority.toString();
  return toPem('TRUSTED CERTIFICATE', Buffer.concat([authority.raw, TRUSTED_FOR_CLIENTS]));
}

/** The whole set of options, since `setSecureContext` resets any that is left out. */
export function secureOptions(
  settings: TlsSettings,
  pairs: readonly KeyPair[],
  authorities: readonly X509Certificate[],
): TlsOptions {
  const isMutual = authorities.length > 0;
  const options: TlsOptions = {
    cert: pairs.map(({ chain }) => chain.join('')),
    key: pairs.map(({ keyPem }) => keyPem),
    ca: isMutual ? authorities.map(asTrustAnchor) : undefined,
    minVersion: `TLSv${settings.min_version}`,
    requestCert: isMutual,
    rejectUnauthorized: isMutual && settings.require_certificate !== false,
    // A resumed session shows no chain to check, and a renegotiation could swap the checked certificate.
    secureOptions: constants.SSL_OP_NO_RENEGOTIATION | (isMutual ? constants.SSL_OP_NO_TICKET : 0),
  };
  try {
    createSecureContext(options);
  } catch (cause) {
    throw new ConfigError({ file: settings.cert_path }, (cause as Error).message, { cause });
  }
  return options;
}
