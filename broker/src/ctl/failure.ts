export const Exit = { done: 0, refused: 1, unreachable: 2, usage: 3 } as const;

/** Ends the command with a message and an exit status. */
export class Failure extends Error {
  override readonly name = 'Failure';
  readonly status: number;
  /** For `--json`, such as `notAuthorized`. */
  readonly code: string | undefined;

  constructor(status: number, problem: string, code?: string) {
    super(problem);
    this.status = status;
    this.code = code;
  }
}

/** Runs a step that reads what the user named, and makes its failure one of usage. */
export async function reading<T>(step: () => T | Promise<T>): Promise<T> {
  try {
    return await step();
  } catch (error) {
    throw new Failure(Exit.usage, (error as Error).message);
  }
}
