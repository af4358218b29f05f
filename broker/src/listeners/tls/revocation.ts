import type { X509Certificate } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { ConfigError } from '../../config/error.js';
import type { TlsSettings } from '../../config/sections/tls.js';
import type { IssuedCertificate } from './client-certificate.js';
import { type Crl, describeSigner, parseCrl } from './crl.js';
import { readPem } from './pem.js';

const MAX_REMEMBERED_ISSUERS = 1000;

interface IssuerLists {
  readonly name: string;
  readonly signed: readonly Crl[];
  /** There are lists in its name and it signed none: they are damaged or forged, which is not "unknown". */
  readonly isSuspect: boolean;
}

function suspectLists({ name }: IssuerLists): string {
  return `the list in the name of ${name} was not signed by that issuer, or its key may not sign lists`;
}

/** The lists of `crl_path`. Node's own `crl` option reads only the first list and has only one mode. */
export class Revocations {
  readonly lists: readonly Crl[];
  private readonly settings: TlsSettings;
  private readonly byIssuer = new LRUCache<string, IssuerLists>({ max: MAX_REMEMBERED_ISSUERS });

  constructor(file: string, settings: TlsSettings, authorities: readonly X509Certificate[]) {
    this.lists = readPem(file, 'X509 CRL', ({ der }) => parseCrl(der));
    this.settings = settings;
    const suspect = authorities
      .map((authority) => this.listsOf(authority))
      .find(({ isSuspect }) => isSuspect);
    if (suspect) throw new ConfigError({ file }, suspectLists(suspect));
  }

  isRevoked(chain: readonly IssuedCertificate[]): boolean {
    return this.checked(chain).some(({ issuer, serial }) =>
      this.listsOf(issuer).signed.some(({ serials }) => serials.has(serial)),
    );
  }

  /** Throws unless a client with this chain may connect. */
  check(chain: readonly IssuedCertificate[]): void {
    if (this.isRevoked(chain)) throw new Error('it or one of its issuers is revoked');
    for (const { issuer, isConfigured } of this.checked(chain)) {
      const lists = this.listsOf(issuer);
      if (lists.isSuspect) throw new Error(suspectLists(lists));
      if (lists.signed.length > 0 || isConfigured || this.settings.crl_allow_unknown) continue;
      throw new Error(`crl_path has no list from ${lists.name}; see crl_allow_unknown`);
    }
  }

  private checked(chain: readonly IssuedCertificate[]): readonly IssuedCertificate[] {
    return this.settings.crl_end_entity_only ? chain.slice(0, 1) : chain;
  }

  private listsOf(issuer: X509Certificate): IssuerLists {
    const key = issuer.fingerprint256;
    let lists = this.byIssuer.get(key);
    if (lists === undefined) {
      const { name, maySign } = describeSigner(issuer);
      const named = this.lists.filter(({ issuerName }) => issuerName === name);
      const signed = named.filter((list) => maySign && list.isSignedBy(issuer));
      lists = { name, signed, isSuspect: named.length > 0 && signed.length === 0 };
      this.byIssuer.set(key, lists);
    }
    return lists;
  }
}
