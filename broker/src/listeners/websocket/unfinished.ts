export interface UnfinishedHolder {
  /** Bytes of a WebSocket message whose end has not arrived. */
  readonly unfinishedBytes: number;
  evict(): void;
}

/** Bounds what `ws` holds for all clients together, since it passes on only whole messages. */
export class UnfinishedMessages {
  private readonly limitBytes: number;
  private readonly holders = new Map<UnfinishedHolder, number>();
  private totalBytes = 0;

  constructor(limitBytes: number) {
    this.limitBytes = limitBytes;
  }

  /** Notes what a client holds now. Past the limit the largest holder goes, so hoarders cannot crowd others out. */
  update(holder: UnfinishedHolder): void {
    this.release(holder);
    if (holder.unfinishedBytes <= 0) return;
    this.holders.set(holder, holder.unfinishedBytes);
    this.totalBytes += holder.unfinishedBytes;
    if (this.totalBytes <= this.limitBytes) return;
    let largest = holder;
    for (const other of this.holders.keys())
      if (other.unfinishedBytes > largest.unfinishedBytes) largest = other;
    this.release(largest);
    largest.evict();
  }

  release(holder: UnfinishedHolder): void {
    const bytes = this.holders.get(holder);
    if (bytes === undefined) return;
    this.totalBytes -= bytes;
    this.holders.delete(holder);
  }
}
