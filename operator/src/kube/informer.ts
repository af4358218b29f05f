import {
  type KubeConfig,
  type KubernetesListObject,
  type KubernetesObject,
  ListWatch,
  Watch,
} from '@kubernetes/client-node';
import type { Log } from '../../../broker/src/session/log.js';
import type { Api } from './api.js';
import { type Kind, type Named, pathOf, type Stored } from './objects.js';

export interface Watched {
  readonly kind: Kind<unknown>;
  readonly labelSelector?: string;
  /** Only names and versions are sent and kept. */
  readonly isMetadataOnly?: boolean;
}

const PAGE_SIZE = '500';
const WATCH_SECONDS = 600;
const RETRY_MS = 2000;
const METADATA = 'application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata';

/** Drops what the operator never reads. For a Secret, kubectl's annotation repeats the values. */
export function slim<T extends Stored>(object: T): T {
  delete object.metadata.managedFields;
  delete object.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
  return object;
}

/** The library's watch has no option for a header, but takes its headers from the configuration. */
function accepting(config: KubeConfig, accept: string): KubeConfig {
  const applyToFetchOptions: KubeConfig['applyToFetchOptions'] = () =>
    config.applyToFetchOptions({ headers: { accept } });
  return Object.assign(Object.create(config), { applyToFetchOptions });
}

class SlimWatch extends Watch {
  override watch(...[path, query, callback, done]: Parameters<Watch['watch']>): Promise<AbortController> {
    const bounded = { ...query, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
    return super.watch(path, bounded, (phase, object) => callback(phase, slim(object)), done);
  }
}

/** The objects of one kind in one namespace, or with none in the cluster. It retries for ever. */
export class Informer {
  /** Settles after the first complete list. */
  readonly synced: Promise<void>;
  private readonly cache: ListWatch<KubernetesObject>;

  constructor(
    api: Api,
    { kind, labelSelector, isMetadataOnly }: Watched,
    namespace: string | undefined,
    log: Log,
    changed: (object: Stored, isDeleted: boolean) => void,
  ) {
    const path = pathOf(kind, namespace);
    const list = async (): Promise<KubernetesListObject<KubernetesObject>> => {
      const items: Stored[] = [];
      const query = new URLSearchParams({ limit: PAGE_SIZE, ...(labelSelector && { labelSelector }) });
      for (;;) {
        const accept = isMetadataOnly ? `${METADATA}List` : undefined;
        const page = await api.call<{ metadata: { continue?: string }; items: Stored[] }>(
          'GET',
          `${path}?${query}`,
          { accept },
        );
        items.push(...page.items.map(slim));
        if (!page.metadata.continue) return { ...page, items } as never;
        query.set('continue', page.metadata.continue);
      }
    };
    const watch = new SlimWatch(isMetadataOnly ? accepting(api.config, METADATA) : api.config);
    this.cache = new ListWatch(path, watch, list, false, labelSelector);
    for (const verb of ['add', 'update', 'delete'] as const) {
      this.cache.on(verb, (object) => changed(object as never, verb === 'delete'));
    }
    this.synced = new Promise((resolve) => {
      const start = async (): Promise<void> => {
        await this.cache.start();
        if (this.version > 0) resolve();
      };
      this.cache.on('error', (error: Error) => {
        log.warn({ path, error: error.message }, 'cannot watch; trying again');
        setTimeout(start, RETRY_MS);
      });
      void start();
    });
  }

  /** The resource version that it has caught up to. */
  get version(): number {
    return Number(this.cache.latestResourceVersion());
  }

  get({ name, namespace }: Named): Stored | undefined {
    return this.cache.get(name, namespace) as Stored | undefined;
  }

  list(namespace: string | undefined): readonly Stored[] {
    return this.cache.list(namespace) as never;
  }
}
