import { setTimeout as sleep } from 'node:timers/promises';
import pg, { type ClientConfig, type Pool, type PoolClient } from 'pg';
import { destroy, explain, within } from './connector.js';
import type { Context } from './contest.js';
import { type LockConnection, markAsWriter } from './lock.js';

const HEARTBEAT_MS = 250;
const READ_ONLY = '25006';
const UNDEFINED_TABLE = '42P01';

/** The connections of one unbroken hold on the lock. When that ends, they all end. */
export class Link {
  /** Settles with the cause. */
  readonly broken: Promise<string>;
  private readonly lock: LockConnection;
  private readonly context: Context;
  private readonly pool: Pool;
  private readonly clients = new Set<PoolClient>();
  private nextConfig: ClientConfig = {};
  private announce: (cause: string) => void = () => {};
  private cause: string | undefined;
  private mayHaveStrays = true;

  /** `confirmed` is given the time, by `performance.now()`, at which the lock was last known to be ours. */
  constructor(lock: LockConnection, context: Context, confirmed: (atMs: number) => void) {
    const { pool_size, pool_timeout } = context.settings;
    const config = (): ClientConfig => this.nextConfig;
    this.lock = lock;
    this.context = context;
    this.broken = new Promise((resolve) => {
      this.announce = resolve;
    });
    this.pool = new pg.Pool({
      max: pool_size,
      connectionTimeoutMillis: pool_timeout * 1000,
      idleTimeoutMillis: 0,
      Client: class extends pg.Client {
        constructor() {
          super(config());
        }
      },
    });
    // The pool drops an idle connection that fails, and the next write opens another.
    this.pool.on('error', () => {}).on('remove', (client) => this.clients.delete(client));
    lock.client.on('error', (error) => this.end(explain(error)));
    this.beat(confirmed).catch((error: unknown) => this.end(explain(error)));
  }

  get isBroken(): boolean {
    return this.cause !== undefined;
  }

  /** Lends a connection. One on which the work fails is never used again. */
  async use<Result>(work: (client: PoolClient) => Promise<Result>): Promise<Result> {
    let client: PoolClient | undefined;
    try {
      client = await this.borrow();
      const timeoutMs = this.context.settings.pool_timeout * 1000;
      if (!this.clients.has(client)) await within(client, timeoutMs, this.prepare(client));
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      this.mayHaveStrays = true;
      if (client !== undefined) destroy(client);
      client?.release(true);
      // The server is no longer the primary, or no longer has our tables: start afresh.
      const { code } = error as { code?: string };
      if (code === READ_ONLY || code === UNDEFINED_TABLE) this.end(explain(error));
      throw error;
    }
  }

  /** Gives the lock up. */
  end(cause: string): void {
    if (this.isBroken) return;
    this.cause = cause;
    for (const client of [...this.clients, this.lock.client]) destroy(client);
    void this.pool.end();
    this.announce(cause);
  }

  private async borrow(): Promise<PoolClient> {
    if (this.cause !== undefined) throw new Error(this.cause);
    if (this.mayHaveStrays) await this.lock.evictWriters();
    this.mayHaveStrays = false;
    if (this.pool.idleCount === 0) this.nextConfig = this.context.connector.config();
    return this.pool.connect();
  }

  private async prepare(client: PoolClient): Promise<void> {
    if (this.cause !== undefined) throw new Error(this.cause);
    this.clients.add(client);
    await this.context.connector.prepare(client);
    await markAsWriter(client);
    // A plan made while a queue's table was empty would go on scanning it when it is long.
    await client.query('SET enable_seqscan = off');
  }

  private async beat(confirmed: (atMs: number) => void): Promise<void> {
    while (!this.isBroken) {
      const askedAtMs = performance.now();
      await this.lock.beat();
      if (!this.isBroken) confirmed(askedAtMs);
      await sleep(HEARTBEAT_MS);
    }
  }
}
