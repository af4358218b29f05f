import type { EventEmitter } from 'node:events';
import type { OnReadOpts } from 'node:net';
import { type ConnectionOptions, connect } from 'node:tls';
import { WebSocket } from 'ws';
import { type Link, type LinkEvents, sharedReadBuffer } from './link.js';
import { loopback, type Target, type Transport } from './target.js';
import { TcpLink } from './tcp.js';

function watch(socket: EventEmitter, openEvent: string, events: LinkEvents): void {
  socket.on(openEvent, () => events.onOpen());
  socket.on('error', (error: Error) => events.onClose(error));
  socket.on('close', () => events.onClose());
}

function copyOf(bytes: Buffer, start: number, end: number): Buffer {
  return Buffer.from(bytes.subarray(start, end));
}

function openTls({ port, ca }: Target, events: LinkEvents): Link {
  const onread: OnReadOpts = {
    buffer: sharedReadBuffer,
    callback: (length: number): boolean => {
      events.onBytes(sharedReadBuffer, length);
      return true;
    },
  };
  const options: ConnectionOptions & { onread: OnReadOpts } = { host: loopback, port, ca, onread };
  const socket = connect(options).setNoDelay();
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

export const openLink: Record<Transport, (target: Target, events: LinkEvents) => Link> = {
  tcp: (target, events) => new TcpLink(target, events),
  tls: openTls,
  ws: openWebSocket,
};
