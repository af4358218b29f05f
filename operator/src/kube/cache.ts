import type { Log } from '../../../broker/src/session/log.js';
import type { Api } from './api.js';
import { Informer, type Watched } from './informer.js';
import { type Kind, keyOf, type Named, type Stored } from './objects.js';

export interface Change {
  readonly kind: Kind<unknown>;
  readonly object: Stored;
  readonly isDeleted: boolean;
}

const EVERY_NAMESPACE = '';

interface Shelf {
  readonly informers: Map<string, Informer>;
  /** What the operator wrote, until an informer has caught up with it. */
  readonly written: Map<string, Stored>;
}

/** Everything that the operator watches. It reads its own writes. */
export class Cache {
  private readonly shelves = new Map<Kind<unknown>, Shelf>();
  private readonly listeners: ((change: Change) => void)[] = [];

  /** With no namespaces it watches the cluster. Settles when every kind has been listed. */
  async start(api: Api, watched: readonly Watched[], namespaces: readonly string[], log: Log): Promise<void> {
    const syncs: Promise<void>[] = [];
    for (const each of watched) {
      const shelf: Shelf = { informers: new Map(), written: new Map() };
      this.shelves.set(each.kind, shelf);
      for (const namespace of namespaces.length > 0 ? namespaces : [EVERY_NAMESPACE]) {
        const informer = new Informer(api, each, namespace, log, (object, isDeleted) => {
          const key = keyOf(object.metadata);
          if (versionOf(object) >= versionOf(shelf.written.get(key))) shelf.written.delete(key);
          for (const listener of this.listeners) listener({ kind: each.kind, object, isDeleted });
        });
        shelf.informers.set(namespace, informer);
        syncs.push(informer.synced);
      }
    }
    await Promise.all(syncs);
  }

  onChange(listener: (change: Change) => void): void {
    this.listeners.push(listener);
  }

  kindOf({ kind }: { kind: string }): Kind {
    return [...this.shelves.keys()].find((each) => each.kind === kind) as Kind;
  }

  get<T>(kind: Kind<T>, named: Named): T | undefined {
    const informer = this.informerOf(kind, named.namespace);
    const written = this.shelves.get(kind)?.written.get(keyOf(named));
    return (informer && versionOf(written) > informer.version ? written : informer?.get(named)) as
      | T
      | undefined;
  }

  /** In one namespace, or in all that are watched. */
  list<T>(kind: Kind<T>, namespace?: string): T[] {
    const { informers, written } = this.shelves.get(kind) as Shelf;
    const listed =
      namespace === undefined
        ? [...informers.values()].flatMap((informer) => informer.list(undefined))
        : (this.informerOf(kind, namespace)?.list(namespace) ?? []);
    return (
      written.size === 0 ? listed : listed.map((object) => this.get(kind, object.metadata) ?? object)
    ) as T[];
  }

  wrote(kind: Kind<unknown>, object: Stored): void {
    const informer = this.informerOf(kind, object.metadata.namespace);
    if (
      informer &&
      versionOf(object) > informer.version &&
      versionOf(object) > versionOf(informer.get(object.metadata))
    ) {
      this.shelves.get(kind)?.written.set(keyOf(object.metadata), object);
    }
  }

  private informerOf(kind: Kind<unknown>, namespace: string): Informer | undefined {
    const informers = this.shelves.get(kind)?.informers;
    return informers?.get(EVERY_NAMESPACE) ?? informers?.get(namespace);
  }
}

function versionOf(object: Stored | undefined): number {
  return Number(object?.metadata.resourceVersion ?? 0);
}
