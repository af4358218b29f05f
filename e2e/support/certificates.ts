import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Files, writeFiles } from './owner.js';

export const DAY_MS = 86_400_000;

export type KeyType = 'ec' | 'rsa' | 'ed25519';

export interface IssueOptions {
  keyType?: KeyType;
  /** A PEM key to certify, in place of a new one. */
  key?: string;
  /** From now; negative for a certificate that has expired. */
  lifetimeMs?: number;
  /** Lines of an OpenSSL extension section, in place of the usual ones. */
  extensions?: string[];
}

export interface CrlOptions {
  /** From now; negative for a list that is overdue. */
  nextUpdateMs?: number;
  extensions?: string[];
  /** Further arguments of `openssl ca`. */
  args?: string[];
}

/** PEM texts. The object can be spread into the options of `tls.connect`. */
export interface Credentials {
  /** The certificate, followed by its intermediates. */
  cert: string;
  key: string;
}

const LEAF = ['extendedKeyUsage=serverAuth,clientAuth', 'subjectAltName=DNS:localhost,IP:127.0.0.1,IP:::1'];
const AUTHORITY = ['basicConstraints=critical,CA:true', 'keyUsage=critical,keyCertSign,cRLSign'];

export function newKey(type: KeyType = 'ec'): string {
  const { privateKey } = generateKeyPairSync(
    type as 'ec',
    { namedCurve: 'P-256', modulusLength: 2048 } as never,
  );
  return privateKey.export({ type: 'pkcs8', format: 'pem' }) as string;
}

/** Runs `openssl` in a directory that holds these files and lasts only for the call. */
export function openssl(args: string[], files: Files = {}): string {
  const cwd = mkdtempSync(join(tmpdir(), 'mercurio-openssl-'));
  try {
    writeFiles(cwd, files);
    return execFileSync('openssl', args, { cwd, encoding: 'utf8', stdio: 'pipe', maxBuffer: 2 ** 28 });
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

function asn1Time(fromNowMs: number): string {
  return `${new Date(Date.now() + fromNowMs).toISOString().replace(/\D/g, '').slice(2, 14)}Z`;
}

function opensslCa(issuer: Credentials, args: string[], extensions: string[], files: Files): string {
  const config = `[ca]\ndefault_ca=own\n[own]\ndatabase=index\nnew_certs_dir=.\ndefault_md=default\npolicy=any
rand_serial=yes\ncrlnumber=number\n[any]\n[extensions]\n${extensions.join('\n')}\n`;
  const own = { config, index: '', number: '01', 'ca.crt': issuer.cert, 'ca.key': issuer.key };
  return openssl(['ca', '-batch', '-config', 'config', '-keyfile', 'ca.key', '-cert', 'ca.crt', ...args], {
    ...own,
    ...files,
  });
}

/** `name` is a Common Name, or a whole subject such as `/O=Acme/CN=d1`. With no issuer it signs itself. */
function certify(name: string, issuer: Credentials | undefined, usual: string[], options: IssueOptions) {
  const { key = newKey(options.keyType), lifetimeMs = 30 * DAY_MS, extensions = usual } = options;
  const subject = name.startsWith('/') ? name : `/CN=${name}`;
  const request = openssl(['req', '-new', '-utf8', '-key', 'key', '-subj', subject], { key });
  const args = ['-in', 'request', '-notext', '-preserveDN', '-extensions', 'extensions'];
  args.push('-startdate', asn1Time(-30 * DAY_MS), '-enddate', asn1Time(lifetimeMs));
  if (issuer === undefined) args.push('-selfsign');
  return { key, cert: opensslCa(issuer ?? { key, cert: '' }, args, extensions, { request }) };
}

/** A certificate authority, run by `openssl`. Its leaves suit both clients and servers on loopback. */
export class Authority implements Credentials {
  /** Its own certificate alone. */
  readonly cert: string;
  readonly key: string;
  /** What its leaves send after their own certificate. */
  private readonly intermediates: string;

  constructor(name = 'Test Root', options: IssueOptions = {}, parent?: Authority) {
    ({ cert: this.cert, key: this.key } = certify(name, parent, AUTHORITY, options));
    this.intermediates = parent ? this.cert + parent.intermediates : '';
  }

  intermediate(name = 'Test Intermediate', options: IssueOptions = {}): Authority {
    return new Authority(name, options, this);
  }

  issue(name = 'localhost', options: IssueOptions = {}): Credentials {
    const { cert, key } = certify(name, this, LEAF, options);
    return { cert: cert + this.intermediates, key };
  }

  /** A revocation list of these certificates, or serial numbers in hex. */
  crl(revoked: (Credentials | string)[] = [], options: CrlOptions = {}): string {
    const { nextUpdateMs = 7 * DAY_MS, extensions = [], args = [] } = options;
    const index = revoked
      .map((each) => (typeof each === 'string' ? each : new X509Certificate(each.cert).serialNumber))
      .map((serial) => `R\t${asn1Time(DAY_MS)}\t${asn1Time(-DAY_MS)}\t${serial}\tunknown\t/CN=${serial}\n`)
      .join('');
    const dates = ['-crl_lastupdate', asn1Time(-30 * DAY_MS), '-crl_nextupdate', asn1Time(nextUpdateMs)];
    return opensslCa(this, ['-gencrl', '-crlexts', 'extensions', ...dates, ...args], extensions, { index });
  }
}

/** The files that `SERVER_TLS` names. */
export function serverFiles({ cert, key }: Credentials): Files {
  return { 'server.crt': cert, 'server.key': key };
}

export const SERVER_TLS = { enabled: true, cert_path: 'server.crt', key_path: 'server.key' };
