import { Bytes } from './bytes.js';
import { malformed } from './reason.js';

/** A half-received packet starts with this much room and doubles, so its claimed size costs nothing. */
const FIRST_ALLOCATION_BYTES = 32 * 1024;

export interface PacketSink {
  /** Sees each fixed header before any body is buffered, and throws to refuse the packet. */
  admit(bytes: Bytes, start: number, bodyStart: number, end: number): void;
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
    if (this.stopped || this.unread !== undefined) {
      this.unread ??= [];
      this.unread.push(chunk);
    } else if (this.partial === undefined) {
      this.split(chunk, 0);
    } else {
      this.extendPartial(this.partial, chunk);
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

  private split(chunk: Buffer, from: number): void {
    const bytes = new Bytes(chunk);
    const { view } = bytes;
    const { length } = chunk;
    let start = from;
    while (start < length && !this.stopped) {
      let bodyStart = start + 1;
      let remaining = 0;
      for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
        if (shift > 21) throw malformed('the remaining length has more than four bytes');
        if (bodyStart === length) {
          this.startPartial(chunk.subarray(start), 0);
          return;
        }
        byte = view.getUint8(bodyStart++);
        remaining |= (byte & 0x7f) << shift;
      }
      const end = bodyStart + remaining;
      this.sink.admit(bytes, start, bodyStart, end);
      if (end > length) {
        this.startPartial(chunk.subarray(start), end - start);
        return;
      }
      if (this.sink.packet(bytes, start, bodyStart, end)) start = end;
    }
    if (start < length) this.push(chunk.subarray(start));
  }

  private startPartial(head: Buffer, expected: number): void {
    const room = Math.max(head.length, Math.min(expected, FIRST_ALLOCATION_BYTES));
    this.partial = Buffer.allocUnsafe(room);
    this.filled = head.copy(this.partial);
    this.expected = expected;
  }

  private extendPartial(partial: Buffer, chunk: Buffer): void {
    this.partial = undefined;
    if (this.expected === 0) {
      this.split(Buffer.concat([partial, chunk]), 0);
      return;
    }
    const taken = Math.min(chunk.length, this.expected - this.filled);
    let packet = partial;
    if (this.filled + taken > packet.length) {
      packet = Buffer.allocUnsafe(Math.min(this.expected, 2 * (this.filled + taken)));
      partial.copy(packet, 0, 0, this.filled);
    }
    this.filled += chunk.copy(packet, this.filled, 0, taken);
    if (this.filled < this.expected) {
      this.partial = packet;
      return;
    }
    this.split(packet, 0);
    if (taken < chunk.length) this.split(chunk, taken);
  }
}
