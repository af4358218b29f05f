import { isUtf8 } from 'node:buffer';
import { isIPv4, isIPv6, type Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { plainAddress } from './address.js';

export interface ProxyHeader {
  readonly length: number;
  /** Absent when the proxy speaks for itself (LOCAL, UNKNOWN) or its client has no IP address. */
  readonly source?: { readonly address: string; readonly port: number } | undefined;
  /** The Common Name of a client certificate that the proxy verified. */
  readonly verifiedName?: string | undefined;
}

export class ProxyHeaderError extends Error {
  override readonly name = 'ProxyHeaderError';
}

const V1_SIGNATURE = Buffer.from('PROXY ');
const V1_MAX_BYTES = 107;
const V2_SIGNATURE = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const V2_FIXED_BYTES = 16;
/** Proxies send a few hundred bytes, or a few thousand with a whole certificate. */
const V2_MAX_BYTES = 16_384;
const V2_LOCAL = 0x20;
const V2_PROXY = 0x21;
/** The address block's size in each family: unspecified, IPv4, IPv6, Unix. */
const ADDRESS_BLOCK_BYTES = [0, 12, 36, 216];
const TLV_SSL = 0x20;
const TLV_SSL_COMMON_NAME = 0x22;
const SSL_FIXED_BYTES = 5;
const SSL_USED = 0b001;
const SSL_CERTIFICATE_SEEN = 0b110;

function couldStart(bytes: Buffer, signature: Buffer): boolean {
  const length = Math.min(bytes.length, signature.length);
  return signature.compare(bytes, 0, length, 0, length) === 0;
}

/** Parses the header at the start of a stream. Undefined means that more bytes are needed. */
export function parseProxyHeader(bytes: Buffer): ProxyHeader | undefined {
  if (couldStart(bytes, V1_SIGNATURE)) return parseVersion1(bytes);
  if (couldStart(bytes, V2_SIGNATURE)) return parseVersion2(bytes);
  throw new ProxyHeaderError('the connection does not start with one');
}

function parseVersion1(bytes: Buffer): ProxyHeader | undefined {
  const end = bytes.subarray(0, V1_MAX_BYTES).indexOf('\r\n');
  if (end === -1) {
    if (bytes.length < V1_MAX_BYTES) return undefined;
    throw new ProxyHeaderError(`no line end within ${V1_MAX_BYTES} bytes`);
  }
  const length = end + 2;
  const [, family, ...fields] = bytes.toString('latin1', 0, end).split(' ');
  if (family === 'UNKNOWN') return { length };
  if (family !== 'TCP4' && family !== 'TCP6') throw new ProxyHeaderError('unknown address family');
  const [address = '', destination = '', ...ports] = fields;
  const isAddress = family === 'TCP4' ? isIPv4 : (text: string) => isIPv6(text) && ipaddr.isValid(text);
  if (!isAddress(address) || !isAddress(destination)) throw new ProxyHeaderError('invalid address');
  if (ports.length !== 2 || !ports.every((port) => /^\d{1,5}$/.test(port) && Number(port) <= 65_535)) {
    throw new ProxyHeaderError('invalid port');
  }
  return { length, source: { address: plainAddress(address), port: Number(ports[0]) } };
}

function parseVersion2(bytes: Buffer): ProxyHeader | undefined {
  if (bytes.length < V2_FIXED_BYTES) return undefined;
  const command = bytes.readUInt8(12);
  if (command !== V2_LOCAL && command !== V2_PROXY) throw new ProxyHeaderError('unknown version or command');
  const length = V2_FIXED_BYTES + bytes.readUInt16BE(14);
  if (length > V2_MAX_BYTES) throw new ProxyHeaderError(`longer than ${V2_MAX_BYTES} bytes`);
  if (bytes.length < length) return undefined;
  if (command === V2_LOCAL) return { length };

  const family = bytes.readUInt8(13) >> 4;
  const blockBytes = ADDRESS_BLOCK_BYTES[family];
  if (blockBytes === undefined || (bytes.readUInt8(13) & 0x0f) > 2) {
    throw new ProxyHeaderError('unknown address family or transport');
  }
  if (blockBytes === 0) return { length };
  const body = bytes.subarray(V2_FIXED_BYTES, length);
  if (body.length < blockBytes) throw new ProxyHeaderError('too short for its addresses');
  return {
    length,
    source: family === 3 ? undefined : sourceOf(body.subarray(0, blockBytes)),
    verifiedName: verifiedNameIn(body.subarray(blockBytes)),
  };
}

/** The block holds both addresses, then both ports. */
function sourceOf(block: Buffer): ProxyHeader['source'] {
  const portsAt = block.length - 4;
  const address = ipaddr.fromByteArray([...block.subarray(0, portsAt / 2)]).toString();
  return { address: plainAddress(address), port: block.readUInt16BE(portsAt) };
}

function findTlv(tlvs: Buffer, type: number): Buffer | undefined {
  let found: Buffer | undefined;
  for (let start = 0; start < tlvs.length; ) {
    const end = start + 3 + (start + 3 <= tlvs.length ? tlvs.readUInt16BE(start + 1) : 0);
    if (end > tlvs.length) throw new ProxyHeaderError('a TLV runs past the end');
    if (tlvs[start] === type) found ??= tlvs.subarray(start + 3, end);
    start = end;
  }
  return found;
}

function verifiedNameIn(tlvs: Buffer): string | undefined {
  const ssl = findTlv(tlvs, TLV_SSL);
  if (ssl === undefined) return undefined;
  if (ssl.length < SSL_FIXED_BYTES) throw new ProxyHeaderError('the SSL TLV is too short');
  const flags = ssl.readUInt8(0);
  const isVerified = flags & SSL_USED && flags & SSL_CERTIFICATE_SEEN && ssl.readUInt32BE(1) === 0;
  const name = findTlv(ssl.subarray(SSL_FIXED_BYTES), TLV_SSL_COMMON_NAME);
  if (!isVerified || !name?.length) return undefined;
  if (!isUtf8(name) || name.includes(0)) throw new ProxyHeaderError('the Common Name is not text');
  return name.toString();
}

/** Takes the header off a socket, which is left paused with whatever followed the header still unread. */
export function readProxyHeader(socket: Socket, done: (result: ProxyHeader | Error) => void): void {
  let bytes: Buffer = Buffer.alloc(0);
  socket.on('data', function gather(chunk: Buffer): void {
    bytes = Buffer.concat([bytes, chunk]);
    let result: ProxyHeader | Error | undefined;
    try {
      result = parseProxyHeader(bytes);
    } catch (error) {
      result = error as Error;
    }
    if (result === undefined) return;
    socket.pause().off('data', gather);
    if (!(result instanceof Error)) socket.unshift(bytes.subarray(result.length));
    done(result);
  });
}
