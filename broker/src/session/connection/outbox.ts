import { Bytes, copyBytes } from '../../mqtt/bytes.js';
import type { ByteSink } from '../../mqtt/publish-encoder.js';
import type { Stats } from '../stats.js';
import type { Transport } from '../transport.js';
import type { WriteBuffers } from './write-buffers.js';

/** Unsent bytes beyond which messages wait in their session's queue instead. */
const HIGH_WATER_BYTES = 1024 * 1024;
const TIGHT_HIGH_WATER_BYTES = 16 * 1024;
const MAX_COPIED_BYTES = 8 * 1024;
const EARLY_FLUSH_BYTES = 256 * 1024;
/** A slow link gets small writes, so that it shows progress well within `write_timeout`. */
const MIN_WRITE_BYTES = 32 * 1024;
const MAX_WRITE_BYTES = 2 * 1024 * 1024;
const SLOW_WRITE_MS = 500;

const NO_BLOCK = Bytes.allocate(0);

class Segment {
  source: Bytes;
  readonly isPooled: boolean;
  start: number;
  end: number;
  next: Segment | undefined;

  constructor(source: Bytes, start: number, end: number, isPooled: boolean) {
    this.source = source;
    this.start = start;
    this.end = end;
    this.isPooled = isPooled;
  }
}

export interface OutboxOwner {
  /** The transport did not take a whole write at once. */
  blocked(): void;
}

/** Gathers one connection's output and writes it once a turn. It holds no buffer while idle. */
export class Outbox implements ByteSink {
  block = NO_BLOCK;
  sentBytes = 0;
  /** Since when the transport has had bytes of ours, by `performance.now()`, or undefined. */
  blockedSinceMs: number | undefined;
  private readonly transport: Transport;
  private readonly buffers: WriteBuffers;
  private readonly stats: Stats;
  private readonly owner: OutboxOwner;
  private head: Segment | undefined;
  private tail: Segment | undefined;
  /** The segment of `block`, while it is the tail and none of it is lent. */
  private open: Segment | undefined;
  /** Forwarded packets that lay side by side, after the tail. They may never need a copy. */
  private run: Bytes | undefined;
  private runStart = 0;
  private runEnd = 0;
  private unsentBytes = 0;
  private lentBytes = 0;
  private lastWriteBytes = 0;
  private maxWriteBytes = 2 * MIN_WRITE_BYTES;
  private isScheduled = false;
  private refersToRead = false;
  private hasFleetingSegment = false;

  constructor(transport: Transport, buffers: WriteBuffers, stats: Stats, owner: OutboxOwner) {
    this.transport = transport;
    this.buffers = buffers;
    this.stats = stats;
    this.owner = owner;
  }

  /** Whether the client has fallen behind, so that no more messages should be written. */
  get isCongested(): boolean {
    if (this.blockedSinceMs === undefined) return false;
    const { memory } = this.buffers;
    return memory.isFull || this.unsentBytes >= (memory.isTight ? TIGHT_HIGH_WATER_BYTES : HIGH_WATER_BYTES);
  }

  reserve(size: number): number {
    if (this.run !== undefined) this.settleRun(false);
    if (this.open === undefined || this.open.end + size > this.block.buffer.length) this.flushIfLarge();
    this.grow(size);
    return this.extend(size);
  }

  forward(source: Bytes, start: number, end: number): void {
    if (source !== this.run || start !== this.runEnd) {
      if (this.run !== undefined) this.settleRun(false);
      this.flushIfLarge();
      this.run = source;
      this.runStart = start;
      if (source.isFleeting && !this.refersToRead) {
        this.refersToRead = true;
        this.buffers.refersToRead(this);
      }
    }
    this.runEnd = end;
    this.grow(end - start);
  }

  write(packet: Buffer): void {
    const at = this.reserve(packet.length);
    this.block.buffer.set(packet, at);
  }

  flush(): void {
    this.isScheduled = false;
    this.writeOut();
  }

  leaveRead(copyOfRead: () => Bytes, isFanOut: boolean): void {
    this.refersToRead = false;
    if (this.run?.isFleeting) {
      if (isFanOut) this.run = copyOfRead();
      else this.settleRun(false);
    }
    if (!this.hasFleetingSegment) return;
    // It is large, so a write of its own costs less than a copy.
    this.writeOut();
    this.hasFleetingSegment = false;
    for (let segment = this.head; segment !== undefined; segment = segment.next) {
      if (!segment.source.isFleeting) continue;
      this.buffers.giveBack(segment.source);
      segment.source = copyOfRead();
      this.buffers.borrow(segment.source);
    }
  }

  drained(): void {
    if (this.blockedSinceMs === undefined) return;
    const wasSlow = performance.now() - this.blockedSinceMs > SLOW_WRITE_MS;
    this.blockedSinceMs = undefined;
    this.finishWrite();
    if (wasSlow) this.maxWriteBytes = MIN_WRITE_BYTES;
    this.writeOut();
  }

  /** Hands the transport all that is left, and ends it. */
  end(): void {
    if (this.run !== undefined) this.settleRun(true);
    const parts = this.parts(this.lentBytes, Infinity);
    if (parts.length > 0) this.transport.write(parts);
    this.stats.bytesSent += this.unsentBytes;
    for (; this.head !== undefined; this.head = this.head.next) this.buffers.giveBack(this.head.source);
    this.tail = undefined;
    this.seal();
    this.blockedSinceMs = undefined;
    this.transport.end();
  }

  private grow(size: number): void {
    this.unsentBytes += size;
    if (this.isScheduled) return;
    this.isScheduled = true;
    this.buffers.flushSoon(this);
  }

  private flushIfLarge(): void {
    if (this.unsentBytes >= EARLY_FLUSH_BYTES) this.writeOut();
    this.buffers.flushIfMuchGathered();
  }

  /** Lengthens the open block, or opens another, and returns where the new bytes go. */
  private extend(size: number): number {
    let { open } = this;
    if (open === undefined || open.end + size > this.block.buffer.length) {
      const wanted = this.buffers.memory.isTight ? 0 : Math.max(this.lastWriteBytes, 4 * (open?.end ?? 0));
      this.block = this.buffers.takeBlock(size, wanted);
      open = this.append(new Segment(this.block, 0, 0, true));
      this.open = open;
    }
    open.end += size;
    return open.end - size;
  }

  private append(segment: Segment): Segment {
    this.buffers.borrow(segment.source);
    if (this.tail === undefined) this.head = segment;
    else this.tail.next = segment;
    this.tail = segment;
    return segment;
  }

  private seal(): void {
    this.open = undefined;
    this.block = NO_BLOCK;
  }

  private settleRun(byReference: boolean): void {
    const { run, runStart, runEnd } = this;
    if (run === undefined) return;
    this.run = undefined;
    const mayLend = !run.isFleeting || this.transport.copiesUnsent === true;
    if (mayLend && (byReference || runEnd - runStart > MAX_COPIED_BYTES)) {
      this.hasFleetingSegment ||= run.isFleeting;
      this.seal();
      this.append(new Segment(run, runStart, runEnd, false));
    } else {
      const at = this.extend(runEnd - runStart);
      copyBytes(run, runStart, runEnd, this.block, at);
    }
  }

  private writeOut(): void {
    this.settleRun(this.head === undefined);
    while (this.head !== undefined && this.blockedSinceMs === undefined) {
      this.seal();
      this.lentBytes = Math.min(this.unsentBytes, this.maxWriteBytes);
      if (this.transport.write(this.parts(0, this.lentBytes))) {
        this.finishWrite();
      } else {
        this.blockedSinceMs = performance.now();
        this.owner.blocked();
      }
    }
  }

  /** The unsent bytes from one offset to another. */
  private parts(from: number, to: number): Buffer[] {
    const parts: Buffer[] = [];
    for (let segment = this.head, offset = 0; segment !== undefined && offset < to; segment = segment.next) {
      const start = segment.start + Math.max(0, from - offset);
      const end = Math.min(segment.end, segment.start + to - offset);
      if (start < end) parts.push(segment.source.buffer.subarray(start, end));
      offset += segment.end - segment.start;
    }
    return parts;
  }

  private finishWrite(): void {
    let left = this.lentBytes;
    this.stats.bytesSent += left;
    this.sentBytes += left;
    this.unsentBytes -= left;
    this.lastWriteBytes = left;
    this.lentBytes = 0;
    if (left === this.maxWriteBytes) this.maxWriteBytes = Math.min(2 * left, MAX_WRITE_BYTES);
    for (; this.head !== undefined && left >= this.head.end - this.head.start; this.head = this.head.next) {
      const { source, start, end, isPooled } = this.head;
      left -= end - start;
      this.buffers.giveBack(source);
      if (isPooled) this.buffers.recycle(source);
    }
    if (this.head === undefined) this.tail = undefined;
    else this.head.start += left;
  }
}
