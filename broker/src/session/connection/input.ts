import type { Bytes } from '../../mqtt/bytes.js';
import { ProtocolError, Reason } from '../../mqtt/reason.js';
import { type PacketSink, PacketSplitter } from '../../mqtt/splitter.js';
import type { Awaitable } from '../access.js';
import type { CommitWaiter } from '../commits.js';
import type { Runtime } from '../runtime.js';
import type { Transport } from '../transport.js';

/** Smaller half-received packets are too cheap to be worth a connection. */
const EVICTABLE_BYTES = 2048;
const SHARE_OF_MEMORY = 0.25;

export interface InputOwner extends PacketSink {
  fail(error: unknown): void;
  /** Every packet that had arrived has been handled after a wait. */
  caughtUp(): void;
}

/** Keeps half-received packets to a share of the memory budget, at the cost of the longest stalled. */
export class PartialPackets {
  private readonly runtime: Runtime;
  private readonly sizes = new Map<Input, number>();
  private totalBytes = 0;

  constructor(runtime: Runtime) {
    this.runtime = runtime;
  }

  /** Called after each read that leaves or ends a large half-received packet. */
  update(input: Input, bytes: number): void {
    this.totalBytes -= this.sizes.get(input) ?? 0;
    this.sizes.delete(input);
    if (bytes <= EVICTABLE_BYTES) return;
    this.sizes.set(input, bytes);
    this.totalBytes += bytes;
    const { memory, losses } = this.runtime;
    for (const stalled of this.sizes.keys()) {
      if (stalled === input || this.totalBytes <= memory.limitBytes * SHARE_OF_MEMORY) return;
      losses.refusedForMemory('closed a connection with a half-sent packet: memory is short', undefined);
      stalled.owner.fail(new ProtocolError(Reason.serverBusy, 'half-sent packets are over max_memory_bytes'));
    }
  }
}

/** The receiving side of a connection. While one packet waits for something, the rest wait behind it. */
export class Input implements CommitWaiter {
  readonly owner: InputOwner;
  isClosed = false;
  private readonly transport: Transport;
  private readonly runtime: Runtime;
  private readonly partials: PartialPackets;
  private readonly splitter: PacketSplitter;
  private chargedBytes = 0;
  private transportBytes = 0;
  private isTransportPaused = false;
  private awaited: { readonly ticket: number; readonly next: (() => void) | undefined } | undefined;

  constructor(transport: Transport, owner: InputOwner, runtime: Runtime, partials: PartialPackets) {
    this.transport = transport;
    this.owner = owner;
    this.runtime = runtime;
    this.partials = partials;
    this.splitter = new PacketSplitter(owner);
  }

  get isWaiting(): boolean {
    return this.splitter.stopped;
  }

  get hasUnread(): boolean {
    return this.splitter.unreadBytes > 0;
  }

  receive(bytes: Bytes, length: number): void {
    if (this.isClosed) return;
    // Most waits end before more arrives, so the socket is only paused once it does.
    if (this.splitter.stopped) {
      this.isTransportPaused = true;
      this.transport.pause();
    }
    try {
      this.splitter.pushRange(bytes, 0, length);
      this.account();
    } catch (error) {
      this.owner.fail(error);
    }
  }

  holding(bytes: number): void {
    this.transportBytes = bytes;
    this.account();
  }

  /** Goes on with the value: at once, or after a wait if it is a promise. */
  after<Value>(value: Awaitable<Value>, next?: (value: Value) => void): void {
    if (!(value instanceof Promise)) {
      next?.(value);
      return;
    }
    this.splitter.stopped = true;
    value.then(
      (settled) => this.resume(() => next?.(settled)),
      (error: unknown) => this.owner.fail(error),
    );
  }

  afterCommit(ticket: number, next?: () => void): void {
    if (!this.runtime.commits.isPending(ticket)) {
      next?.();
      return;
    }
    this.splitter.stopped = true;
    this.awaited = { ticket, next };
    this.runtime.commits.wait(this);
  }

  committed(): void {
    const { awaited } = this;
    if (awaited !== undefined) this.resume(() => this.afterCommit(awaited.ticket, awaited.next));
  }

  close(): void {
    this.isClosed = true;
    this.splitter.discard();
    this.runtime.commits.forget(this);
    this.account();
  }

  private resume(step: () => void): void {
    if (this.isClosed) return;
    this.splitter.stopped = false;
    this.awaited = undefined;
    try {
      step();
      this.splitter.run();
      this.account();
    } catch (error) {
      this.owner.fail(error);
    }
    if (this.splitter.stopped) return;
    if (this.isTransportPaused) this.transport.resume();
    this.isTransportPaused = false;
    this.owner.caughtUp();
  }

  private account(): void {
    const partialBytes = this.isClosed ? 0 : this.splitter.partialBytes + this.transportBytes;
    const bytes = this.isClosed ? 0 : partialBytes + this.splitter.unreadBytes;
    const before = this.chargedBytes;
    this.chargedBytes = bytes;
    this.runtime.memory.charge(bytes - before);
    if (Math.max(bytes, before) > EVICTABLE_BYTES) this.partials.update(this, partialBytes);
  }
}
