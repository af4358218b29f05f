import type { ParsedFilter } from '../mqtt/topic.js';
import type { FilterNode } from '../routing/subscription-tree.js';
import type { Mailbox, Offer } from './delivery/mailbox.js';
import type { Replayed } from './delivery/replays.js';
import type { SubscriptionRecord } from './journal.js';
import type { Session } from './session.js';

/** One session's claim on a topic: a subscription, or several that overlap. */
export interface Receiver extends Offer {
  readonly session: Session;
  readonly mailbox: Mailbox;
  /** What applies instead to the session's own messages, which No Local may exclude. */
  readonly forOwn: Receiver | undefined;
}

export type SubscriptionTerms = Pick<
  SubscriptionRecord,
  'qos' | 'noLocal' | 'retainAsPublished' | 'identifier'
>;

export class Subscription implements Receiver, Replayed, SubscriptionRecord {
  readonly session: Session;
  readonly mailbox: Mailbox;
  readonly text: string;
  /** With the mount point, without `$share/<name>/`. */
  readonly filter: string;
  readonly shareName: string | undefined;
  readonly share: string | undefined;
  readonly prefixLength: number;
  readonly node: FilterNode<Subscription>;
  qos = 0;
  noLocal = false;
  retainAsPublished = false;
  identifiers: readonly number[] | undefined;
  replaying = false;
  storeId = 0;

  /** Enters the vhost's tree. */
  constructor(session: Session, text: string, { share, filter }: ParsedFilter) {
    const { mountPoint } = session.principal;
    this.session = session;
    this.mailbox = session.mailbox;
    this.text = text;
    this.filter = mountPoint + filter;
    this.shareName = share;
    this.share = share === undefined ? undefined : `$share/${share}/${this.filter}`;
    this.prefixLength = mountPoint.length;
    this.node = session.vhost.subscriptions.add(this.filter, share, this);
  }

  get identifier(): number | undefined {
    return this.identifiers?.[0];
  }

  get forOwn(): Receiver | undefined {
    return this.noLocal ? undefined : this;
  }

  get sources(): readonly Replayed[] {
    return [this];
  }

  setTerms({ qos, noLocal, retainAsPublished, identifier }: SubscriptionTerms): void {
    this.qos = qos;
    this.noLocal = noLocal;
    this.retainAsPublished = retainAsPublished;
    this.identifiers = identifier === undefined ? undefined : [identifier];
    this.session.vhost.subscriptions.touch(this.node);
  }

  /** Whether a topic that matches the filter would also match without the mount point on both. */
  covers(message: { readonly topic: string }): boolean {
    const { prefixLength } = this;
    if (prefixLength === 0) return true;
    const first = message.topic[prefixLength];
    return first !== undefined && (first !== '$' || this.filter[prefixLength] === '$');
  }

  replayEnded(): void {
    this.replaying = false;
    this.session.change()?.saveSubscription(this.session, this);
  }
}

/** Overlapping subscriptions give one copy, at the highest QoS, with all their identifiers [MQTT-3.3.4-4]. */
export class Overlap implements Receiver {
  readonly session: Session;
  readonly mailbox: Mailbox;
  readonly sources: readonly Subscription[];
  readonly qos: number;
  readonly retainAsPublished: boolean;
  readonly identifiers: readonly number[] | undefined;
  readonly share = undefined;
  readonly forOwn: Receiver | undefined;

  constructor(session: Session, sources: readonly Subscription[]) {
    const identifiers = sources.flatMap((source) => source.identifiers ?? []);
    const local = sources.filter((source) => !source.noLocal);
    this.session = session;
    this.mailbox = session.mailbox;
    this.sources = sources;
    this.qos = sources.reduce((highest, source) => Math.max(highest, source.qos), 0);
    this.retainAsPublished = sources.some((source) => source.retainAsPublished);
    this.identifiers = identifiers.length > 0 ? identifiers : undefined;
    if (local.length === sources.length) this.forOwn = this;
    else if (local.length > 0) this.forOwn = new Overlap(session, local);
  }
}
