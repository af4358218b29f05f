// Plain TCP straight on the system calls. Through node:net, a connect or a small write costs the
// generator as much as it costs a Node broker, and the benchmark would measure the generator.
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';
import { type Link, type LinkEvents, sharedReadBuffer } from './link.js';
import { loopback, type Target } from './target.js';

const libc = koffi.load('libc.so.6');
const socket = libc.func('int socket(int, int, int)');
const setsockopt = libc.func('int setsockopt(int, int, int, const void *, uint32_t)');
const connect = libc.func('int connect(int, const void *, uint32_t)');
const send = libc.func('long send(int, const void *, size_t, int)');
const recv = libc.func('long recv(int, void *, size_t, int)');
const close = libc.func('int close(int)');
const epollCreate = libc.func('int epoll_create(int)');
const epollControl = libc.func('int epoll_ctl(int, int, int, const void *)');
const epollWait = libc.func('int epoll_wait(int, void *, int, int)');

const [AF_INET, SOCK_STREAM, IPPROTO_TCP, TCP_NODELAY] = [2, 1, 6, 1];
const [EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLLIN, EPOLLOUT] = [1, 3, 1, 4];
const MSG_DONTWAIT = 0x40;

/** `struct epoll_event` in 32-bit words: flags first, 64 bits of data last, and packed only on x86-64. */
const eventWords = process.arch === 'x64' ? 3 : 4;
const eventsPerTurn = 1024;
/** How long Node's timers can be kept waiting. */
const pollTimeoutMs = 1;

const enabled = Int32Array.of(1);
const interest = new Int32Array(eventWords);
const ready = new Int32Array(eventsPerTurn * eventWords);
const epoll: number = checked('epoll_create', epollCreate(1));
const links = new Map<number, TcpLink>();
let polling = false;

function lastError(call: string): Error {
  return new Error(`${call}: ${getSystemErrorName(-koffi.errno())}`);
}

function checked(call: string, result: number): number {
  if (result < 0) throw lastError(call);
  return result;
}

function socketAddress(port: number): Buffer {
  const address = Buffer.alloc(16);
  address.writeUInt16LE(AF_INET, 0);
  address.writeUInt16BE(port, 2);
  address.set(loopback.split('.').map(Number), 4);
  return address;
}

function poll(): void {
  const count: number = epollWait(epoll, ready, eventsPerTurn, pollTimeoutMs);
  for (let at = 0; at < count * eventWords; at += eventWords) {
    links.get(ready[at + eventWords - 2] as number)?.onReady(ready[at] as number);
  }
  polling = links.size > 0;
  if (polling) setImmediate(poll);
}

export class TcpLink implements Link {
  private readonly fd: number;
  private readonly events: LinkEvents;
  /** What a full socket did not take. The publishers' windows bound it. */
  private unsent: Buffer | undefined;

  constructor({ port }: Target, events: LinkEvents) {
    this.events = events;
    this.fd = checked('socket', socket(AF_INET, SOCK_STREAM, 0));
    checked('setsockopt', setsockopt(this.fd, IPPROTO_TCP, TCP_NODELAY, enabled, enabled.byteLength));
    // On loopback the kernel completes the handshake within the call.
    const address = socketAddress(port);
    checked('connect', connect(this.fd, address, address.length));
    this.watch(EPOLL_CTL_ADD, EPOLLIN);
    links.set(this.fd, this);
    process.nextTick(() => events.onOpen());
    if (!polling) setImmediate(poll);
    polling = true;
  }

  write(bytes: Buffer, start: number, end: number): void {
    if (links.get(this.fd) !== this) return;
    const data = bytes.subarray(start, end);
    if (this.unsent !== undefined) {
      this.unsent = Buffer.concat([this.unsent, data]);
      return;
    }
    // A broken socket takes nothing here and shows its error at the next read.
    const sent = Math.max(0, send(this.fd, data, data.length, MSG_DONTWAIT));
    if (sent === data.length) return;
    this.unsent = Buffer.from(data.subarray(sent));
    this.watch(EPOLL_CTL_MOD, EPOLLIN | EPOLLOUT);
  }

  close(): void {
    if (links.get(this.fd) !== this) return;
    links.delete(this.fd);
    close(this.fd);
  }

  onReady(flags: number): void {
    const { unsent } = this;
    if (flags & EPOLLOUT && unsent !== undefined) {
      this.unsent = undefined;
      this.watch(EPOLL_CTL_MOD, EPOLLIN);
      this.write(unsent, 0, unsent.length);
    }
    if (flags !== EPOLLOUT) this.read();
  }

  private read(): void {
    const length: number = recv(this.fd, sharedReadBuffer, sharedReadBuffer.length, MSG_DONTWAIT);
    if (length > 0) {
      this.events.onBytes(sharedReadBuffer, length);
    } else if (length === 0 || koffi.errno() !== constants.errno.EAGAIN) {
      this.events.onClose(length === 0 ? undefined : lastError('recv'));
      this.close();
    }
  }

  private watch(operation: number, flags: number): void {
    interest[0] = flags;
    interest[eventWords - 2] = this.fd;
    checked('epoll_ctl', epollControl(epoll, operation, this.fd, interest));
  }
}
