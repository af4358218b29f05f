import { Bytes } from '../../mqtt/bytes.js';

/** All sockets read into this one buffer, so a read allocates nothing. */
export const readBuffer = new Bytes(Buffer.allocUnsafeSlow(256 * 1024), true);
