import { z } from 'zod';
import type { Subscription } from '../../session/subscription.js';
import type { CommandContext } from '../context.js';
import { forEachInSlices } from '../slices.js';
import { sortedPage } from '../sorted-page.js';
import { termsOf, termsSchema } from './client-views.js';
import { clientSessions } from './clients.js';
import { query } from './define.js';
import { PAGE, TOTAL, vhostField } from './fields.js';
import { vhostNamed } from './state.js';

function* subscriptionsIn(context: CommandContext, vhostName: string): Generator<Subscription | undefined> {
  const vhost = vhostNamed(context.serving(), vhostName);
  for (const session of clientSessions(context)) {
    // A session that has none is still a step, after which clients may be due their turn.
    if (session.vhost !== vhost || session.subscriptions.size === 0) yield undefined;
    else yield* session.subscriptions.values();
  }
}

/** With the mount point, and with `$share/<name>/` if it is shared. */
function filterOf({ share, filter }: Subscription): string {
  return share ?? filter;
}

export const SUBSCRIPTION_COMMANDS = {
  listSubscriptions: query({
    summary: 'Lists the filters that clients are subscribed to.',
    args: z.strictObject({ ...PAGE, vhost: vhostField, filterPrefix: z.string().default('') }),
    result: z.object({
      ...TOTAL,
      subscriptions: z.array(z.object({ filter: z.string(), subscribers: z.int() })),
    }),
    async run(context, args) {
      const counts = new Map<string, { key: string; subscribers: number }>();
      await forEachInSlices(subscriptionsIn(context, args.vhost), (subscription) => {
        const key = subscription && filterOf(subscription);
        if (!key?.startsWith(args.filterPrefix)) return;
        const known = counts.get(key);
        if (known === undefined) counts.set(key, { key, subscribers: 1 });
        else known.subscribers++;
      });
      const { totalCount, entries } = await sortedPage(counts.values(), (entry) => entry, args);
      return {
        totalCount,
        subscriptions: entries.map(({ key, subscribers }) => ({ filter: key, subscribers })),
      };
    },
  }),
  getSubscribers: query({
    summary: 'Lists the clients that are subscribed to exactly this filter.',
    args: z.strictObject({ ...PAGE, vhost: vhostField, filter: z.string().min(1) }),
    result: z.object({
      ...TOTAL,
      subscribers: z.array(termsSchema.extend({ clientid: z.string(), mountpoint: z.string() })),
    }),
    async run(context, args) {
      const { totalCount, entries } = await sortedPage(
        subscriptionsIn(context, args.vhost),
        (subscription) =>
          subscription && filterOf(subscription) === args.filter
            ? { key: subscription.session.key, subscription }
            : undefined,
        args,
      );
      const subscribers = entries.map(({ subscription }) => {
        const { clientId, mountPoint } = subscription.session.principal;
        return { clientid: clientId, mountpoint: mountPoint, ...termsOf(subscription) };
      });
      return { totalCount, subscribers };
    },
  }),
};
