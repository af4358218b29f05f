import { setTimeout as sleep } from 'node:timers/promises';
import type { Log } from '../../../broker/src/session/log.js';
import { type Api, ignoring } from './api.js';
import { LEASES, type Named, pathOf, type Stored, typeOf } from './objects.js';

const DURATION_SECONDS = 15;
/** A leader gives up well before a rival may take over. */
const RENEW_DEADLINE_MS = 10_000;
const RETRY_MS = 2000;
const timeoutMs = 4000;

interface Terms {
  holderIdentity?: string;
  leaseDurationSeconds?: number;
  acquireTime?: string;
  renewTime?: string;
  leaseTransitions?: number;
}

type Lease = Stored<{ spec?: Terms }>;

function microTime(): string {
  return new Date().toISOString().replace('Z', '000Z');
}

/** Leader election on a Lease. It times a rival's silence by its own clock, so clocks need not agree. */
export class Election {
  private readonly api: Pick<Api, 'call'>;
  private readonly named: Named;
  private readonly identity: string;
  private readonly log: Log;
  private readonly path: string;
  private held: Lease | undefined;
  private renewedAtMs = 0;
  private rival = { version: '', sinceMs: 0 };
  private attempt: Promise<unknown> = Promise.resolve();
  private hasResigned = false;

  constructor(api: Pick<Api, 'call'>, lease: Named, identity: string, log: Log) {
    this.api = api;
    this.named = lease;
    this.identity = identity;
    this.log = log;
    this.path = pathOf(LEASES, lease.namespace, lease.name);
  }

  async won(): Promise<void> {
    while (!(await this.tryToHold())) await sleep(RETRY_MS);
  }

  /** Renews the lease, and settles when that has failed for too long. */
  async lost(): Promise<void> {
    while (this.held && performance.now() - this.renewedAtMs < RENEW_DEADLINE_MS) {
      await sleep(RETRY_MS);
      await this.tryToHold();
    }
  }

  /** Lets the next leader start at once. */
  async resign(): Promise<void> {
    this.hasResigned = true;
    await this.attempt;
    if (this.held === undefined) return;
    const body = { ...this.held, spec: { ...this.held.spec, holderIdentity: '' } };
    await this.api.call('PUT', this.path, { body, timeoutMs }).catch(this.warn);
  }

  private async tryToHold(): Promise<boolean> {
    if (this.hasResigned) return false;
    const startedAtMs = performance.now();
    const attempt = this.claim().catch(this.warn);
    this.attempt = attempt;
    if (!(await attempt)) return false;
    this.renewedAtMs = startedAtMs;
    return true;
  }

  private async claim(): Promise<boolean> {
    const current =
      this.held ?? (await this.api.call<Lease>('GET', this.path, { timeoutMs }).catch(ignoring(404)));
    if (current && !this.mayTake(current)) return false;
    const { holderIdentity, acquireTime, leaseTransitions = -1 } = current?.spec ?? {};
    const isRenewal = holderIdentity === this.identity;
    const spec: Terms = {
      holderIdentity: this.identity,
      leaseDurationSeconds: DURATION_SECONDS,
      acquireTime: isRenewal ? acquireTime : microTime(),
      renewTime: microTime(),
      leaseTransitions: leaseTransitions + Number(!isRenewal),
    };
    const body = { ...typeOf(LEASES), metadata: current?.metadata ?? this.named, spec };
    const [method, path] = current ? ['PUT', this.path] : ['POST', pathOf(LEASES, this.named.namespace)];
    const wasHeld = this.held !== undefined;
    this.held = await this.api.call<Lease>(method, path, { body, timeoutMs }).catch(ignoring(404, 409));
    // A renewal whose answer was lost has changed the version, so look before giving up.
    return this.held !== undefined || (wasHeld && this.claim());
  }

  private mayTake({ metadata, spec = {} }: Lease): boolean {
    if (!spec.holderIdentity || spec.holderIdentity === this.identity) return true;
    if (this.rival.version !== metadata.resourceVersion) {
      this.rival = { version: metadata.resourceVersion, sinceMs: performance.now() };
    }
    return performance.now() - this.rival.sinceMs > (spec.leaseDurationSeconds ?? DURATION_SECONDS) * 1000;
  }

  private readonly warn = ({ message }: Error): void =>
    this.log.warn({ error: message }, 'cannot write the lease');
}
