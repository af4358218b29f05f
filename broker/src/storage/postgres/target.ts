import { X509Certificate } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';
import ipaddr from 'ipaddr.js';
import type { ClientConfig } from 'pg';
import { parse } from 'pg-connection-string';
import { ConfigError } from '../../config/error.js';
import { readText } from '../../config/read-text.js';
import type { StorageSettings } from '../../config/sections/storage.js';
import { readPem } from '../../listeners/tls/pem.js';

const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'];
const PARAMETERS = [
  ...['host', 'port', 'user', 'password', 'dbname', 'application_name', 'options'],
  ...['sslmode', 'sslrootcert', 'sslcert', 'sslkey'],
];

/** Where and how to connect. */
export interface Target {
  readonly client: ClientConfig;
  /** For messages: it holds no secret. */
  readonly address: string;
  readonly isLocal: boolean;
  /** Undefined when encryption is not even tried. */
  readonly tls: ConnectionOptions | undefined;
  readonly allowsPlaintext: boolean;
}

function isLocal(host: string): boolean {
  if (host.startsWith('/') || host.toLowerCase() === 'localhost') return true;
  return ipaddr.isValid(host) && ipaddr.process(host).range() === 'loopback';
}

function parseTarget(url: string, authorities: string[] | undefined): Target {
  if (!/^postgres(ql)?:\/\//.test(url)) throw new Error('the URL must start with postgres://');
  if (/[\r\n]/.test(url)) throw new Error('the URL must be one line');
  // Otherwise a piece of the password would be taken for the host or the database, and be logged.
  if (/^\w+:\/\/.*[/?#].*@/.test(url))
    throw new Error('write / ? # and @ in a password as %2F %3F %23 and %40');
  const query = new URLSearchParams(url.split('?')[1]);
  const unknown = [...query.keys()].find((name) => !PARAMETERS.includes(name));
  if (unknown !== undefined) throw new Error(`the URL takes no parameters but ${PARAMETERS.join(', ')}`);
  const mode = query.get('sslmode');
  if (mode !== null && !SSL_MODES.includes(mode))
    throw new Error(`sslmode must be one of ${SSL_MODES.join(', ')}`);

  // The library has rules of its own for sslmode.
  query.delete('sslmode');
  const parts = parse(`${url.split('?')[0]}?${query}`);
  const files = typeof parts.ssl === 'object' ? (parts.ssl as ConnectionOptions) : {};
  const ca = authorities ?? files.ca;
  if (mode === 'disable' && ca !== undefined) throw new Error('sslmode=disable contradicts ca_path');
  const host = parts.host || 'localhost';
  const port = Number(parts.port || 5432);
  const database = query.get('dbname') ?? parts.database ?? undefined;
  const { user, password, options, application_name = 'mercurio' } = parts;
  const isOptional = mode === null ? isLocal(host) : mode === 'prefer' || mode === 'disable';
  return {
    client: { host, port, user, password, database, options, application_name },
    address: `${host}:${port}/${database ?? ''}`,
    isLocal: isLocal(host),
    tls: mode === 'disable' ? undefined : { ...files, ca, host, rejectUnauthorized: true },
    allowsPlaintext: isOptional && ca === undefined,
  };
}

/** Reads `url_file` and `ca_path` as they are now. No error repeats any of the URL. */
export function readTarget({ url, url_file, ca_path }: StorageSettings): Target {
  const written = url_file === undefined ? (url as string) : readText(url_file);
  const authorities =
    ca_path === undefined
      ? undefined
      : readPem(ca_path, 'CERTIFICATE', ({ der }) => new X509Certificate(der).toString());
  try {
    return parseTarget(written.trim(), authorities);
  } catch (error) {
    throw new ConfigError({ file: url_file ?? 'storage.url' }, (error as Error).message);
  }
}
