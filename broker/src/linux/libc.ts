import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type * as Koffi from 'koffi';

export interface Libc {
  /** Binds a function by its C prototype, such as `int close(int fd)`. */
  func<Signature extends (...args: never[]) => unknown>(prototype: string): Signature;
  /** The name of the error that the last call set, such as `EAGAIN`. */
  lastError(): string;
}

let loaded: Libc | undefined;

/** Loads the C library on first use, for calls that Node lacks. `feature` names what needs it, in errors. */
export function libc(feature: string): Libc {
  if (process.platform !== 'linux') throw new Error(`${feature} works only on Linux`);
  try {
    loaded ??= load();
  } catch (cause) {
    throw new Error(`${feature} needs the GNU C library: ${(cause as Error).message}`, { cause });
  }
  return loaded;
}

function load(): Libc {
  const koffi = createRequire(import.meta.url)('koffi') as typeof Koffi;
  const library = koffi.load('libc.so.6');
  return {
    func: <Signature>(prototype: string): Signature => library.func(prototype) as Signature,
    lastError: (): string => getSystemErrorName(-koffi.errno()),
  };
}
