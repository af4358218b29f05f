import type { Version } from '../support/index.js';

/** Builders for packets that a codec would refuse to write. A number is one byte; a string gets its length. */
export type Part = number | string | Buffer;

export function u16(value: number): Buffer {
  return Buffer.from([value >> 8, value & 0xff]);
}

export function u32(value: number): Buffer {
  return Buffer.concat([u16(value >>> 16), u16(value & 0xffff)]);
}

export function varint(value: number): Buffer {
  return value < 0x80 ? Buffer.of(value) : bytes(0x80 | (value & 0x7f), varint(value >> 7));
}

export function prefixed(content: Buffer): Buffer {
  return Buffer.concat([u16(content.length), content]);
}

export function bytes(...parts: Part[]): Buffer {
  const toBuffer = (part: Part) => {
    if (typeof part === 'number') return Buffer.of(part);
    return typeof part === 'string' ? prefixed(Buffer.from(part)) : part;
  };
  return Buffer.concat(parts.map(toBuffer));
}

export function properties(...parts: Part[]): Buffer {
  const content = bytes(...parts);
  return bytes(varint(content.length), content);
}

export function packet(firstByte: number, ...parts: Part[]): Buffer {
  return bytes(firstByte, properties(...parts));
}

/** An empty property list on MQTT 5, and nothing before it. */
export function noProperties(version: Version): Buffer {
  return version === 5 ? properties() : bytes();
}

/** A CONNECT with these flags, no keep-alive, and `rest` from the properties on. */
export function connectBytes(version: Version, flags: number, ...rest: Part[]): Buffer {
  return packet(0x10, version === 3 ? 'MQIsdp' : 'MQTT', version, flags, u16(0), ...rest);
}

/** Strings that no MQTT version allows. */
export const BAD_STRINGS = {
  'U+0000': prefixed(Buffer.from('a\0b')),
  'a surrogate': prefixed(Buffer.of(0x61, 0xed, 0xa0, 0x80)),
  'an overlong sequence': prefixed(Buffer.of(0xc0, 0xaf)),
  'a cut sequence': prefixed(Buffer.of(0x61, 0xe2, 0x82)),
  'a code point above U+10FFFF': prefixed(Buffer.of(0xf4, 0x90, 0x80, 0x80)),
};
