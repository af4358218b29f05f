import type { Socket } from 'node:net';
import { readBuffer } from '../session/connection/read-buffer.js';
import type { Transport, TransportEvents } from '../session/transport.js';
import { plainDescriptor, sharedReader, writeNow } from './direct-io.js';

/** How long a closing socket may take to send its last bytes and see the client's FIN. */
const LINGER_MS = 1000;
const NO_BYTES = Buffer.alloc(0);
const EVENTS = Symbol('events');

type AttachedSocket = Socket & { [EVENTS]: TransportEvents };

class SocketTransport implements Transport {
  readonly copiesUnsent: boolean;
  private readonly socket: AttachedSocket;
  private readonly descriptor: number | undefined;

  constructor(socket: AttachedSocket) {
    this.socket = socket;
    this.descriptor = plainDescriptor(socket);
    this.copiesUnsent = this.descriptor !== undefined;
  }

  write(parts: readonly Buffer[]): boolean {
    const { socket, descriptor } = this;
    // Once the socket is destroyed, its descriptor may be another's.
    if (!socket.writable) return true;
    if (descriptor === undefined) {
      socket.cork();
      for (const part of parts) socket.write(part);
      socket.uncork();
    } else {
      const written = socket.writableLength === 0 ? writeNow(descriptor, parts) : 0;
      let total = 0;
      for (const part of parts) total += part.length;
      if (written === total) return true;
      socket.write(Buffer.concat(parts).subarray(written));
    }
    if (socket.writableLength === 0) return true;
    // 'drain' only follows a write past the high-water mark; an empty write always calls back.
    socket.write(NO_BYTES, () => {
      // A broken socket calls back too, and would swallow the client's whole queue.
      if (socket.writable) socket[EVENTS].drained();
    });
    return false;
  }

  pause(): void {
    this.socket.pause();
  }

  resume(): void {
    this.socket.resume();
  }

  end(): void {
    const { socket } = this;
    if (socket.destroyed) return;
    // Closing with unread input sends a reset, which can wipe out our last packet.
    socket.resume().end();
    const linger = setTimeout(() => socket.destroy(), LINGER_MS);
    socket.once('close', () => clearTimeout(linger));
  }
}

// All sockets share these handlers, so an idle client costs no closures.
function onData(this: AttachedSocket, chunk: Buffer): void {
  this[EVENTS].received(chunk);
}

const readInPlace = sharedReader(readBuffer.buffer, function (this: AttachedSocket, length: number): void {
  this[EVENTS].receivedInPlace(length);
});

function onError(this: AttachedSocket, error: NodeJS.ErrnoException): void {
  this[EVENTS].closed(error.code ?? error.message);
}

function onClose(this: AttachedSocket): void {
  this[EVENTS].closed('connection closed');
}

/** Carries MQTT over a TCP, TLS or Unix socket. */
export function attachSocket(
  socket: Socket,
  open: (transport: Transport) => TransportEvents,
): TransportEvents {
  const attached = socket as AttachedSocket;
  attached[EVENTS] = open(new SocketTransport(attached));
  readInPlace(attached);
  // 'data' still brings what an earlier handshake read too far.
  socket.on('data', onData).on('error', onError).on('close', onClose).resume();
  // After the client's FIN nothing can be written, and 'close' waits for all that is unsent.
  socket.on('end', onClose);
  return attached[EVENTS];
}
