import { lookup } from 'node:dns/promises';
import { closeSync } from 'node:fs';
import { endianness } from 'node:os';
import ipaddr from 'ipaddr.js';
import { libc } from './libc.js';

const AF_INET = 2;
const AF_INET6 = 10;
const SOCK_STREAM_NONBLOCK_CLOEXEC = 1 | 0o4000 | 0o2000000;
const SOL_SOCKET = 1;
const SO_REUSEADDR = 2;
const SO_BINDTODEVICE = 25;
const IPPROTO_IPV6 = 41;
const IPV6_V6ONLY = 26;
/** The kernel would cut a longer name short, and so perhaps bind to another interface. */
const MAX_NAME_BYTES = 15;

type SetOption = (fd: number, level: number, option: number, value: Buffer, length: number) => number;

function int32(value: number): Buffer {
  return Buffer.from(Int32Array.of(value).buffer);
}

/** A `sockaddr_in` or `sockaddr_in6`. */
function socketAddress(family: number, address: string, port: number): Buffer {
  const bytes = Buffer.alloc(family === AF_INET ? 16 : 28);
  bytes[`writeUInt16${endianness()}`](family, 0);
  bytes.writeUInt16BE(port, 2);
  bytes.set(ipaddr.parse(address).toByteArray(), family === AF_INET ? 4 : 8);
  return bytes;
}

/** Gives the descriptor of a bound TCP socket that takes connections from one network interface only. */
export async function bindOnInterface(name: string, host: string, port: number): Promise<number> {
  const c = libc('bind_interface');
  const device = Buffer.from(name);
  if (device.length > MAX_NAME_BYTES || device.includes(0)) throw new Error(`${name} is no interface name`);
  const resolved = await lookup(host);
  const family = resolved.family === 4 ? AF_INET : AF_INET6;
  const address = socketAddress(family, resolved.address, port);
  const socket = c.func<(family: number, type: number, protocol: 0) => number>('int socket(int, int, int)');
  const setOption = c.func<SetOption>('int setsockopt(int, int, int, const void *, unsigned int)');
  const bind = c.func<(fd: number, address: Buffer, length: number) => number>(
    'int bind(int, const void *, unsigned int)',
  );
  const check = (result: number, step: string): number => {
    if (result < 0) throw new Error(`${step}: ${c.lastError()}`);
    return result;
  };

  const fd = check(socket(family, SOCK_STREAM_NONBLOCK_CLOEXEC, 0), 'socket');
  try {
    check(setOption(fd, SOL_SOCKET, SO_REUSEADDR, int32(1), 4), 'SO_REUSEADDR');
    if (family === AF_INET6) check(setOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, int32(0), 4), 'IPV6_V6ONLY');
    check(setOption(fd, SOL_SOCKET, SO_BINDTODEVICE, device, device.length), `bind_interface ${name}`);
    check(bind(fd, address, address.length), 'bind');
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}
