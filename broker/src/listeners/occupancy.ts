import type { ListenersConfig } from '../config/sections/listeners.js';
import { addressGroup } from './address.js';
import type { Client } from './client.js';

/** Counts open connections over all listeners, in total and for each address. */
export class Occupancy {
  private readonly limits: ListenersConfig['server'];
  private readonly byAddress = new Map<string, number>();
  private total = 0;

  constructor(limits: ListenersConfig['server']) {
    this.limits = limits;
  }

  get isFull(): boolean {
    return this.total >= this.limits.max_connections;
  }

  enter(): void {
    this.total++;
  }

  /** Counts the client against its true address. False when that address has no room left. */
  claimAddress(client: Client): boolean {
    const limit = this.limits.max_connections_per_ip;
    if (limit === undefined || client.address === undefined) return true;
    const group = addressGroup(client.address);
    const held = this.byAddress.get(group) ?? 0;
    if (held >= limit) return false;
    this.byAddress.set(group, held + 1);
    client.countedAs = group;
    return true;
  }

  leave({ countedAs }: Client): void {
    this.total--;
    if (countedAs === undefined) return;
    const held = this.byAddress.get(countedAs) ?? 0;
    if (held > 1) this.byAddress.set(countedAs, held - 1);
    else this.byAddress.delete(countedAs);
  }
}
