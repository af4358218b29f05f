const MIN_SLOTS = 4;
/** The ring grows only while it is at least this full, so one stuck message cannot inflate it. */
const SLOTS_PER_ENTRY = 4;

/** A map for packet ids, which mostly come and go in order: a ring, with a `Map` for those that clash. */
export class PacketIdMap<Value> {
  size = 0;
  private ids: number[] = new Array<number>(MIN_SLOTS).fill(0);
  private slots = new Array<Value | undefined>(MIN_SLOTS).fill(undefined);
  private clashes: Map<number, Value> | undefined = undefined;

  get(packetId: number): Value | undefined {
    const slot = packetId & (this.ids.length - 1);
    return this.ids[slot] === packetId ? this.slots[slot] : this.clashes?.get(packetId);
  }

  set(packetId: number, value: Value): void {
    const slot = packetId & (this.ids.length - 1);
    const occupant = this.ids[slot];
    if (occupant === packetId || (occupant === 0 && !this.clashes?.has(packetId))) {
      if (occupant === 0) this.size++;
      this.ids[slot] = packetId;
      this.slots[slot] = value;
    } else {
      this.setClashing(packetId, value);
    }
  }

  delete(packetId: number): void {
    const slot = packetId & (this.ids.length - 1);
    if (this.ids[slot] === packetId) {
      this.ids[slot] = 0;
      this.slots[slot] = undefined;
      this.size--;
    } else if (this.clashes?.delete(packetId)) {
      if (this.clashes.size === 0) this.clashes = undefined;
      this.size--;
    }
  }

  entries(): [number, Value][] {
    const inRing = this.ids.map((packetId, slot): [number, Value] => [packetId, this.slots[slot] as Value]);
    return [...inRing.filter(([packetId]) => packetId !== 0), ...(this.clashes ?? [])];
  }

  private setClashing(packetId: number, value: Value): void {
    this.clashes ??= new Map();
    if (!this.clashes.has(packetId)) this.size++;
    this.clashes.set(packetId, value);
    const slotCount = this.ids.length * 2;
    if (slotCount > this.size * SLOTS_PER_ENTRY) return;
    const entries = this.entries();
    this.ids = new Array<number>(slotCount).fill(0);
    this.slots = new Array<Value | undefined>(slotCount).fill(undefined);
    this.clashes = undefined;
    this.size = 0;
    for (const [id, each] of entries) this.set(id, each);
  }
}
