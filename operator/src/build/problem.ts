/** Something that only a user can put right. It becomes a condition, so it never holds a secret value. */
export class Problem extends Error {
  override readonly name = 'Problem';
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** For `catch`: a problem becomes the result, and any other error goes on. */
export function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}
