import { varintSize, writeVarint } from './bytes.js';

const varintScratch = Buffer.alloc(4);
const varintView = new DataView(varintScratch.buffer, varintScratch.byteOffset, 4);

/** Builds a packet from MQTT's data types. Throws a RangeError for a value that does not fit. */
export class Writer {
  private buffer = Buffer.allocUnsafe(32);
  private length = 0;

  private claim(size: number): number {
    const start = this.length;
    this.length += size;
    if (this.length > this.buffer.length) this.buffer = Buffer.concat([this.buffer], this.length * 2);
    return start;
  }

  private integer(value: number, size: number): this {
    const at = this.claim(size);
    this.buffer.writeUIntBE(value, at, size);
    return this;
  }

  uint8(value: number): this {
    return this.integer(value, 1);
  }

  uint16(value: number): this {
    return this.integer(value, 2);
  }

  uint32(value: number): this {
    return this.integer(value, 4);
  }

  varint(value: number): this {
    writeVarint(varintView, 0, value);
    for (let index = 0; index < varintSize(value); index++) this.uint8(varintView.getUint8(index));
    return this;
  }

  raw(bytes: Uint8Array): this {
    const at = this.claim(bytes.length);
    this.buffer.set(bytes, at);
    return this;
  }

  binary(bytes: Uint8Array): this {
    return this.uint16(bytes.length).raw(bytes);
  }

  text(text: string): this {
    return this.binary(Buffer.from(text));
  }

  /** Bytes after their length as a variable byte integer. */
  section(bytes: Uint8Array): this {
    return this.varint(bytes.length).raw(bytes);
  }

  finish(): Buffer {
    return this.buffer.subarray(0, this.length);
  }
}
