import { isUtf8 } from 'node:buffer';

/** Below this, a loop beats the call into native code. */
const NATIVE_COPY_BYTES = 192;

/** A buffer with the view that reads and writes it several bytes at a time. */
export class Bytes {
  readonly buffer: Buffer;
  readonly view: DataView;
  /** The next read overwrites it, so whatever is needed later must be copied. */
  readonly isFleeting: boolean;
  /** How many unsent writes refer to it. */
  borrowers = 0;

  constructor(buffer: Buffer, isFleeting = false) {
    this.isFleeting = isFleeting;
    this.buffer = buffer;
    this.view = new DataView(buffer.buffer, buffer.byteOffset, buffer.length);
  }

  /** Outside Node's shared pool, so keeping it pins nothing else. */
  static allocate(size: number): Bytes {
    return new Bytes(Buffer.allocUnsafeSlow(size));
  }
}

/** A double moves eight bytes exactly, unless they spell a NaN, whose bits the engine may change. */
function copyEight(source: DataView, from: number, target: DataView, to: number): void {
  const eight = source.getFloat64(from, true);
  if (!Number.isNaN(eight)) {
    target.setFloat64(to, eight, true);
  } else {
    target.setInt32(to, source.getInt32(from));
    target.setInt32(to + 4, source.getInt32(from + 4));
  }
}

/** Copies a range and returns the offset after the copy. */
export function copyBytes(from: Bytes, start: number, end: number, to: Bytes, at: number): number {
  const length = end - start;
  const source = from.view;
  const target = to.view;
  if (length >= NATIVE_COPY_BYTES) {
    from.buffer.copy(to.buffer, at, start, end);
  } else if (length >= 8) {
    for (let index = 0; index < length - 8; index += 8) copyEight(source, start + index, target, at + index);
    copyEight(source, end - 8, target, at + length - 8);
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
