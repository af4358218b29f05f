import type { V1Secret } from '@kubernetes/client-node';
import { LRUCache } from 'lru-cache';
import { type Api, ignoring } from './api.js';
import { slim } from './informer.js';
import { type Named, pathOf, SECRETS, type Stored } from './objects.js';

export type Secret = Stored<V1Secret>;

const MAX_CACHED_BYTES = 64 * 1024 * 1024;
const OVERHEAD_BYTES = 1024;

export function bytesIn(secret: Secret | undefined, key: string): Buffer | undefined {
  return secret?.data && Object.hasOwn(secret.data, key)
    ? Buffer.from(secret.data[key] as string, 'base64')
    : undefined;
}

/** The operator watches only the metadata of Secrets, and fetches the contents of those that it uses. */
export class Secrets {
  private readonly api: Api;
  private readonly byUid = new LRUCache<string, Secret>({
    maxSize: MAX_CACHED_BYTES,
    sizeCalculation: ({ data = {} }) =>
      Object.values(data).reduce((sum, { length }) => sum + length, OVERHEAD_BYTES),
  });

  constructor(api: Api) {
    this.api = api;
  }

  /** At least as new as `known`, which comes from the cache. */
  async read(known: Stored | undefined): Promise<Secret | undefined> {
    if (known === undefined) return undefined;
    const kept = this.byUid.get(known.metadata.uid);
    if (Number(kept?.metadata.resourceVersion) >= Number(known.metadata.resourceVersion)) return kept;
    const secret = await this.fetch(known.metadata);
    if (secret) this.keep(secret);
    return secret;
  }

  /** Keeps no copy. */
  fetch({ namespace, name }: Named): Promise<Secret | undefined> {
    return this.api.call<Secret>('GET', pathOf(SECRETS, namespace, name)).then(slim, ignoring(404));
  }

  keep(secret: Secret): void {
    this.byUid.set(secret.metadata.uid, secret);
  }

  forget({ metadata }: Stored): void {
    this.byUid.delete(metadata.uid);
  }
}
