/** Something loaded from files that can change while the broker runs. */
export interface Reloadable {
  /** Names it in logs and reports, such as `password-file` or `tls`. */
  readonly item: string;
  readonly paths: readonly string[];
  /** Throws, leaving the old contents in force, when the files are bad. */
  reload(): void | Promise<void>;
}

/**
 * Adds an item to the one reload path. The result takes it out again. What the files hold at this call
 * counts as loaded, so call it before reading them, or a change in between is never noticed.
 */
export type RegisterReloadable = (reloadable: Reloadable) => () => void;
