import { Bytes, copyBytes } from '../mqtt/bytes.js';
import { hashBytes } from './hash.js';

const SLOT_COUNT = 32_768;
const MIN_KEY_BYTES = 8;
const MAX_KEY_BYTES = 128;
/** One miss in this many evicts an entry, so a scan over endless topics makes little garbage. */
const MISSES_PER_EVICTION = 64;

/** A fixed number of values by topic, looked up from the topic's bytes where they arrived. */
export class TopicCache<Value> {
  private readonly keys = Bytes.allocate(SLOT_COUNT * MAX_KEY_BYTES);
  /** The hash and the key's length for each slot, side by side. A length of 0 is an empty slot. */
  private readonly tags = new Int32Array(SLOT_COUNT * 2);
  private readonly values = new Array<Value | undefined>(SLOT_COUNT).fill(undefined);
  private misses = 0;
  private lastHash = 0;
  private lastScope = 0;
  private wasHit = false;

  /** `scope` is a number below 2^30 that keeps equal topics of different vhosts apart. */
  get({ view }: Bytes, start: number, end: number, scope: number): Value | undefined {
    const length = end - start;
    if (length < MIN_KEY_BYTES || length > MAX_KEY_BYTES) return undefined;
    // Messages come in bursts on one topic, and comparing is cheaper than hashing.
    if (this.wasHit && scope === this.lastScope && this.holds(this.lastHash, view, start, end)) {
      return this.values[this.lastHash & (SLOT_COUNT - 1)];
    }
    const hash = hashBytes(view, start, end) ^ scope;
    this.lastHash = hash;
    this.lastScope = scope;
    this.wasHit = this.holds(hash, view, start, end);
    return this.wasHit ? this.values[hash & (SLOT_COUNT - 1)] : undefined;
  }

  /** Whether the topic that `get` just missed is worth a slot. */
  admits(length: number): boolean {
    if (length < MIN_KEY_BYTES || length > MAX_KEY_BYTES) return false;
    const slot = this.lastHash & (SLOT_COUNT - 1);
    return this.tags[slot * 2 + 1] === 0 || ++this.misses % MISSES_PER_EVICTION === 0;
  }

  /** Stores a value for the topic that was just admitted, and returns the one it evicts. */
  set(source: Bytes, start: number, end: number, value: Value): Value | undefined {
    const slot = this.lastHash & (SLOT_COUNT - 1);
    const evicted = this.values[slot];
    copyBytes(source, start, end, this.keys, slot * MAX_KEY_BYTES);
    this.tags[slot * 2] = this.lastHash;
    this.tags[slot * 2 + 1] = end - start;
    this.values[slot] = value;
    return evicted;
  }

  clear(): void {
    this.tags.fill(0);
    this.values.fill(undefined);
  }

  /** Compares eight bytes at a time as doubles. That is exact, as a key has no zero byte; a NaN only misses. */
  private holds(hash: number, view: DataView, start: number, end: number): boolean {
    const slot = hash & (SLOT_COUNT - 1);
    if (this.tags[slot * 2] !== hash || this.tags[slot * 2 + 1] !== end - start) return false;
    const keys = this.keys.view;
    const shift = slot * MAX_KEY_BYTES - start;
    if (view.getFloat64(end - 8, true) !== keys.getFloat64(end - 8 + shift, true)) return false;
    for (let at = start; at < end - 8; at += 8) {
      if (view.getFloat64(at, true) !== keys.getFloat64(at + shift, true)) return false;
    }
    return true;
  }
}
