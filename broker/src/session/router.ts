import { Message, type MessageFields, Publication } from './message.js';
import { type Route, Routes } from './routes.js';
import type { Runtime } from './runtime.js';
import type { Session } from './session.js';
import type { Shares } from './shares.js';
import type { Receiver } from './subscription.js';
import type { Vhost } from './vhost.js';

const own = new Publication();

function offerAll(
  receivers: readonly Receiver[],
  publication: Publication,
  publisher: Session | undefined,
  isAllowed: boolean,
): void {
  for (let index = 0; index < receivers.length; index++) {
    const each = receivers[index] as Receiver;
    const receiver = each.session === publisher ? each.forOwn : each;
    receiver?.mailbox.offer(publication, receiver, isAllowed);
  }
}

/** Hands each message to its receivers and to the retained messages. */
export class Router {
  readonly routes: Routes;
  private readonly runtime: Runtime;
  private readonly shares: Shares;

  constructor(runtime: Runtime, shares: Shares) {
    this.runtime = runtime;
    this.shares = shares;
    this.routes = new Routes(runtime.rules);
  }

  /** Passes on what a connected client published. */
  forward(route: Route, publication: Publication, publisher: Session): void {
    this.deliver(route, publication, publisher, publisher.principal.clientId);
    if (publication.retain) publisher.vhost.retained.apply(publication);
  }

  /** Publishes a will or the broker's own message. Nobody can be told of a refusal, so only retaining is limited. */
  publish(vhost: Vhost, message: Message, publisher?: Session): void {
    own.open(message).begin(message.publisher);
    this.deliver(this.routes.resolve(vhost, own), own, publisher, undefined);
    if (!own.retain) return;
    if (message.publisher !== undefined && vhost.retained.isOverQuota(own)) {
      this.runtime.losses.dropped('retained_full', message.publisher);
    } else if (
      message.publisher !== undefined &&
      this.runtime.memory.isFull &&
      vhost.retained.addsTopic(own)
    ) {
      this.runtime.losses.dropped('memory_full', message.publisher);
    } else {
      vhost.retained.apply(own);
    }
  }

  /** Sends a message to one session alone, if it is subscribed. */
  reply(session: Session, fields: MessageFields): void {
    own.open(Message.from(fields));
    const { receivers, unchecked } = this.routes.resolve(session.vhost, own);
    const isRequester = (receiver: Receiver): boolean => receiver.session === session;
    offerAll(receivers.filter(isRequester), own, undefined, true);
    offerAll(unchecked.filter(isRequester), own, undefined, false);
  }

  /** Whether the test holds for any receiver, or for every member of a group. */
  meets(route: Route, test: (receiver: Receiver) => boolean): boolean {
    const { receivers, unchecked, groups } = route;
    return receivers.some(test) || unchecked.some(test) || groups.some((group) => group.members.every(test));
  }

  private deliver(
    route: Route,
    publication: Publication,
    publisher: Session | undefined,
    publisherId: string | undefined,
  ): void {
    const { receivers, unchecked, denied, groups } = route;
    offerAll(receivers, publication, publisher, true);
    if (unchecked.length + denied.length + groups.length === 0) return;
    offerAll(unchecked, publication, publisher, false);
    for (const { session } of denied) this.runtime.losses.denied('receive', session.principal, publication);
    for (const group of groups) this.shares.deliver(group, publication, publisherId);
  }
}
