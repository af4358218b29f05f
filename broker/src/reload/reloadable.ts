/** Something loaded from files that can change while the broker runs. */
export interface Reloadable {
  /** Names it in logs and reports, such as `password-file` or `tls`. */
  readonly item: string;
  readonly paths: readonly string[];
  /** Throws, leaving the old contents in force, when the files are bad. */
  reload(): void | Promise<void>;
}

/** Adds an item to the one reload path. The result takes it out again. */
export type RegisterReloadable = (reloadable: Reloadable) => () => void;
