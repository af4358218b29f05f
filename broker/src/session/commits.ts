import type { Changes, Journal } from './journal.js';

const MAX_UNCOMMITTED_REMOVALS = 32_768;

export interface CommitWaiter {
  /** Called once after `wait`, at the next commit. */
  committed(): void;
}

/** Tells what an answer must wait for before it is safe to send, and wakes those who wait. */
export class Commits {
  /** The ticket that the effects of the packet now being handled need, or 0. */
  required = 0;
  private journal: Journal | undefined;
  private safeTicket = 0;
  private waiters = new Set<CommitWaiter>();
  private readonly uncommittedRemovals = new Map<string, number>();
  /** The newest commit that a delivery waits for, or just waited for; else 0. */
  lastDeliveryTicket = 0;
  private deliveriesFreedAtMs = 0;

  attach(journal: Journal): void {
    this.journal = journal;
    this.safeTicket = journal.committed;
    journal.onCommit(() => this.wake(journal));
  }

  /** From now on the store keeps what it has. */
  detach(): void {
    this.journal = undefined;
  }

  get hasStore(): boolean {
    return this.journal !== undefined;
  }

  get isBacklogged(): boolean {
    return this.journal?.isBacklogged === true || this.uncommittedRemovals.size >= MAX_UNCOMMITTED_REMOVALS;
  }

  /** While the store is backlogged, this commit is sure to come. */
  get nextTicket(): number {
    return this.safeTicket + 1;
  }

  /** Whether another broker may have taken this one's place by then, as after a freeze. */
  isDeposedAt(nowMs: number): boolean {
    return this.journal !== undefined && nowMs >= this.journal.leaseEndsAtMs;
  }

  /** Where to record a change, which the current answer then waits for. Undefined without a store. */
  change(): Changes | undefined {
    if (this.journal !== undefined) this.required = this.journal.gathering;
    return this.journal;
  }

  isPending(ticket: number): boolean {
    return ticket > this.safeTicket;
  }

  wait(waiter: CommitWaiter): void {
    this.waiters.add(waiter);
  }

  forget(waiter: CommitWaiter): void {
    this.waiters.delete(waiter);
  }

  /** Notes that the last change removed something, so that a repeat, which finds nothing, still waits. */
  noteRemoval(key: string): void {
    if (this.journal !== undefined) this.uncommittedRemovals.set(key, this.journal.gathering);
  }

  requireRemoval(key: string): void {
    this.required = Math.max(this.required, this.uncommittedRemovals.get(key) ?? 0);
  }

  /** Notes that a subscriber's deliveries stand still until this ticket is safe. */
  noteDeliveryWait(ticket: number): void {
    this.lastDeliveryTicket = Math.max(this.lastDeliveryTicket, ticket);
  }

  /** Whether any subscriber is, or just was, held up by the store. */
  get holdsUpDeliveries(): boolean {
    if (this.lastDeliveryTicket === 0) return false;
    if (this.isPending(this.lastDeliveryTicket) || this.isFresh(this.deliveriesFreedAtMs)) return true;
    this.lastDeliveryTicket = 0;
    return false;
  }

  /** Whether a subscriber that a commit freed at this time has had less time to catch up than the store took. */
  isFresh(freedAtMs: number): boolean {
    return performance.now() - freedAtMs < 2 * (this.journal?.lastCommitMs ?? 0) + 5;
  }

  private wake(journal: Journal): void {
    if (this.isPending(this.lastDeliveryTicket)) this.deliveriesFreedAtMs = performance.now();
    this.safeTicket = journal.committed;
    for (const [key, ticket] of this.uncommittedRemovals) {
      if (!this.isPending(ticket)) this.uncommittedRemovals.delete(key);
    }
    const woken = this.waiters;
    this.waiters = new Set();
    for (const waiter of woken) waiter.committed();
  }
}
