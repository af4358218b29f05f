import { randomInt } from 'node:crypto';

/** Random, so that clients cannot choose topics that collide. */
const SEED = randomInt(2 ** 30);

function mix(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** A 30-bit hash of a range of bytes. */
export function hashBytes(view: DataView, start: number, end: number): number {
  let hash = mix(SEED, end - start);
  if (end - start >= 4) {
    for (let at = start; at < end - 4; at += 4) hash = mix(hash, view.getInt32(at, true));
    hash = mix(hash, view.getInt32(end - 4, true));
  } else {
    for (let at = start; at < end; at++) hash = mix(hash, view.getUint8(at));
  }
  return mix(hash, SEED) & 0x3fff_ffff;
}
