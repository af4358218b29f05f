import type { V1VolumeProjection } from '@kubernetes/client-node';
import type { SecretKey } from '../resources/schema.js';
import { DIRECTORIES } from './names.js';

const PREFIX = `${DIRECTORIES.secrets}/`;

/** Gathers the keys of users' Secrets that a configuration names. Pods mount those, and no others. */
export class SecretFiles {
  private readonly keysByName = new Map<string, Set<string>>();

  /** Where a pod will have the key. */
  path(ref: SecretKey | undefined): string | undefined {
    if (ref === undefined) return undefined;
    this.keysByName.set(ref.name, (this.keysByName.get(ref.name) ?? new Set<string>()).add(ref.key));
    return `${PREFIX}${ref.name}/${ref.key}`;
  }

  keyPair(name: string | undefined): { cert_path?: string; key_path?: string } {
    if (name === undefined) return {};
    return { cert_path: this.path({ name, key: 'tls.crt' }), key_path: this.path({ name, key: 'tls.key' }) };
  }

  refs(): SecretKey[] {
    return [...this.keysByName].flatMap(([name, keys]) => [...keys].map((key) => ({ name, key })));
  }

  projections(): V1VolumeProjection[] {
    return [...this.keysByName].map(([name, keys]) => ({
      secret: { name, items: [...keys].map((key) => ({ key, path: `${name}/${key}` })) },
    }));
  }
}

/** The key of a Secret that a pod has at this path, if it is one. */
export function secretKeyAt(path: string): SecretKey | undefined {
  const [name, key] = path.startsWith(PREFIX) ? path.slice(PREFIX.length).split('/') : [];
  return name && key ? { name, key } : undefined;
}
