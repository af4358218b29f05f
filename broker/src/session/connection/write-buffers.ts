import { Bytes } from '../../mqtt/bytes.js';
import type { MemoryBudget } from '../memory.js';
import { readBuffer } from './read-buffer.js';

const BLOCK_SIZES = [512, 4096, 16_384, 65_536];
const MAX_POOLED_BYTES = 4 * 1024 * 1024;
/** A fan-out that has gathered this much is written before the turn ends. */
const MAX_GATHERED_BYTES = 4 * 1024 * 1024;
/** From this many receivers on, one shared copy of a read is cheaper than a part of it for each. */
const FAN_OUT = 8;

export interface Flushable {
  flush(): void;
  /** Gives up every reference to the read buffer. `isFanOut` says that many others have one too. */
  leaveRead(copyOfRead: () => Bytes, isFanOut: boolean): void;
}

/** The buffers that connections gather output in, and the one flush at the end of a turn. */
export class WriteBuffers {
  readonly memory: MemoryBudget;
  private readonly pools: Bytes[][] = BLOCK_SIZES.map(() => []);
  private readonly maxGatheredBytes: number;
  private pooledBytes = 0;
  private gatheredBytes = 0;
  private waiting: Flushable[] = [];
  private isScheduled = false;
  private readonly readers: Flushable[] = [];
  private readLength = 0;
  private readCopy: Bytes | undefined;

  constructor(memory: MemoryBudget) {
    this.memory = memory;
    this.maxGatheredBytes = Math.min(MAX_GATHERED_BYTES, memory.limitBytes / 16);
  }

  flushSoon(outbox: Flushable): void {
    this.waiting.push(outbox);
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(this.endTurn);
  }

  refersToRead(outbox: Flushable): void {
    this.readers.push(outbox);
  }

  /** Called when a read has been handled, before the next one overwrites the read buffer. */
  releaseRead(length: number): void {
    const { readers } = this;
    const isFanOut = readers.length >= FAN_OUT;
    this.readLength = length;
    for (let outbox = readers.pop(); outbox !== undefined; outbox = readers.pop()) {
      outbox.leaveRead(this.copyOfRead, isFanOut);
    }
    this.readCopy = undefined;
  }

  flushIfMuchGathered(): void {
    if (this.gatheredBytes >= this.maxGatheredBytes) this.flushAll();
  }

  /** A block of at least `size` bytes, and of `wanted` if blocks come that large. */
  takeBlock(size: number, wanted: number): Bytes {
    let index = 0;
    while (index < BLOCK_SIZES.length - 1 && (BLOCK_SIZES[index] as number) < Math.max(size, wanted)) index++;
    const blockSize = BLOCK_SIZES[index] as number;
    const pooled = size <= blockSize ? this.pools[index]?.pop() : undefined;
    if (pooled !== undefined) this.pooledBytes -= blockSize;
    const block = pooled ?? Bytes.allocate(Math.max(size, blockSize));
    this.gatheredBytes += block.buffer.length;
    return block;
  }

  recycle(block: Bytes): void {
    const { length } = block.buffer;
    const pool = this.pools[BLOCK_SIZES.indexOf(length)];
    if (pool === undefined || this.pooledBytes + length > MAX_POOLED_BYTES) return;
    this.pooledBytes += length;
    pool.push(block);
  }

  /** Unsent bytes pin their whole buffer, which counts once however many connections wait for it. */
  borrow(bytes: Bytes): void {
    if (bytes.borrowers++ === 0) this.memory.charge(bytes.buffer.length);
  }

  giveBack(bytes: Bytes): void {
    if (--bytes.borrowers === 0) this.memory.charge(-bytes.buffer.length);
  }

  private readonly copyOfRead = (): Bytes => {
    if (this.readCopy === undefined) {
      this.readCopy = Bytes.allocate(this.readLength);
      readBuffer.buffer.copy(this.readCopy.buffer, 0, 0, this.readLength);
    }
    return this.readCopy;
  };

  private readonly endTurn = (): void => {
    this.isScheduled = false;
    this.flushAll();
  };

  private flushAll(): void {
    const outboxes = this.waiting;
    this.waiting = [];
    for (const outbox of outboxes) outbox.flush();
    this.gatheredBytes = 0;
  }
}
