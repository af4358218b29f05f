/** Small stored values that are no part of a session, such as users and bans. */
export interface Documents {
  /** Every value of a kind by its key, the uncommitted ones included. */
  all(kind: string): ReadonlyMap<string, string>;
  /**
   * Stores a value, or removes it when undefined, and resolves once that is committed. Calls made
   * in one turn of the event loop commit together.
   */
  put(kind: string, key: string, value: string | undefined): Promise<void>;
}

/** Documents that last as long as the process. */
export class MemoryDocuments implements Documents {
  private readonly kinds = new Map<string, Map<string, string>>();

  all(kind: string): Map<string, string> {
    const values = this.kinds.get(kind) ?? new Map<string, string>();
    this.kinds.set(kind, values);
    return values;
  }

  async put(kind: string, key: string, value: string | undefined): Promise<void> {
    if (value === undefined) this.all(kind).delete(key);
    else this.all(kind).set(key, value);
  }
}
