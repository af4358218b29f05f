/** Hands out row ids, and tells which of those that records carry still stand for a row. */
export class Ids {
  last: number;
  private firstValid = 1;

  constructor(last: number) {
    this.last = last;
  }

  next(): number {
    return ++this.last;
  }

  isStored(id: number): boolean {
    return id >= this.firstValid;
  }

  /** From now on every record counts as new. */
  voidAll(): void {
    this.firstValid = this.last + 1;
  }
}
