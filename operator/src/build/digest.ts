import { sha256 } from '../../../broker/src/reload/fingerprint.js';

/** Short enough for a name or an annotation. */
export function digestOf(value: unknown): string {
  return sha256(JSON.stringify(value)).slice(0, 12);
}
