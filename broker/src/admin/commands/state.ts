import { UnknownVhost } from '../../access/groups/operations.js';
import type { CommitWaiter } from '../../session/commits.js';
import type { Vhost } from '../../session/vhost.js';
import type { ServingContext } from '../context.js';

/** A bridge may use a vhost that the catalog does not have. */
export function vhostNamed({ broker, access }: ServingContext, name: string): Vhost {
  const exists =
    access.catalog.hasVhost(name) || [...broker.vhosts.all()].some((vhost) => vhost.name === name);
  if (!exists) throw new UnknownVhost(name);
  return broker.vhosts.get(name);
}

/** Makes a change, and gives the commit that will hold it. */
export function ticketOf({ broker, stopped }: ServingContext, makeChange: () => void): number {
  const { commits } = broker.services.runtime;
  stopped.throwIfAborted();
  commits.required = 0;
  makeChange();
  return commits.required;
}

/** Makes a change, and resolves once the store has it. */
export function durably(serving: ServingContext, makeChange: () => void): Promise<void> {
  return committed(serving, ticketOf(serving, makeChange));
}

export function committed({ broker, stopped }: ServingContext, ticket: number): Promise<void> {
  const { commits } = broker.services.runtime;
  stopped.throwIfAborted();
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(stopped.reason);
    const waiter: CommitWaiter = {
      committed(): void {
        if (commits.isPending(ticket)) {
          commits.wait(waiter);
          return;
        }
        stopped.removeEventListener('abort', giveUp);
        resolve();
      },
    };
    stopped.addEventListener('abort', giveUp);
    waiter.committed();
  });
}
