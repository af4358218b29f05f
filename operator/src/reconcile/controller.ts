import { type Named, nameOf } from '../kube/objects.js';
import { View } from '../kube/view.js';
import type { WorkQueue } from '../kube/work-queue.js';
import type { Context, Pace } from './context.js';

/** `gone`: there is nothing of that name. A number: look again after so many milliseconds. */
export type Outcome = 'gone' | number | undefined;

/** Runs a reconciler for a name, and again whenever something that it read has changed. */
export class Controller {
  readonly queue: WorkQueue;
  private readonly views = new Map<string, View>();

  constructor(
    context: Context,
    name: string,
    pace: Pace,
    reconcile: (named: Named, view: View) => Promise<Outcome>,
  ) {
    this.queue = context.queue(name, pace, async (key) => {
      const view = new View(context.cache);
      this.views.set(key, view);
      const outcome = await reconcile(nameOf(key), view);
      if (outcome !== 'gone') return outcome;
      this.views.delete(key);
      return undefined;
    });
    context.cache.onChange((change) => {
      for (const [key, view] of this.views) if (view.isOutdatedBy(change)) this.queue.add(key);
    });
  }

  /** Takes up a name, unless it is being followed already. */
  follow(key: string): void {
    if (!this.views.has(key)) this.queue.add(key);
  }
}
