import { Bytes } from './bytes.js';
import { malformed } from './reason.js';

/** A half-received packet starts with this much room and doubles, so its claimed size costs nothing. */
const FIRST_ALLOCATION_BYTES = 32 * 1024;

export interface PacketSink {
  /** Sees each fixed header before any body is buffered, and throws to refuse the packet. */
  admit(bytes: Bytes, start: number, bodyStart: number, end: number, arrivedEnd: number): void;
  /** Takes one whole packet. A sink that has stopped the splitter may return false to be offered it again. */
  packet(bytes: Bytes, start: number, bodyStart: number, end: number): boolean;
}

/** Cuts a byte stream into packets, in place wherever a packet lies within one chunk. */
export class PacketSplitter {
  /** While set, input is kept and no packet is offered. Call `run` after clearing it. */
  stopped = false;
  private readonly sink: PacketSink;
  private unread: Buffer[] | undefined;
  private partial: Buffer | undefined;
  private filled = 0;
  /** The size of the half-received packet, or 0 while its fixed header is incomplete. */
  private expected = 0;

  constructor(sink: PacketSink) {
    this.sink = sink;
  }

  /** The memory held by a half-received packet. */
  get partialBytes(): number {
    return this.partial?.length ?? 0;
  }

  /** The input kept while stopped. */
  get unreadBytes(): number {
    return this.unread === undefined ? 0 : this.unread.reduce((sum, chunk) => sum + chunk.length, 0);
  }

  push(chunk: Buffer): void {
    if (chunk.length > 0) this.pushRange(new Bytes(chunk), 0, chunk.length);
  }

  pushRange(bytes: Bytes, start: number, end: number): void {
    if (this.stopped || this.unread !== undefined) {
      this.unread ??= [];
      const rest = bytes.buffer.subarray(start, end);
      this.unread.push(bytes.isFleeting ? Buffer.from(rest) : rest);
    } else if (this.partial === undefined) {
      this.split(bytes, start, end);
    } else {
      this.extendPartial(this.partial, bytes, start, end);
    }
  }

  /** Offers the input that was kept, until the sink stops again. */
  run(): void {
    const chunks = this.unread ?? [];
    this.unread = undefined;
    for (const chunk of chunks) this.push(chunk);
  }

  /** Forgets all input and stops. */
  discard(): void {
    this.stopped = true;
    this.unread = undefined;
    this.partial = undefined;
  }

  private split(bytes: Bytes, from: number, length: number): void {
    const { buffer, view } = bytes;
    let start = from;
    while (start < length && !this.stopped) {
      let bodyStart = start + 1;
      let remaining = 0;
      for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
        if (shift > 21) throw malformed('the remaining length has more than four bytes');
        if (bodyStart === length) {
          this.startPartial(buffer.subarray(start, length), 0);
          return;
        }
        byte = view.getUint8(bodyStart++);
        remaining |= (byte & 0x7f) << shift;
      }
      const end = bodyStart + remaining;
      this.sink.admit(bytes, start, bodyStart, end, length);
      if (end > length) {
        this.startPartial(buffer.subarray(start, length), end - start);
        return;
      }
      if (this.sink.packet(bytes, start, bodyStart, end)) start = end;
    }
    if (start < length) this.pushRange(bytes, start, length);
  }

  private startPartial(head: Buffer, expected: number): void {
    const room = Math.max(head.length, Math.min(expected, FIRST_ALLOCATION_BYTES));
    this.partial = Buffer.allocUnsafe(room);
    this.filled = head.copy(this.partial);
    this.expected = expected;
  }

  private extendPartial(partial: Buffer, bytes: Bytes, start: number, end: number): void {
    this.partial = undefined;
    if (this.expected === 0) {
      // The rest of the fixed header may be as little as one byte, and the packet end with it.
      this.push(Buffer.concat([partial, bytes.buffer.subarray(start, start + 1)]));
      if (start + 1 < end) this.pushRange(bytes, start + 1, end);
      return;
    }
    const taken = Math.min(end - start, this.expected - this.filled);
    let packet = partial;
    if (this.filled + taken > packet.length) {
      packet = Buffer.allocUnsafe(Math.min(this.expected, 2 * (this.filled + taken)));
      partial.copy(packet, 0, 0, this.filled);
    }
    this.filled += bytes.buffer.copy(packet, this.filled, start, start + taken);
    if (this.filled < this.expected) {
      this.partial = packet;
      return;
    }
    this.push(packet);
    if (start + taken < end) this.pushRange(bytes, start + taken, end);
  }
}
