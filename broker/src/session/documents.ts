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
