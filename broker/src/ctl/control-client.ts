import { randomUUID } from 'node:crypto';
import type { ArgumentsOf, StreamName } from '../admin/commands/table.js';
import type { Response } from '../admin/envelope.js';
import { BROKER_TOPIC } from '../admin/names.js';
import type { Connection } from './connection.js';
import { Exit, Failure } from './failure.js';

/** Sends commands to one `$CONTROL` topic, one at a time. */
export class ControlClient {
  private readonly connection: Connection;
  private readonly topic: string;
  private readonly qos: number;
  private onReply: (payload: Buffer) => void = () => {};

  private constructor(connection: Connection, topic: string) {
    this.connection = connection;
    this.topic = topic;
    this.qos = Math.min(1, connection.broker.maximumQoS ?? 1);
  }

  static async open(connection: Connection, topic: string): Promise<ControlClient> {
    const client = new ControlClient(connection, topic);
    await connection.subscribe([`${topic}/response`], client.qos, ({ payload }) => client.onReply(payload));
    return client;
  }

  /** Gives the response's `data`. */
  async call(command: string, args: object): Promise<unknown> {
    const { connection, topic, qos } = this;
    const correlationData = randomUUID();
    const payload = Buffer.from(JSON.stringify({ commands: [{ ...args, command, correlationData }] }));
    let timer: NodeJS.Timeout | undefined;
    const answered = new Promise<Response>((resolve, reject) => {
      this.onReply = (reply): void => {
        const [response] = (JSON.parse(reply.toString()) as { responses: Response[] }).responses;
        if (response?.correlationData === correlationData || response?.command === '') resolve(response);
      };
      const giveUp = (): void =>
        reject(new Failure(Exit.unreachable, `no reply came; may this user read ${topic}/response?`));
      // The acknowledgement follows the command's end, and the reply should be no later.
      connection.publish({ topic, payload, qos, retain: false }).then(
        () => (timer = setTimeout(giveUp, connection.wire.timeoutSeconds * 1000).unref()),
        (error: Error) => reject(this.explained(error)),
      );
    });
    const { data, error, code } = await Promise.race([answered, connection.wire.lost]);
    clearTimeout(timer);
    if (error !== undefined) throw new Failure(Exit.refused, error, code);
    return data;
  }

  /** Yields a streaming command's result, and asks for each chunk only when the last has been taken. */
  async *stream<Name extends StreamName>(command: Name, args: ArgumentsOf<Name>): AsyncGenerator<Buffer> {
    const handle = (await this.call(command, args as object)) as { stream: string };
    let isDone = false;
    try {
      while (!isDone) {
        const { chunkBase64, done } = (await this.call('readStream', handle)) as {
          chunkBase64: string;
          done: boolean;
        };
        isDone = done;
        if (!done) yield Buffer.from(chunkBase64, 'base64');
      }
    } finally {
      if (!isDone) await this.call('closeStream', handle).catch(() => {});
    }
  }

  private explained(error: Error): Error {
    if (!(error instanceof Failure) || error.code !== 'notAuthorized') return error;
    const other = this.topic === BROKER_TOPIC ? '' : 'dynamic_security must be configured, and ';
    const problem = `not authorized: ${other}commands need the admin socket or a login that may write to ${this.topic}`;
    return new Failure(Exit.refused, problem, error.code);
  }
}
