import type { Allowance } from '../component/limits.js';
import type { Blueprint } from '../exchange.js';
import { type Guest, HOOK_NAMES, HOST_INTERFACE, WORLD } from '../world.js';
import type { Imports } from './wasi.js';

interface Bindings {
  instantiate(
    findModule: (name: string) => string,
    imports: Imports,
    instantiateCore: (name: string, imports: object) => WebAssembly.Instance,
  ): Record<string, Guest>;
}

/** Loads all that an instance needs. No code of the plugin runs until the result is called. */
export async function prepareGuest(
  blueprint: Blueprint,
  host: object,
  onStderr: (bytes: Uint8Array) => void,
): Promise<() => Guest> {
  const { bindings, modules, allowances, budget, wasiImports, guestExport } = blueprint.component;
  // The shim starts a thread of its own, which a plugin without WASI can do without.
  const wasi = wasiImports.length > 0 ? (await import('./wasi.js')).sandboxedWasi(blueprint, onStderr) : {};
  const unknown = wasiImports.filter((name) => wasi[name] === undefined);
  if (unknown.length > 0)
    throw new Error(`it imports ${unknown.join(', ')}, which the broker does not provide`);
  const source = `${bindings}\n//# sourceURL=plugin-bindings.js`;
  const loaded: Bindings = await import(
    `data:text/javascript;base64,${Buffer.from(source).toString('base64')}`
  );

  const left = { ...budget };
  const instantiateCore = (name: string, imports: object): WebAssembly.Instance => {
    const { pages, entries } = allowances.get(name) as Allowance;
    left.pages -= pages;
    left.entries -= entries;
    if (left.pages < 0 || left.entries < 0) {
      throw new Error('it instantiates a core module more than once, and so could grow past memory_mb');
    }
    return new WebAssembly.Instance(modules.get(name) as WebAssembly.Module, imports);
  };
  return (): Guest => {
    const imports = { ...wasi, [HOST_INTERFACE]: host };
    const guest = loaded.instantiate((name) => name, imports, instantiateCore)[guestExport] as Guest;
    const missing = Object.entries({ init: 'init', ...HOOK_NAMES }).find(([name]) => !(name in guest));
    if (missing) throw new Error(`it is not a component of the world ${WORLD}: it lacks ${missing[1]}`);
    return guest;
  };
}
