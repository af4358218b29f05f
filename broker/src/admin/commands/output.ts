import { AdminError } from '../command.js';

const MAX_OPEN_OUTPUTS = 16;

let openCount = 0;

/** The result of a streaming command. Whoever has one must close it. */
export class Output {
  readonly mediaType: string;
  private readonly closing = new AbortController();
  private readonly stopped: AbortSignal;
  private readonly chunks: AsyncIterator<Buffer>;
  private first: IteratorResult<Buffer> | undefined;

  private constructor(
    mediaType: string,
    stopped: AbortSignal,
    make: (signal: AbortSignal) => AsyncIterable<Buffer>,
  ) {
    this.mediaType = mediaType;
    this.stopped = stopped;
    this.chunks = make(this.closing.signal)[Symbol.asyncIterator]();
    stopped.addEventListener('abort', this.close);
    openCount++;
  }

  /** Waits for the first chunk, so that a command that cannot begin fails as any other does. */
  static async open(
    mediaType: string,
    stopped: AbortSignal,
    make: (signal: AbortSignal) => AsyncIterable<Buffer>,
  ): Promise<Output> {
    if (openCount >= MAX_OPEN_OUTPUTS)
      throw new AdminError('unavailable', `${openCount} streams are already open`);
    const output = new Output(mediaType, stopped, make);
    try {
      output.first = await output.chunks.next();
    } catch (error) {
      output.close();
      throw error;
    }
    return output;
  }

  /** Undefined at the end. A result that was cut short throws instead. */
  async next(): Promise<Buffer | undefined> {
    const { first } = this;
    this.first = undefined;
    const { done, value } = first ?? (await this.chunks.next());
    this.stopped.throwIfAborted();
    this.closing.signal.throwIfAborted();
    return done ? undefined : value;
  }

  readonly close = (): void => {
    if (this.closing.signal.aborted) return;
    openCount--;
    this.stopped.removeEventListener('abort', this.close);
    this.closing.abort();
    this.chunks.return?.().catch(() => {});
  };
}
