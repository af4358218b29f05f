import { X509Certificate } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { TLSSocket, TlsOptions } from 'node:tls';
import type { Registry } from 'prom-client';
import type { TlsSettings } from '../../config/sections/tls.js';
import type { RegisterReloadable } from '../../reload/reloadable.js';
import type { Logs } from '../../session/log.js';
import { commonName, type IssuedCertificate, subjectName, verifiedChain } from './client-certificate.js';
import { type Expiry, reportExpiries } from './expiry.js';
import type { Revocations } from './revocation.js';
import { readCertificates, readKeyPairs, secureOptions } from './secure-options.js';

export interface TlsContext {
  readonly logs: Logs;
  readonly registerReloadable: RegisterReloadable;
  readonly metrics?: Registry | undefined;
}

export interface ClientIdentity {
  readonly username?: string | undefined;
  /** Present with `crl_path`, to ask `isRevoked` after a reload. */
  readonly chain?: readonly IssuedCertificate[] | undefined;
}

interface TlsFiles {
  readonly options: TlsOptions;
  readonly keyTypes: string;
  readonly authorities: readonly X509Certificate[];
  readonly revocations: Revocations | undefined;
  readonly expiries: readonly Expiry[];
}

function expiriesOf(kind: Expiry['kind'], path: string, certificates: readonly X509Certificate[]): Expiry[] {
  return certificates.map((certificate) => ({
    kind,
    path,
    subject: subjectName(certificate),
    serial: certificate.serialNumber,
    atMs: Date.parse(certificate.validTo),
  }));
}

async function readTlsFiles(settings: TlsSettings): Promise<TlsFiles> {
  const { cert_path, key_path, ca_path = '', crl_path = '' } = settings;
  const pairs = readKeyPairs(cert_path, key_path);
  const authorities = ca_path ? readCertificates(ca_path) : [];
  const revocations = crl_path
    ? new (await import('./revocation.js')).Revocations(crl_path, settings, authorities)
    : undefined;
  const listExpiries = (revocations?.lists ?? []).flatMap(({ issuerName, nextUpdate }): Expiry[] =>
    nextUpdate ? [{ kind: 'crl', path: crl_path, subject: issuerName, serial: '', atMs: +nextUpdate }] : [],
  );
  return {
    options: secureOptions(settings, pairs, authorities),
    keyTypes: pairs.map(({ keyType }) => keyType?.toUpperCase()).join(' and '),
    authorities,
    revocations,
    expiries: [
      ...pairs.flatMap(({ chain }) => expiriesOf('certificate', cert_path, chain)),
      ...expiriesOf('ca', ca_path, authorities),
      ...listExpiries,
    ],
  };
}

/** The files of one TLS table, kept current. Emits `reloaded`, upon which servers must take `options` again. */
export class ServerTls extends EventEmitter<{ reloaded: [] }> {
  private readonly settings: TlsSettings;
  private files: TlsFiles;

  private constructor(settings: TlsSettings, files: TlsFiles) {
    super();
    this.settings = settings;
    this.files = files;
  }

  static async load(settings: TlsSettings, context: TlsContext): Promise<ServerTls> {
    const read = async (): Promise<TlsFiles> => {
      const files = await readTlsFiles(settings);
      for (const { atMs, kind, path, subject } of files.expiries) {
        if (atMs > Date.now()) continue;
        context.logs('tls').warn({ kind, path, subject, since: new Date(atMs) }, 'a TLS file is out of date');
      }
      return files;
    };
    const { cert_path, key_path, ca_path, crl_path } = settings;
    context.registerReloadable({
      item: 'tls',
      paths: [cert_path, key_path, ca_path, crl_path].filter((path) => path !== undefined),
      reload: async (): Promise<void> => {
        tls.files = await read();
        tls.emit('reloaded');
      },
    });
    const tls = new ServerTls(settings, await read());
    if (context.metrics) await reportExpiries(context.metrics, () => tls.files.expiries);
    return tls;
  }

  get options(): TlsOptions {
    return this.files.options;
  }

  /** Such as `EC`, or `RSA and EC`. */
  get keyTypes(): string {
    return this.files.keyTypes;
  }

  /** Must follow every handshake, as OpenSSL alone lets some bad certificates through. Throws to refuse. */
  identify(socket: TLSSocket): ClientIdentity {
    const { authorities, revocations, options } = this.files;
    if (!options.requestCert) return {};
    const peer = socket.getPeerCertificate(true);
    // `authorized` says nothing when there is no certificate.
    if (peer?.raw === undefined) {
      if (options.rejectUnauthorized) throw new Error('none was presented');
      return {};
    }
    try {
      if (!socket.authorized) throw new Error(String(socket.authorizationError));
      const chain = revocations && verifiedChain(peer, authorities);
      if (chain) revocations?.check(chain);
      if (this.settings.identity_as_username) return { chain, username: commonName(peer) };
      if (!this.settings.subject_as_username) return { chain };
      const username = subjectName(new X509Certificate(peer.raw));
      if (username === '') throw new Error('subject_as_username needs a certificate with a subject');
      return { chain, username };
    } catch (cause) {
      const subject = subjectName(new X509Certificate(peer.raw));
      throw new Error(`${subject} (serial ${peer.serialNumber}): ${(cause as Error).message}`, { cause });
    }
  }

  isRevoked(chain: readonly IssuedCertificate[]): boolean {
    return this.files.revocations?.isRevoked(chain) ?? false;
  }
}
