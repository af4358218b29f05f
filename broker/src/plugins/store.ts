import sortedBtree from 'sorted-btree';

const MAX_BYTES = 16 * 1024 * 1024;
const ENTRY_BYTES = 64;

function sizeOf(key: string, value: Uint8Array | undefined): number {
  return value === undefined ? 0 : ENTRY_BYTES + Buffer.byteLength(key) + value.length;
}

/** One plugin's key-value store. */
export class Store {
  usedBytes = 0;
  private readonly entries = new sortedBtree.default<string, Uint8Array>();

  get(key: string): Uint8Array | undefined {
    return this.entries.get(key);
  }

  /** Gives the reason for a refusal, which leaves the old value. */
  set(key: string, value: Uint8Array): string | undefined {
    const usedBytes = this.usedBytes - sizeOf(key, this.entries.get(key)) + sizeOf(key, value);
    if (usedBytes > MAX_BYTES) return `the key-value store is full: it holds ${MAX_BYTES} bytes`;
    this.usedBytes = usedBytes;
    this.entries.set(key, value);
    return undefined;
  }

  delete(key: string): void {
    this.usedBytes -= sizeOf(key, this.entries.get(key));
    this.entries.delete(key);
  }

  list(prefix: string): string[] {
    const keys: string[] = [];
    for (const key of this.entries.keys(prefix)) {
      if (!key.startsWith(prefix)) break;
      keys.push(key);
    }
    return keys;
  }
}
