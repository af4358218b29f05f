import type { Cache, Change } from './cache.js';
import { type Kind, keyOf, type Named, type Stored } from './objects.js';

type Stamp = (object: Stored) => string;

const anyChange: Stamp = ({ metadata }) => metadata.resourceVersion;

/** Leaves out the status, which the operator writes itself. */
const userChange: Stamp = ({ metadata: { uid, generation, labels, annotations, deletionTimestamp } }) =>
  JSON.stringify([uid, generation, labels, annotations, deletionTimestamp]);

interface Search {
  readonly kind: Kind<unknown>;
  readonly namespace: string | undefined;
  readonly matches: (object: never) => boolean;
}

/**
 * Reads the cache for one pass of a reconciler, and remembers what it read and what it looked for. The
 * pass is repeated when any of that changes, so no table says which kind of object concerns which.
 */
export class View {
  private readonly cache: Pick<Cache, 'get' | 'list'>;
  private readonly seen = new Map<string, { stamp: Stamp; value: string | undefined }>();
  private readonly searches: Search[] = [];

  constructor(cache: Pick<Cache, 'get' | 'list'>) {
    this.cache = cache;
  }

  /** For the operator's own kinds a change of status counts only with `withStatus`. */
  get<T extends Stored>(kind: Kind<T>, named: Named, withStatus = false): T | undefined {
    const object = this.cache.get(kind, named);
    this.note(kind, named, object, withStatus);
    return object;
  }

  list<T extends Stored>(
    kind: Kind<T>,
    namespace: string | undefined,
    matches: (object: T) => boolean = () => true,
  ): T[] {
    this.searches.push({ kind, namespace, matches });
    const objects = this.cache.list(kind, namespace).filter(matches);
    for (const object of objects) this.note(kind, object.metadata, object, false);
    return objects;
  }

  isOutdatedBy({ kind, object, isDeleted }: Change): boolean {
    const seen = this.seen.get(`${kind.kind}/${keyOf(object.metadata)}`);
    if (seen) return seen.value !== (isDeleted ? undefined : seen.stamp(object));
    return this.searches.some(
      (search) =>
        search.kind === kind &&
        (search.namespace ?? object.metadata.namespace) === object.metadata.namespace &&
        search.matches(object as never),
    );
  }

  private note(kind: Kind<unknown>, named: Named, object: Stored | undefined, withStatus: boolean): void {
    const key = `${kind.kind}/${keyOf(named)}`;
    // The first reading stands, since the pass may have acted on it.
    if (this.seen.has(key) && !withStatus) return;
    const stamp = 'spec' in kind && !withStatus ? userChange : anyChange;
    this.seen.set(key, { stamp, value: object && stamp(object) });
  }
}
