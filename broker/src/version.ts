import { createRequire } from 'node:module';

export const VERSION: string = (
  createRequire(import.meta.url)('mercurio/package.json') as { version: string }
).version;
