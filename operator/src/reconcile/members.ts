import type { Verdict } from '../build/access-plan.js';
import { Problem } from '../build/problem.js';
import { type Cause, finding } from '../decide/conditions.js';
import type { Ledger } from '../decide/ledger.js';
import type { Kind } from '../kube/objects.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Group, User } from '../resources/kinds.js';
import type { Context } from './context.js';
import { isReported, type Report, report } from './status.js';

/** A user or a group of a broker. */
export interface Member extends Verdict {
  readonly kind: Kind<User | Group>;
  /** The name of a user's Secret. */
  readonly secret?: string;
}

/** Most new members are loaded by then, and so cost one write instead of two. */
const FIRST_REPORT_DELAY_MS = 5000;

const LOADED: Cause = { reason: 'Loaded', message: 'the broker has loaded it' };
const LOADING: Cause = { reason: 'Loading', message: 'waiting for the broker to load it' };
const NO_ROOM = new Problem('TooLarge', "the broker's definitions have no room for it");

function reportOf(
  { item, isPending, problem, secret }: Member,
  now: User | Group,
  ledger: Ledger | undefined,
): Report {
  const revision = item && ledger?.revisionOf(item.key);
  const wasLoaded = revision !== undefined && revision === now.status?.loadedRevision;
  const isLoaded = wasLoaded || (item !== undefined && ledger?.isLoaded(item.key) === true);
  const fault = problem ?? (item && revision === undefined ? NO_ROOM : undefined);
  const cause = fault ?? (isLoaded && !isPending ? LOADED : LOADING);
  return {
    findings: [finding('Ready', cause === LOADED, cause)],
    fields: { secret, loadedRevision: isLoaded ? revision : undefined },
  };
}

/** Writes the status of users and groups from a queue of its own, so that thousands delay nothing else. */
export class MemberStatuses {
  private readonly context: Context;
  private readonly queue: WorkQueue;
  /** By uid. */
  private readonly due = new Map<string, { member: Member; ledger: Ledger | undefined }>();

  constructor(context: Context) {
    this.context = context;
    this.queue = context.queue('member-status', { concurrency: 4 }, (uid) => this.write(uid));
  }

  update(members: readonly Member[], ledger: Ledger | undefined): void {
    for (const member of members) {
      const { uid } = member.resource.metadata;
      const now = this.current(member);
      const found = now && reportOf(member, now, ledger);
      if (!now || !found || isReported(now, found)) {
        this.due.delete(uid);
        continue;
      }
      this.due.set(uid, { member, ledger });
      const canWait = now.status === undefined && found.findings[0]?.reason === LOADING.reason;
      if (canWait) this.queue.addAfter(uid, FIRST_REPORT_DELAY_MS);
      else this.queue.add(uid);
    }
  }

  /** The resource with its latest status, unless its spec has changed since the verdict. */
  private current({ kind, resource: { metadata } }: Member): User | Group | undefined {
    const now = this.context.cache.get(kind, metadata);
    return now?.metadata.uid === metadata.uid && now.metadata.generation === metadata.generation
      ? now
      : undefined;
  }

  private async write(uid: string): Promise<undefined> {
    const due = this.due.get(uid);
    const now = due && this.current(due.member);
    if (due && now) {
      const found = reportOf(due.member, now, due.ledger);
      await report(this.context.writer, due.member.kind, now, found, ({ reason }) =>
        reason === LOADED.reason || reason === LOADING.reason ? undefined : 'Warning',
      );
    }
    if (this.due.get(uid) === due) this.due.delete(uid);
  }
}
