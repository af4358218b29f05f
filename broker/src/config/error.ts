/** A fault in a file that the user wrote: says where, what and why, and needs no stack trace. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';
  readonly code = 'ERR_CONFIG';

  /** `option` is an option's path, such as `listeners[0].port`, or a place such as `line 3`. */
  constructor(at: { file: string; option?: string }, problem: string, options?: ErrorOptions) {
    super([at.file, at.option, problem].filter((part) => part !== undefined).join(': '), options);
  }
}
