import type { Binary, ColumnType, Value } from '../tables.js';

export const SQL_TYPES: Record<ColumnType, string> = { integer: 'int8', text: 'text', bytes: 'bytea' };
const TYPE_IDS: Record<ColumnType, number> = { integer: 20, text: 25, bytes: 17 };
const HEADER_BYTES = 20;
const NULL_LENGTH = -1;

function sizeOf(value: Value, type: ColumnType): number {
  if (value === null) return 0;
  if (typeof value === 'number') return 8;
  return type === 'text' ? Buffer.byteLength(value) : value.length;
}

function writeBytes(buffer: Buffer, at: number, value: Binary, type: ColumnType): number {
  if (typeof value === 'string') return buffer.write(value, at, type === 'text' ? 'utf8' : 'latin1');
  buffer.set(value, at);
  return value.length;
}

/** An array parameter in PostgreSQL's binary form, which neither side has to escape or parse. */
export function binaryArray(values: readonly Value[], type: ColumnType): Buffer {
  let size = HEADER_BYTES + 4 * values.length;
  for (const value of values) size += sizeOf(value, type);
  const buffer = Buffer.allocUnsafe(size);
  const view = new DataView(buffer.buffer, buffer.byteOffset, size);
  // Dimensions, whether there may be nulls, the element type, the length and the first index.
  [1, 1, TYPE_IDS[type], values.length, 1].forEach((field, index) => {
    view.setInt32(4 * index, field);
  });
  let at = HEADER_BYTES;
  for (const value of values) {
    let length = NULL_LENGTH;
    if (typeof value === 'number') {
      view.setInt32(at + 4, Math.floor(value / 2 ** 32));
      view.setUint32(at + 8, value >>> 0);
      length = 8;
    } else if (value !== null) {
      length = writeBytes(buffer, at + 4, value, type);
    }
    view.setInt32(at, length);
    at += 4 + Math.max(length, 0);
  }
  return buffer;
}
