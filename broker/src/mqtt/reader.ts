import { type Bytes, isMqttText, varintSize } from './bytes.js';
import { malformed, violation } from './reason.js';

/** Reads MQTT's data types from one packet, never past its end. */
export class Reader {
  bytes: Bytes;
  offset: number;
  end: number;

  constructor(bytes: Bytes, offset: number, end: number) {
    this.bytes = bytes;
    this.offset = offset;
    this.end = end;
  }

  get atEnd(): boolean {
    return this.offset >= this.end;
  }

  /** Steps over some bytes and returns where they start. */
  skip(length: number): number {
    const start = this.offset;
    if (start + length > this.end) throw malformed('a field runs past the end of the packet');
    this.offset = start + length;
    return start;
  }

  uint8(): number {
    return this.bytes.view.getUint8(this.skip(1));
  }

  uint16(): number {
    return this.bytes.view.getUint16(this.skip(2));
  }

  uint32(): number {
    return this.bytes.view.getUint32(this.skip(4));
  }

  varint(): number {
    let value = 0;
    for (let size = 1; size <= 4; size++) {
      const byte = this.uint8();
      value |= (byte & 0x7f) << (7 * (size - 1));
      if (byte < 0x80 && size === varintSize(value)) return value;
      if (byte < 0x80) break;
    }
    throw malformed('a variable byte integer is longer than it may be');
  }

  packetId(): number {
    const packetId = this.uint16();
    if (packetId === 0) throw violation('the packet identifier is 0');
    return packetId;
  }

  /** Checks a string without decoding it, and returns where its characters start. */
  skipText(): number {
    const start = this.skip(this.uint16());
    if (!isMqttText(this.bytes, start, this.offset))
      throw malformed('a string is not valid UTF-8 or holds U+0000');
    return start;
  }

  text(): string {
    return this.bytes.buffer.toString('utf8', this.skipText(), this.offset);
  }

  binary(): Buffer {
    return Buffer.from(this.bytes.buffer.subarray(this.skip(this.uint16()), this.offset));
  }

  expectEnd(): void {
    if (!this.atEnd) throw malformed('the packet has bytes after its last field');
  }
}
