import type { X509Certificate } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { TlsSettings } from '../../config/sections/tls.js';
import { type IssuedCertificate, subjectName } from './client-certificate.js';
import { type Crl, crlSignerName, parseCrl } from './crl.js';
import { readPem } from './pem.js';

const MAX_REMEMBERED_ISSUERS = 1000;

/** The lists of `crl_path`. Node's own `crl` option reads only the first list and has only one mode. */
export class Revocations {
  readonly lists: readonly Crl[];
  private readonly settings: TlsSettings;
  private readonly byIssuer = new LRUCache<string, readonly Crl[]>({ max: MAX_REMEMBERED_ISSUERS });

  constructor(file: string, settings: TlsSettings) {
    this.lists = readPem(file, 'X509 CRL', ({ der }) => parseCrl(der));
    this.settings = settings;
  }

  isRevoked(chain: readonly IssuedCertificate[]): boolean {
    return this.checked(chain).some(({ issuer, serial }) =>
      this.listsFrom(issuer).some(({ serials }) => serials.has(serial)),
    );
  }

  /** Throws unless a client with this chain may connect. */
  check(chain: readonly IssuedCertificate[]): void {
    if (this.isRevoked(chain)) throw new Error('it or one of its issuers is revoked');
    if (this.settings.crl_allow_unknown) return;
    for (const { issuer, isConfigured } of this.checked(chain)) {
      if (isConfigured || this.listsFrom(issuer).length > 0) continue;
      throw new Error(`crl_path has no list signed by ${subjectName(issuer)}; see crl_allow_unknown`);
    }
  }

  private checked(chain: readonly IssuedCertificate[]): readonly IssuedCertificate[] {
    return this.settings.crl_end_entity_only ? chain.slice(0, 1) : chain;
  }

  private listsFrom(issuer: X509Certificate): readonly Crl[] {
    const key = issuer.fingerprint256;
    let lists = this.byIssuer.get(key);
    if (lists === undefined) {
      const name = crlSignerName(issuer);
      lists = this.lists.filter((list) => list.issuerName === name && list.isSignedBy(issuer));
      this.byIssuer.set(key, lists);
    }
    return lists;
  }
}
