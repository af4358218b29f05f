import { writeSync } from 'node:fs';
import { connect, type OnReadOpts, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { WebSocket } from 'ws';
import { loopback, type Target, type Transport } from './target.js';

/** A byte stream to the broker. Neither side keeps the other's bytes past the call that hands them over. */
export interface Link {
  write(bytes: Buffer, start: number, end: number): void;
  close(): void;
}

export interface LinkEvents {
  onOpen(): void;
  onBytes(bytes: Buffer, length: number): void;
  onClose(error?: Error): void;
}

const sharedReadBuffer = Buffer.allocUnsafeSlow(512 * 1024);

function readInPlace(events: LinkEvents): OnReadOpts {
  return {
    buffer: sharedReadBuffer,
    callback: (length: number): boolean => {
      events.onBytes(sharedReadBuffer, length);
      return true;
    },
  };
}

function watch(socket: Socket | WebSocket, openEvent: string, events: LinkEvents): void {
  socket.on(openEvent, () => events.onOpen());
  socket.on('error', (error: Error) => events.onClose(error));
  socket.on('close', () => events.onClose());
}

function copyOf(bytes: Buffer, start: number, end: number): Buffer {
  return Buffer.from(bytes.subarray(start, end));
}

/** Writes to the descriptor: through the stream, a write costs us as much as it costs a Node broker. */
function writeNow(socket: Socket, bytes: Buffer, start: number, end: number): number {
  const { _handle: handle } = socket as Socket & { _handle: { fd: number } | null };
  if (handle === null || socket.writableLength > 0) return 0;
  try {
    return writeSync(handle.fd, bytes, start, end - start);
  } catch {
    // The stream waits out a full socket and reports a broken one.
    return 0;
  }
}

function openTcp({ port }: Target, events: LinkEvents): Link {
  const socket = connect({ host: loopback, port, noDelay: true, onread: readInPlace(events) });
  watch(socket, 'connect', events);
  return {
    write(bytes: Buffer, start: number, end: number): void {
      const rest = start + writeNow(socket, bytes, start, end);
      if (rest < end) socket.write(copyOf(bytes, rest, end));
    },
    close: () => socket.destroy(),
  };
}

function openTls({ port, ca }: Target, events: LinkEvents): Link {
  const options: ConnectionOptions & { onread: OnReadOpts } = {
    host: loopback,
    port,
    ca,
    onread: readInPlace(events),
  };
  const socket = connectTls(options).setNoDelay();
  watch(socket, 'secureConnect', events);
  return {
    write: (bytes, start, end) => socket.write(copyOf(bytes, start, end)),
    close: () => socket.destroy(),
  };
}

function openWebSocket({ port }: Target, events: LinkEvents): Link {
  const socket = new WebSocket(`ws://${loopback}:${port}/mqtt`, 'mqtt', { perMessageDeflate: false });
  watch(socket, 'open', events);
  socket.on('message', (bytes: Buffer) => events.onBytes(bytes, bytes.length));
  return {
    write: (bytes, start, end) => socket.send(copyOf(bytes, start, end)),
    close: () => socket.terminate(),
  };
}

const openers: Record<Transport, typeof openTcp> = { tcp: openTcp, tls: openTls, ws: openWebSocket };

export function openLink(target: Target, events: LinkEvents): Link {
  return openers[target.transport](target, events);
}
