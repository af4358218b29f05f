import { createLocalJWKSet, type JWTVerifyGetKey } from 'jose';
import type { Log } from '../../session/log.js';
import type { Current } from '../files.js';
import type { HttpClient } from '../http/client.js';

const RETRY_MS = 2000;

/** How long the last set serves while its issuer cannot be reached. */
const MAX_OVERDUE_MS = 86_400_000;

export interface KeySetOptions {
  readonly url: string;
  readonly client: Current<Pick<HttpClient, 'send'>>;
  readonly refreshMs: number;
  readonly timeoutMs: number;
  readonly log: Log;
}

/** An issuer's keys, fetched again when old, so that new keys start to work and withdrawn ones stop. */
export class KeySet {
  private readonly options: KeySetOptions;
  private keys: JWTVerifyGetKey | undefined;
  private dueAtMs = 0;
  private failedAtMs: number | undefined;
  private fetching: Promise<void> | undefined;

  constructor(options: KeySetOptions) {
    this.options = options;
  }

  async fetch(): Promise<void> {
    const { url, client, refreshMs, timeoutMs } = this.options;
    const { status, body } = await client.value.send(url, AbortSignal.timeout(timeoutMs));
    if (status !== 200) throw new Error(`the answer has status ${status}`);
    this.keys = createLocalJWKSet(JSON.parse(new TextDecoder().decode(body)));
    this.dueAtMs = performance.now() + refreshMs;
    this.failedAtMs = undefined;
  }

  /** Undefined while there is no set to trust. */
  async current(): Promise<JWTVerifyGetKey | undefined> {
    const nowMs = performance.now();
    const usable = (): JWTVerifyGetKey | undefined =>
      nowMs < this.dueAtMs + MAX_OVERDUE_MS ? this.keys : undefined;
    if (nowMs < this.dueAtMs || nowMs < (this.failedAtMs ?? -RETRY_MS) + RETRY_MS) return usable();
    this.fetching ??= this.refresh();
    // An issuer that has just failed must not hold up every login.
    const failedLately = this.failedAtMs !== undefined && nowMs < this.failedAtMs + this.options.refreshMs;
    if (!failedLately || usable() === undefined) await this.fetching;
    return usable();
  }

  private async refresh(): Promise<void> {
    try {
      await this.fetch();
    } catch (error) {
      this.failedAtMs = performance.now();
      const { host } = new URL(this.options.url);
      this.options.log.warn({ host, error: (error as Error).message }, 'cannot fetch the JWT key set');
    }
    this.fetching = undefined;
  }
}
