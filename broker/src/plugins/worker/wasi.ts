import { WASIShim } from '@bytecodealliance/preview2-shim/instantiation';
import ipaddr from 'ipaddr.js';
import { type Destination, parseHttpHost, parseSocketAddress } from '../../config/sections/plugins.js';
import type { Blueprint } from '../exchange.js';

// The shim opens the network and the process's own streams. A worker has its own copy of the shim's
// classes, so closing them here affects this instance alone.

const MAX_RANDOM_BYTES = 1024 * 1024;
const MAX_HEADER_BYTES = 64 * 1024;
const WRITE_PERMIT = 65_536n;

export type Imports = Record<string, object>;
type Shimmed = ReturnType<typeof shimmed>;
type Methods = Record<string, (...args: never[]) => unknown>;

interface SocketAddress {
  readonly val: { readonly port: number; readonly address: readonly number[] };
}

function shimmed(): ReturnType<typeof WASIShim.prototype.getImportObject<''>> {
  return new WASIShim({ sandbox: { preopens: {}, env: {}, args: [] } }).getImportObject();
}

/** Runs a check before a function. The bindings take a thrown value that is no Error as the function's error result. */
function guard<Args extends unknown[]>(
  owner: object,
  name: string,
  check: (this: object, ...args: Args) => void,
): void {
  const original = (owner as Methods)[name] as (...args: unknown[]) => unknown;
  Object.defineProperty(owner, name, {
    value(this: object, ...args: Args): unknown {
      check.apply(this, args);
      return original.apply(this, args);
    },
  });
}

function refuse(): never {
  throw 'access-denied';
}

function guardHttp(imports: Shimmed, allowed: readonly string[]): void {
  const hosts = allowed.map((written) => parseHttpHost(written) as Destination);
  type Request = Parameters<Shimmed['wasi:http/outgoing-handler']['handle']>[0];
  guard(imports['wasi:http/outgoing-handler'], 'handle', (request: Request) => {
    const wanted = parseHttpHost(request.authority() ?? '', request.scheme()?.tag === 'HTTP' ? 80 : 443);
    if (hosts.some(({ host, port }) => host === wanted?.host && port === wanted.port)) return;
    throw { tag: 'HTTP-request-denied' };
  });
  const written = new WeakMap<object, number>();
  function charge(this: object, name: string, values: Uint8Array | Uint8Array[]): void {
    const size = [values].flat().reduce((sum, value) => sum + name.length + value.length + 32, 0);
    const sum = (written.get(this) ?? 0) + size;
    if (sum > MAX_HEADER_BYTES) throw new Error(`HTTP headers are over ${MAX_HEADER_BYTES} bytes`);
    written.set(this, sum);
  }
  for (const name of ['append', 'set']) guard(imports['wasi:http/types'].Fields.prototype, name, charge);
}

function guardSockets(imports: Shimmed, allowed: readonly string[]): void {
  const addresses = allowed.map((written) => {
    const { host, port } = parseSocketAddress(written) as Destination;
    const parsed = ipaddr.parse(host);
    return `${'parts' in parsed ? parsed.parts : parsed.octets}:${port}`;
  });
  const { prototype } = imports['wasi:sockets/tcp'].TcpSocket;
  guard(prototype, 'startConnect', (_network: unknown, { val }: SocketAddress) => {
    if (!addresses.includes(`${val.address}:${val.port}`)) refuse();
  });
  guard(prototype, 'startBind', refuse);
  guard(prototype, 'startListen', refuse);
  guard(imports['wasi:sockets/udp-create-socket'], 'createUdpSocket', refuse);
  guard(imports['wasi:sockets/ip-name-lookup'], 'resolveAddresses', refuse);
}

function guardRandom(imports: Shimmed): void {
  const check = (length: bigint): void => {
    if (length > MAX_RANDOM_BYTES) throw new Error(`it asked for over ${MAX_RANDOM_BYTES} random bytes`);
  };
  guard(imports['wasi:random/random'], 'getRandomBytes', check);
  guard(imports['wasi:random/insecure'], 'getInsecureRandomBytes', check);
}

/** Standard input is closed, and output goes nowhere but to `onStderr`. */
function standardStreams(imports: Shimmed, onStderr: (bytes: Uint8Array) => void): Imports {
  const { InputStream, OutputStream } = imports['wasi:io/streams'];
  const nothing = (): void => {};
  const closed = (): never => {
    throw { tag: 'closed' };
  };
  const stream = (prototype: object, methods: Methods): object =>
    Object.assign(Object.create(prototype), methods, {
      subscribe: () => imports['wasi:clocks/monotonic-clock'].subscribeDuration(0n),
      [Symbol.dispose]: nothing,
    });
  const output = (write: (bytes: Uint8Array) => void): object =>
    stream(OutputStream.prototype, {
      ...{ write, blockingWriteAndFlush: write, checkWrite: () => WRITE_PERMIT },
      ...{ flush: nothing, blockingFlush: nothing, splice: closed, blockingSplice: closed },
      ...{ writeZeroes: nothing, blockingWriteZeroesAndFlush: nothing },
    });
  const input = { read: closed, blockingRead: closed, skip: closed, blockingSkip: closed };
  return {
    'wasi:cli/stdin': { getStdin: () => stream(InputStream.prototype, input) },
    'wasi:cli/stdout': { getStdout: () => output(nothing) },
    'wasi:cli/stderr': { getStderr: () => output(onStderr) },
    'wasi:cli/terminal-stdin': { getTerminalStdin: nothing },
    'wasi:cli/terminal-stdout': { getTerminalStdout: nothing },
    'wasi:cli/terminal-stderr': { getTerminalStderr: nothing },
  };
}

/** WASI with clocks, random numbers and the allowed destinations, and nothing else. */
export function sandboxedWasi(blueprint: Blueprint, onStderr: (bytes: Uint8Array) => void): Imports {
  const imports = shimmed();
  guardHttp(imports, blueprint.allowHttp);
  guardSockets(imports, blueprint.allowSockets);
  guardRandom(imports);
  const exit = (): never => {
    throw new Error('it called exit');
  };
  return {
    ...imports,
    ...standardStreams(imports, onStderr),
    'wasi:cli/environment': { getEnvironment: () => [], getArguments: () => [], initialCwd: () => undefined },
    'wasi:cli/exit': { exit, exitWithCode: exit },
  };
}
