import { parseFilter } from '../mqtt/topic.js';
import type { ShareGroup } from '../routing/share-group.js';
import type { Delivery } from './delivery/delivery.js';
import { Publication } from './message.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Subscription } from './subscription.js';

type Group = ShareGroup<Subscription>;

const handed = new Publication();

/** Chooses the member of a shared subscription that gets each message. */
export class Shares {
  private readonly runtime: Runtime;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  /** `publisherId` is undefined for what the broker publishes itself. */
  deliver(group: Group, publication: Publication, publisherId: string | undefined): void {
    if (this.offer(group, publication, publisherId, true)) return;
    const { rules, losses } = this.runtime;
    const members = group.members.filter((member) => member.covers(publication));
    const reader = members.find((member) => rules.mayReceive(member.session, publication) !== false);
    if (reader !== undefined) {
      const { backlog } = reader.mailbox;
      const qos = reader.mailbox.qosFor(publication.qos, reader);
      const limit = backlog.queue.limitMet(qos, publication.payloadLength);
      if (limit === undefined) losses.dropped('memory_full', reader.session.principal);
      else backlog.overflowed(qos, limit);
    } else if (members[0] !== undefined) {
      losses.denied('receive', members[0].session.principal, publication);
    }
  }

  /** Gives a member's message to another member, and tells whether one took it. */
  handOver(
    from: Session,
    delivery: Delivery,
    toOfflineToo: boolean,
    refusedBy = delivery.refusedBy,
  ): boolean {
    const { share, filter } = parseFilter(delivery.share ?? '') ?? {};
    const group = share && filter ? from.vhost.subscriptions.group(filter, share) : undefined;
    if (group === undefined) return false;
    const ticket = Math.max(delivery.ticket, delivery.qos === 2 ? this.removalTicket(from) : 0);
    handed.open(delivery.message).ticket = this.runtime.commits.isPending(ticket) ? ticket : 0;
    return this.offer(group, handed, delivery.message.publisher?.clientId, toOfflineToo, refusedBy);
  }

  /** The commit that takes a message from its member. A crash before it would give the message to both. */
  private removalTicket(from: Session): number {
    const { commits } = this.runtime;
    from.change();
    commits.requireRemoval(from.key);
    return commits.required;
  }

  private offer(
    group: Group,
    publication: Publication,
    publisherId: string | undefined,
    toOfflineToo: boolean,
    refusedBy?: readonly string[],
  ): boolean {
    const { rules, settings, memory } = this.runtime;
    let isAllowed = false;
    const isWilling = (member: Subscription): boolean => {
      if (!member.mailbox.hasRoomFor(publication, member) || !member.covers(publication)) return false;
      if (refusedBy?.includes(member.session.key)) return false;
      const answer = rules.mayReceive(member.session, publication);
      isAllowed = answer === true;
      return answer !== false;
    };
    const isReady = (member: Subscription): boolean => member.mailbox.isConnected && isWilling(member);
    const keepsUp = (member: Subscription): boolean =>
      !member.mailbox.lacksMemoryFor(publication, member) && isReady(member);
    const first = group.firstChoice(settings.shared_subscription_strategy, publisherId);
    const member =
      (memory.isScarce ? group.pick(first, keepsUp) : undefined) ??
      group.pick(first, isReady) ??
      (toOfflineToo ? group.pick(first, isWilling) : undefined);
    member?.mailbox.offer(publication, member, isAllowed, refusedBy);
    return member !== undefined;
  }
}
