import { z } from 'zod';
import { filePath, refuse, requireCompanions } from '../fields.js';

const tlsOptions = z.strictObject({
  enabled: z
    .boolean()
    .default(false)
    .describe('Speak TLS. While this is false the other options are unused.'),
  cert_path: filePath
    .optional()
    .describe('PEM file with the certificate, followed by its intermediates.')
    .meta({ examples: ['/etc/mercurio/tls/tls.crt'] }),
  key_path: filePath
    .optional()
    .describe('PEM file with its private key, unencrypted: PKCS#1, PKCS#8 or SEC1.')
    .meta({ examples: ['/etc/mercurio/tls/tls.key'] }),
  ca_path: filePath
    .optional()
    .describe('PEM file of the authorities that issue client certificates. Turns on mutual TLS.')
    .meta({ examples: ['/etc/mercurio/tls/ca.crt'] }),
  // No default in the schema: a written `true` without ca_path must be refused, as it would check nothing.
  require_certificate: z
    .boolean()
    .optional()
    .describe('True unless set. With false, a client may present no certificate, but never a bad one.')
    .meta({ examples: [true] }),
  crl_path: filePath
    .optional()
    .describe("PEM file of revocation lists, one from each issuer in a client's chain.")
    .meta({ examples: ['/etc/mercurio/tls/crl.pem'] }),
  crl_end_entity_only: z
    .boolean()
    .default(false)
    .describe("Look up only the client's certificate in `crl_path`, and not its intermediates."),
  crl_allow_unknown: z
    .boolean()
    .default(false)
    .describe('Let a certificate pass when `crl_path` has no list from its issuer.'),
  identity_as_username: z
    .boolean()
    .default(false)
    .describe("The user name is the Common Name of the client's certificate."),
  subject_as_username: z
    .boolean()
    .default(false)
    .describe("The user name is the subject of the client's certificate, written as in RFC 2253."),
  min_version: z.enum(['1.2', '1.3']).default('1.2').describe('Lowest TLS version that clients may use.'),
});

export type TlsSection = z.output<typeof tlsOptions>;

/** A section that has passed its checks with `enabled = true`. */
export type TlsSettings = TlsSection & { readonly cert_path: string; readonly key_path: string };

function checkTls(tls: TlsSection, context: z.RefinementCtx): void {
  if (!tls.enabled) return;
  requireCompanions(tls, context, { enabled: 'cert_path' });
  requireCompanions(tls, context, {
    enabled: 'key_path',
    crl_path: 'ca_path',
    crl_end_entity_only: 'crl_path',
    crl_allow_unknown: 'crl_path',
    identity_as_username: 'ca_path',
    subject_as_username: 'ca_path',
  });
  if (tls.require_certificate !== undefined && tls.ca_path === undefined) {
    refuse(context, 'require_certificate', 'needs ca_path');
  }
  if (tls.identity_as_username && tls.subject_as_username) {
    refuse(context, 'subject_as_username', 'cannot be combined with identity_as_username');
  }
}

/** The options of every table that makes the broker a TLS server. */
export const tlsSection = tlsOptions.superRefine(checkTls);

export function enabledTls(section: TlsSection | undefined): TlsSettings | undefined {
  return section?.enabled ? (section as TlsSettings) : undefined;
}
