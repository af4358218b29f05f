import { fork } from 'node:child_process';
import { builtFile } from '../../built-files.js';
import { HOST_INTERFACE, WORLD } from '../world.js';
import { type Allowance, budgetFor, limitModules } from './limits.js';
import type { Transpiled, TranspilerReply } from './transpiler.js';

const TRANSPILER = builtFile('src/plugins/component/transpiler.js');
const TRANSPILE_TIMEOUT_MS = 120_000;
const MAX_FILE_MB = 128;
const MAX_HOST_RESOURCES = 4096;

const MAGIC = '0061736d';
const CORE_MODULE_HEADER = `${MAGIC}01000000`;
const GUEST_EXPORT = /^mercurio:plugin\/guest@(\d+\.\d+)\.\d+$/;
const HANDLE_LIMIT = /(?<=^const \$cm\$MAX_HANDLE_INDEX = ).+(?=;$)/m;

/** All that a worker needs to make an instance. It can be sent to one without a copy of the code. */
export interface Component {
  /** An ES module that exports `instantiate`. */
  readonly bindings: string;
  readonly modules: ReadonlyMap<string, WebAssembly.Module>;
  readonly allowances: ReadonlyMap<string, Allowance>;
  readonly budget: Allowance;
  readonly wasiImports: readonly string[];
  readonly guestExport: string;
}

function notAPlugin(why: string): Error {
  return new Error(`it is not a WebAssembly component of the world ${WORLD}: ${why}`);
}

function transpile(bytes: Buffer): Promise<Transpiled> {
  const child = fork(TRANSPILER, {
    serialization: 'advanced',
    // Optimising the transpiler's own code takes longer than running it once.
    execArgv: ['--liftoff-only'],
    env: {},
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    timeout: TRANSPILE_TIMEOUT_MS,
    killSignal: 'SIGKILL',
  });
  return new Promise<Transpiled>((resolve, reject) => {
    child.on('message', (reply: TranspilerReply) => {
      if ('error' in reply) reject(notAPlugin(reply.error.trim().replace(/\s+/g, ' ')));
      else resolve(reply);
    });
    child.on('error', reject).on('close', (code, signal) => {
      reject(new Error(`the process that compiles it ended early (${signal ?? code}); is memory short?`));
    });
    child.send(bytes);
  }).finally(() => child.kill('SIGKILL'));
}

function findGuest({ exports }: Transpiled): string {
  const guests = exports.filter((name) => GUEST_EXPORT.test(name));
  const guest = guests.find((name) => name.includes('@0.2.'));
  if (guest !== undefined) return guest;
  const [, version] = GUEST_EXPORT.exec(guests[0] ?? '') ?? [];
  if (version === undefined) throw notAPlugin('it does not export mercurio:plugin/guest');
  throw new Error(`it is built for mercurio:plugin@${version}, which does not load: rebuild it for ${WORLD}`);
}

/** The transpiler has no option for this. A test fails if its output changes. */
function limitResources(bindings: string): string {
  return bindings.replace(HANDLE_LIMIT, String(MAX_HOST_RESOURCES));
}

/** Throws an error that says why the bytes are not a plugin that fits in this much memory. */
export async function compileComponent(bytes: Buffer, memoryMb: number): Promise<Component> {
  const header = bytes.toString('hex', 0, 8);
  if (!header.startsWith(MAGIC)) throw notAPlugin('it is not WebAssembly at all');
  if (header === CORE_MODULE_HEADER) throw notAPlugin('it is a core module; build it for wasm32-wasip2');
  if (bytes.length > MAX_FILE_MB * 1024 * 1024) throw new Error(`it is over ${MAX_FILE_MB} MiB`);
  const transpiled = await transpile(bytes);
  const guestExport = findGuest(transpiled);
  const { files, imports } = transpiled;
  const names = Object.keys(files).filter((name) => name.endsWith('.wasm'));
  const budget = budgetFor(memoryMb);
  const limited = limitModules(
    names.map((name) => files[name] as Uint8Array),
    budget,
  );
  const modules = new Map<string, WebAssembly.Module>();
  const allowances = new Map<string, Allowance>();
  for (const [index, { bytes: code, allowance }] of limited.entries()) {
    modules.set(names[index] as string, await WebAssembly.compile(code));
    allowances.set(names[index] as string, allowance);
  }
  return {
    bindings: limitResources(new TextDecoder().decode(files['plugin.js'])),
    modules,
    allowances,
    budget,
    wasiImports: imports.filter((name) => name !== HOST_INTERFACE),
    guestExport,
  };
}
