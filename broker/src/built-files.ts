import { createRequire } from 'node:module';
import { join } from 'node:path';

const MANIFEST = createRequire(import.meta.url).resolve('mercurio/package.json');

/** The path of a file below `dist/broker`. A module cannot start from its own, which bundling changes. */
export function builtFile(name: string): string {
  return join(MANIFEST, '../dist/broker', name);
}
