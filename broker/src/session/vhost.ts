import { SubscriptionTree } from '../routing/subscription-tree.js';
import { RetainedMessages } from './retained.js';
import type { Runtime } from './runtime.js';
import type { Subscription } from './subscription.js';

/** A separate world of topics. */
export interface Vhost {
  readonly name: string;
  /** Keeps its topics apart in the route cache. */
  readonly scope: number;
  readonly subscriptions: SubscriptionTree<Subscription>;
  readonly retained: RetainedMessages;
}

export class Vhosts {
  private readonly runtime: Runtime;
  private readonly byName = new Map<string, Vhost>();

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  get(name: string): Vhost {
    const vhost = this.byName.get(name) ?? {
      name,
      scope: this.byName.size,
      subscriptions: new SubscriptionTree<Subscription>(),
      retained: new RetainedMessages(name, this.runtime),
    };
    this.byName.set(name, vhost);
    return vhost;
  }

  all(): Iterable<Vhost> {
    return this.byName.values();
  }
}
