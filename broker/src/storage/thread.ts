import { parentPort, Worker } from 'node:worker_threads';

type Answer = { readonly value: unknown } | { readonly failure: string };
type Callable<Calls> = Record<keyof Calls, (...parameters: never[]) => unknown>;

/** A worker thread whose module runs `answerCalls`. */
export class Thread<Calls extends Callable<Calls>> {
  /** Settles, with the reason, if the thread fails. */
  readonly failed: Promise<string>;
  private readonly worker: Worker;
  private readonly waiting: ((answer: Answer) => void)[] = [];
  private failure: string | undefined;

  constructor(file: string) {
    this.worker = new Worker(file);
    this.worker.on('message', (answer: Answer) => this.waiting.shift()?.(answer));
    this.failed = new Promise((resolve) => {
      this.worker.once('error', ({ message }: Error) =>
        resolve(this.fail(`a storage thread failed: ${message}`)),
      );
    });
  }

  async call<Name extends keyof Calls>(
    name: Name,
    ...parameters: Parameters<Calls[Name]>
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    if (this.failure !== undefined) throw new Error(this.failure);
    this.worker.postMessage([name, parameters]);
    const answer = await new Promise<Answer>((resolve) => this.waiting.push(resolve));
    if ('failure' in answer) throw new Error(answer.failure);
    return answer.value as Awaited<ReturnType<Calls[Name]>>;
  }

  /** Calls that still wait, and later ones, fail with the reason. */
  async end(reason = 'the database is closed'): Promise<void> {
    this.fail(reason);
    await this.worker.terminate();
  }

  private fail(reason: string): string {
    this.failure ??= reason;
    for (const settle of this.waiting.splice(0)) settle({ failure: this.failure });
    return this.failure;
  }
}

/** Runs each call that the parent thread makes, one after the other. */
export function answerCalls<Calls extends Callable<Calls>>(calls: Calls): void {
  let previous: Promise<void> = Promise.resolve();
  parentPort?.on('message', ([name, parameters]: [keyof Calls, never[]]) => {
    previous = previous
      .then(() => calls[name](...parameters))
      .then(
        (value): Answer => ({ value }),
        ({ message }: Error): Answer => ({ failure: message }),
      )
      .then((answer) => parentPort?.postMessage(answer));
  });
}
