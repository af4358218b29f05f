import { isUtf8 } from 'node:buffer';

/** Below this, a loop beats the call into native code. */
const NATIVE_COPY_BYTES = 192;

/** A buffer with the view that reads and writes it four bytes at a time. */
export class Bytes {
  readonly buffer: Buffer;
  readonly view: DataView;
  /** How many unsent writes refer to it. */
  borrowers = 0;

  constructor(buffer: Buffer) {
    this.buffer = buffer;
    this.view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  }

  /** Outside Node's shared pool, so keeping it pins nothing else. */
  static allocate(size: number): Bytes {
    return new Bytes(Buffer.allocUnsafeSlow(size));
  }
}

/** Copies a range and returns the offset after the copy. */
export function copyBytes(from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const length = end - start;
  const source = from.view;
  const target = to.view;
  if (length >= NATIVE_COPY_BYTES) {
    from.buffer.copy(to.buffer, at, start, end);
  } else if (length >= 4) {
    for (let index = 0; index < length - 4; index += 4) {
      target.setInt32(at + index, source.getInt32(start + index, true), true);
    }
    target.setInt32(at + length - 4, source.getInt32(end - 4, true), true);
  } else {
    for (let index = 0; index < length; index++) target.setUint8(at + index, source.getUint8(start + index));
  }
  return at + length;
}

export function varintSize(value: number): number {
  if (value < 0x80) return 1;
  if (value < 0x4000) return 2;
  return value < 0x20_0000 ? 3 : 4;
}

/** Writes a Variable Byte Integer and returns the offset after it. */
export function writeVarint(view: DataView, at: number, value: number): number {
  let offset = at;
  let rest = value;
  for (; rest >= 0x80; rest >>>= 7) view.setUint8(offset++, rest | 0x80);
  view.setUint8(offset, rest);
  return offset + 1;
}

/** Whether a range is well-formed UTF-8 without U+0000 [MQTT-1.5.4-1, MQTT-1.5.4-2]. */
export function isMqttText({ buffer, view }: Bytes, start: number, end: number): boolean {
  let seenBits = 0;
  for (let offset = start; offset < end; offset++) {
    const byte = view.getUint8(offset);
    if (byte === 0) return false;
    seenBits |= byte;
  }
  return seenBits < 0x80 || isUtf8(buffer.subarray(start, end));
}
