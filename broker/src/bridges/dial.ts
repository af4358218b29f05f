import type { Socket } from 'node:net';
import { describeRefusal } from '../dialing/reasons.js';
import { type Destination, describeError, openSocket } from '../dialing/socket.js';
import type { Bytes } from '../mqtt/bytes.js';
import { decodePacket } from '../mqtt/decode.js';
import { encodePacket } from '../mqtt/encode.js';
import { type Connack, type Connect, PacketType, type Version } from '../mqtt/packet.js';
import { connectReturnCode, Reason } from '../mqtt/reason.js';
import { PacketSplitter } from '../mqtt/splitter.js';

const MAX_CONNACK_BYTES = 256 * 1024;
const UNACCEPTABLE_PROTOCOL_VERSION = 1;
const BAD_LOGIN_CODES = [Reason.badUserNameOrPassword, Reason.notAuthorized].flatMap((reason) => [
  reason,
  connectReturnCode(reason),
]);
const RESET = 'ECONNRESET';

/** A connection that the remote broker has accepted. The socket is paused, with all after CONNACK unread. */
export interface Accepted {
  readonly socket: Socket;
  readonly connect: Connect;
  readonly connack: Connack;
}

export class DialError extends Error {
  /** The remote may have accepted CONNECT, and so replaced our session, without our seeing its answer. */
  readonly isInDoubt: boolean;
  /** It answered as brokers do to a protocol level that they do not know. */
  readonly mayDislikeVersion: boolean;
  readonly isBadLogin: boolean;

  /** `answer` is the code of a CONNACK, or that of a socket's error. */
  constructor(problem: string, isInDoubt: boolean, answer?: number | string) {
    super(problem);
    this.isInDoubt = isInDoubt;
    this.mayDislikeVersion = answer === UNACCEPTABLE_PROTOCOL_VERSION || answer === RESET;
    this.isBadLogin = BAD_LOGIN_CODES.includes(answer as number);
  }
}

/** Resolves to the first packet, leaving the socket paused just after it. */
function readConnack(socket: Socket, version: Version): Promise<Connack> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    const splitter = new PacketSplitter({
      admit({ view }: Bytes, start: number, _bodyStart: number, end: number): void {
        if (view.getUint8(start) >> 4 === PacketType.connack && end - start <= MAX_CONNACK_BYTES) return;
        throw new Error('the answer is not a CONNACK; check the port, and whether it needs TLS');
      },
      packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean {
        splitter.discard();
        socket
          .off('data', onData)
          .pause()
          .unshift(Buffer.concat(chunks).subarray(end - start));
        resolve(decodePacket(bytes, start, bodyStart, end, version) as Connack);
        return true;
      },
    });
    const onData = (chunk: Buffer): void => {
      chunks.push(chunk);
      try {
        splitter.push(chunk);
      } catch (error) {
        reject(error);
      }
    };
    const closed = (): Error =>
      Object.assign(new Error('the remote broker closed without an answer'), { code: RESET });
    socket
      .on('data', onData)
      .on('error', reject)
      .once('close', () => reject(closed()));
  });
}

/** Connects and logs in. Rejects with a `DialError`. */
export async function dial(
  destination: Destination,
  connect: Connect,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Accepted> {
  const socket = openSocket(destination);
  const giveUp = (): void => void socket.destroy(new Error('connect_timeout passed'));
  const timer = setTimeout(giveUp, timeoutMs);
  signal.addEventListener('abort', giveUp);
  let wasReached = false;
  socket.once('connect', () => {
    wasReached = true;
  });
  socket.write(encodePacket(connect, connect.version));
  try {
    const connack = await readConnack(socket, connect.version);
    if (connack.code === 0) return { socket, connect, connack };
    const problem = `the remote broker refused the connection: ${describeRefusal(connack)}`;
    throw new DialError(problem, false, connack.code);
  } catch (error) {
    socket.destroy();
    if (error instanceof DialError) throw error;
    throw new DialError(describeError(error), wasReached, (error as NodeJS.ErrnoException).code);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', giveUp);
  }
}
