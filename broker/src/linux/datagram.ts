import { libc } from './libc.js';

const AF_UNIX = 1;
const SOCK_DGRAM = 2;
const SOCK_NONBLOCK = 0o4000;
const SOCK_CLOEXEC = 0o2000000;
const MAX_PATH_BYTES = 107;

/** Never waits: when the receiver is full it throws an error with the code `EAGAIN`. */
export type SendDatagram = (message: Buffer) => void;

type SendTo = (fd: number, data: Buffer, size: number, flags: number, to: Buffer, toSize: number) => number;

/** Sends to a Unix datagram socket, which Node cannot. A path that starts with `@` is abstract. */
export function datagramSender(feature: string, path: string): SendDatagram {
  const c = libc(feature);
  const name = Buffer.from(path.replace(/^@/, '\0'));
  if (name.length > MAX_PATH_BYTES) throw new Error(`${feature}: ${path} is over ${MAX_PATH_BYTES} bytes`);
  const address = Buffer.concat([Buffer.from(Uint16Array.of(AF_UNIX).buffer), name]);
  const socket =
    c.func<(family: number, type: number, protocol: number) => number>('int socket(int, int, int)');
  const sendTo = c.func<SendTo>('long sendto(int, const void *, size_t, int, const void *, unsigned int)');
  const fail = (): never => {
    const code = c.lastError();
    throw Object.assign(new Error(`${feature}: cannot send to ${path}: ${code}`), { code });
  };
  // It stays unconnected, so a receiver that restarts is found again.
  const fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0) fail();
  return (message: Buffer): void => {
    if (sendTo(fd, message, message.length, 0, address, address.length) < 0) fail();
  };
}
