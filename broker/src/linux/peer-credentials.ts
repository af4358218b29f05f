import { libc } from './libc.js';

const SOL_SOCKET = 1;
const SO_PEERCRED = 17;

type GetOption = (
  descriptor: number,
  level: number,
  name: number,
  value: Uint32Array,
  size: Uint32Array,
) => number;

let getOption: GetOption | undefined;

/** The user and group, as the kernel knows them, of the process that connected to a Unix socket. */
export function peerCredentials(descriptor: number): { uid: number; gid: number } {
  const library = libc('the admin socket');
  getOption ??= library.func<GetOption>(
    'int getsockopt(int fd, int level, int name, void *value, void *size)',
  );
  const value = new Uint32Array(3);
  if (getOption(descriptor, SOL_SOCKET, SO_PEERCRED, value, Uint32Array.of(value.byteLength)) !== 0) {
    throw new Error(`cannot tell who connected: ${library.lastError()}`);
  }
  return { uid: value[1] as number, gid: value[2] as number };
}
