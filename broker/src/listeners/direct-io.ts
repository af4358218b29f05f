import { writeSync, writevSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';

// Node's streams cost more than the system calls under them, and it offers `onread` only to sockets
// that connect. This file is the one place that reaches past that, to a socket's handle.

interface SocketInternals {
  readonly _handle: { readonly fd: number; useUserBuffer(buffer: Buffer): void } | null;
  [field: symbol]: unknown;
}

function internalsOf(socket: Socket): SocketInternals {
  return socket as unknown as SocketInternals;
}

/** Gives a function that makes a socket read into `buffer` and call `onRead`, instead of emitting 'data'. */
export function sharedReader<Reader extends Socket>(
  buffer: Buffer,
  onRead: (this: Reader, length: number) => void,
): (socket: Reader) => void {
  const model = internalsOf(new Socket({ onread: { buffer, callback: onRead } } as SocketConstructorOpts));
  const fields = Object.getOwnPropertySymbols(model);
  const bufferField = fields.find((field) => model[field] === buffer);
  const callbackField = fields.find((field) => model[field] === onRead);
  return (socket): void => {
    if (bufferField === undefined || callbackField === undefined) return;
    const internals = internalsOf(socket);
    internals[bufferField] = buffer;
    internals[callbackField] = onRead;
    internals._handle?.useUserBuffer(buffer);
  };
}

/** The descriptor that carries the socket's bytes as they are; undefined under TLS, and on Windows. */
export function plainDescriptor(socket: Socket): number | undefined {
  const descriptor = 'encrypted' in socket ? -1 : (internalsOf(socket)._handle?.fd ?? -1);
  return descriptor < 0 ? undefined : descriptor;
}

/** Writes what the kernel takes at once, and returns how much that was. */
export function writeNow(descriptor: number, parts: readonly Buffer[]): number {
  try {
    return parts.length === 1 ? writeSync(descriptor, parts[0] as Buffer) : writevSync(descriptor, parts);
  } catch {
    // A full socket or a broken one: the stream, which gets the bytes next, waits or reports it.
    return 0;
  }
}
