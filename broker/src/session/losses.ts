import type { Principal } from './access.js';
import { type Log, ThrottledLog } from './log.js';
import type { DropCause, Stats } from './stats.js';

const WARNINGS: Record<
  Exclude<DropCause, 'not_authorized' | 'plugin'>,
  { message: string; option?: string }
> = {
  queue_full_qos0: {
    message: 'dropped a QoS 0 message: the queue is full',
    option: 'max_queued_qos0_messages',
  },
  queue_full: { message: 'dropped a message: the queue is full', option: 'max_queued_messages' },
  expired: { message: 'dropped a message: it expired in the queue' },
  too_large: { message: "dropped a message: it is over the client's own Maximum Packet Size" },
  no_share_member: { message: 'dropped a shared message: no other member takes it' },
  session_ended: { message: 'dropped messages: their session ended' },
  memory_full: { message: 'dropped a message: memory is short', option: 'max_memory_bytes' },
  retained_full: {
    message: 'dropped a message: no more topics may be retained',
    option: 'max_retained_messages',
  },
  bridge_loop: { message: 'dropped a message: bridges have carried it in a loop', option: 'relay' },
  plugin_failed: { message: 'dropped a message: a plugin failed on it' },
  bridge_refused: { message: 'dropped a message: the remote broker refused it' },
  bridge_unroutable: { message: 'dropped a message: it fits none of the topics of its bridge' },
};

export function describeClient({ clientId, username, vhost, mountPoint }: Principal): object {
  return { client: clientId, username, vhost, mountPoint: mountPoint || undefined };
}

/** The messages lost on their way to or from one client. */
export interface Tally {
  dropped: number;
  byCause?: Partial<Record<DropCause, number>>;
}

/** Counts and reports what the broker drops or refuses. */
export class Losses {
  readonly tallies = new WeakMap<Principal, Tally>();
  private readonly stats: Stats;
  private readonly log: Log;
  private readonly warnings: ThrottledLog;

  constructor(stats: Stats, log: Log) {
    this.stats = stats;
    this.log = log;
    this.warnings = new ThrottledLog(log);
  }

  /** `option` replaces the cause's usual one when another limit was met first. */
  dropped(cause: keyof typeof WARNINGS, principal: Principal, option?: string): void {
    this.count(cause, principal);
    this.warn(WARNINGS[cause].message, principal, option ?? WARNINGS[cause].option);
  }

  denied(action: 'publish' | 'receive', principal: Principal, message: { readonly topic: string }): void {
    this.count('not_authorized', principal);
    if (!this.log.isLevelEnabled('debug')) return;
    this.log.debug({ ...describeClient(principal), topic: message.topic }, `not authorized to ${action}`);
  }

  tallyOf(principal: Principal): Tally {
    let tally = this.tallies.get(principal);
    if (tally === undefined) {
      tally = { dropped: 0 };
      this.tallies.set(principal, tally);
    }
    return tally;
  }

  tooLarge(fields: object): void {
    this.warnings.warn(fields, 'refused a packet: it is too large');
  }

  /** `message` must be a constant. */
  refusedForMemory(message: string, principal: Principal | undefined): void {
    this.stats.memoryRefusals++;
    this.warn(message, principal, 'max_memory_bytes');
  }

  /** `message` must be a constant. */
  warn(message: string, principal: Principal | undefined, option?: string): void {
    if (this.warnings.suppresses(message)) return;
    this.warnings.warn({ ...(principal && describeClient(principal)), option }, message);
  }

  private count(cause: DropCause, principal: Principal): void {
    const tally = this.tallyOf(principal);
    this.stats.dropped[cause]++;
    tally.dropped++;
    tally.byCause ??= {};
    tally.byCause[cause] = (tally.byCause[cause] ?? 0) + 1;
  }
}
