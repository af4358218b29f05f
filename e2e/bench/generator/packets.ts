export const PUBLISH = 3;
export const PUBACK = 4;
export const PUBREC = 5;
export const PUBREL = 6;
export const PUBCOMP = 7;
export const SUBACK = 9;
export const PINGRESP = 13;

export const ackBytes = 4;
const maxPacketBytes = 2 * 1024 * 1024;
const noBytes = Buffer.alloc(0);

// Buffer's own accessors check their arguments, which shows at millions of messages a second.
export function readUint16(bytes: Buffer, at: number): number {
  return ((bytes[at] as number) << 8) | (bytes[at + 1] as number);
}

export function readInt32(bytes: Buffer, at: number): number {
  return (readUint16(bytes, at) << 16) | readUint16(bytes, at + 2);
}

export function writeUint16(bytes: Buffer, at: number, value: number): void {
  bytes[at] = value >> 8;
  bytes[at + 1] = value;
}

export function writeInt32(bytes: Buffer, at: number, value: number): void {
  writeUint16(bytes, at, value >> 16);
  writeUint16(bytes, at + 2, value);
}

export function writeAck(bytes: Buffer, at: number, type: number, packetId: number): void {
  bytes[at] = type === PUBREL ? (type << 4) | 2 : type << 4;
  bytes[at + 1] = 2;
  writeUint16(bytes, at + 2, packetId);
}

export interface PacketReceiver {
  /** The packet is `bytes[start, end)`, and its variable header begins at `body`. */
  onPacket(bytes: Buffer, start: number, body: number, end: number): void;
}

/** Cuts a byte stream into packets where they lie. Only a packet that spans two reads is copied. */
export class PacketSplitter {
  receiver: PacketReceiver;
  private partial = noBytes;
  private partialLength = 0;
  private missingBytes = 0;

  constructor(receiver: PacketReceiver) {
    this.receiver = receiver;
  }

  push(bytes: Buffer, length: number): void {
    let at = 0;
    while (this.partialLength > 0 && at < length) {
      const end = Math.min(length, at + this.missingBytes);
      this.keep(bytes, at, end);
      at = end;
      if (this.split(this.partial, 0, this.partialLength) > 0) this.partialLength = 0;
    }
    at = this.split(bytes, at, length);
    if (at < length) this.keep(bytes, at, length);
  }

  /** Hands over each whole packet and returns where the first incomplete one starts. */
  private split(bytes: Buffer, from: number, length: number): number {
    let start = from;
    while (start < length) {
      let body = start + 1;
      let bodyBytes = 0;
      let digit = 0x80;
      for (let shift = 0; digit >= 0x80 && body < length; shift += 7) {
        digit = bytes[body++] as number;
        bodyBytes |= (digit & 0x7f) << shift;
        if (bodyBytes > maxPacketBytes || shift > 21) throw new Error('the broker sent a packet over 2 MiB');
      }
      const end = digit >= 0x80 ? length + 1 : body + bodyBytes;
      if (end > length) {
        this.missingBytes = end - length;
        break;
      }
      this.receiver.onPacket(bytes, start, body, end);
      start = end;
    }
    return start;
  }

  private keep(bytes: Buffer, start: number, end: number): void {
    const needed = this.partialLength + end - start;
    if (needed > this.partial.length) this.partial = Buffer.concat([this.partial], 2 * needed);
    bytes.copy(this.partial, this.partialLength, start, end);
    this.partialLength = needed;
  }
}
