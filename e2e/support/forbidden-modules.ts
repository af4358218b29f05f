import type { BrokerOptions } from './broker.js';

/** Makes a broker fail when it imports a module with such a path, by itself or in a bundle. */
export function forbiddingModules(path: RegExp): BrokerOptions {
  // The bundler puts each module's path in a comment above its code.
  const hook = `export async function load(url, context, next) {
    const loaded = await next(url, context);
    const paths = [url, ...(String(loaded.source).match(/^\\/\\/ \\S+$/gm) ?? [])];
    const found = paths.find((path) => ${path}.test(path));
    if (found) throw new Error('forbidden module ' + found);
    return loaded;
  }`;
  const register = "import { register } from 'node:module'; register('./hook.mjs', import.meta.url);";
  return { files: { 'hook.mjs': hook, 'register.mjs': register }, nodeArgs: ['--import', './register.mjs'] };
}
