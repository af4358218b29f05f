import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { readCertificates, readKeyPairs } from '../listeners/tls/secure-options.js';

export interface ClientTlsFiles {
  readonly ca_path?: string | undefined;
  readonly cert_path?: string | undefined;
  readonly key_path?: string | undefined;
}

/** Throws, naming the file, if one is unreadable or the key is not the certificate's. */
export function loadClientTls({ ca_path, cert_path, key_path }: ClientTlsFiles): ConnectionOptions {
  const pairs = cert_path && key_path ? readKeyPairs(cert_path, key_path) : undefined;
  const secureContext = createSecureContext({
    ca: ca_path === undefined ? undefined : readCertificates(ca_path).map(String),
    cert: pairs?.map(({ chain }) => chain.join('')),
    key: pairs?.map(({ keyPem }) => keyPem),
  });
  return { secureContext };
}
