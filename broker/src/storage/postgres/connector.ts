import pg, { type Client, type ClientBase, type ClientConfig } from 'pg';
import type { StorageSettings } from '../../config/sections/storage.js';
import type { Log } from '../../session/log.js';
import { UnusableDatabaseError } from '../store.js';
import { readTarget, type Target } from './target.js';

const MIN_SERVER_VERSION = 120_000;
const KEEP_ALIVE_MS = 5000;
const TLS_DECLINED = 'The server does not support SSL connections';

const types = new pg.TypeOverrides();
// No stored number is beyond 2^53.
types.setTypeParser(pg.types.builtins.INT8, Number);

/** Overrides what a server's defaults could do to our promises and plans. */
const SESSION_SETTINGS = `
  SET statement_timeout = 0;
  SET lock_timeout = 0;
  SET default_transaction_isolation = 'read committed';
  SET jit = off;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`;

/** Closes the socket without a goodbye, which a server that has gone would never answer. */
export function destroy(client: ClientBase): void {
  (client as Client).connection.stream.destroy();
}

/** Gives the client's connection up if the work takes too long. */
export async function within<Result>(
  client: ClientBase,
  timeoutMs: number,
  work: Promise<Result>,
): Promise<Result> {
  const timer = setTimeout(() => {
    (client as Client).connection.stream.destroy(new Error(`no answer in ${timeoutMs} ms`));
  }, timeoutMs);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
  }
}

export function explain(error: unknown): string {
  if (error instanceof AggregateError) return error.errors.map(explain).join('; ');
  const { message } = error as Error;
  if (message === TLS_DECLINED) return 'the server has TLS off, and this connection must be encrypted';
  return /self.signed|unable to (get|verify)/.test(message)
    ? `${message}; name its authority in ca_path, or add ?sslmode=disable to the URL`
    : message;
}

/** Opens connections by the rules of `[storage]`. */
export class Connector {
  /** Of the last attempt. */
  address = '';
  private readonly settings: StorageSettings;
  private readonly log: Log | undefined;
  private wasTlsDeclined = false;
  private lastReport = '';

  constructor(settings: StorageSettings, log: Log | undefined) {
    this.settings = settings;
    this.log = log;
  }

  /** For one more connection to the server that `connect` reached. */
  config(target: Target = readTarget(this.settings)): ClientConfig {
    return {
      ...target.client,
      ssl: this.wasTlsDeclined && target.allowsPlaintext ? false : (target.tls ?? false),
      types,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
      connectionTimeoutMillis: this.settings.pool_timeout * 1000,
    };
  }

  /** Connects to a server that can be written to. */
  async connect(): Promise<Client> {
    const target = readTarget(this.settings);
    this.address = target.address;
    this.wasTlsDeclined = false;
    const client = await this.open(target).catch((error: Error) => {
      if (error.message !== TLS_DECLINED || !target.allowsPlaintext) throw error;
      this.wasTlsDeclined = true;
      return this.open(target);
    });
    this.report(target);
    return client;
  }

  async prepare(client: ClientBase): Promise<void> {
    // The query that a broken connection cuts short reports it.
    client.on('error', () => {});
    const { rows } = await client.query(
      `SELECT current_setting('server_version_num')::int AS version, current_setting('server_encoding') AS encoding,
         current_setting('transaction_read_only')::bool AS is_read_only`,
    );
    const [{ version, encoding, is_read_only }] = rows;
    if (version < MIN_SERVER_VERSION) throw new UnusableDatabaseError('PostgreSQL 12 or later is needed');
    if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
      throw new UnusableDatabaseError(`its encoding is ${encoding}, and only UTF8 can hold every topic`);
    }
    if (is_read_only) throw new Error('the server is read-only');
    await client.query(SESSION_SETTINGS);
  }

  private async open(target: Target): Promise<Client> {
    const client = new pg.Client(this.config(target));
    try {
      await client.connect();
      await within(client, this.settings.pool_timeout * 1000, this.prepare(client));
      return client;
    } catch (error) {
      destroy(client);
      throw error;
    }
  }

  private report({ address, isLocal, tls }: Target): void {
    const encrypted = tls !== undefined && !this.wasTlsDeclined;
    if (this.lastReport === `${encrypted} ${address}`) return;
    this.lastReport = `${encrypted} ${address}`;
    this.log?.info({ address, encrypted }, 'connected to PostgreSQL');
    if (!encrypted && !isLocal)
      this.log?.warn({ address }, 'the connection to another host is not encrypted');
  }
}
