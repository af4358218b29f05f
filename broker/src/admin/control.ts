import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { ControlRequest } from '../session/access.js';
import { AdminError, parseArguments } from './command.js';
import type { Output } from './commands/output.js';
import { requireGrant, runCommand } from './commands/run.js';
import type { Caller, CommandContext } from './context.js';
import { formatResponses, runEnvelope } from './envelope.js';
import { BROKER_TOPIC } from './names.js';

const MAX_CHUNK_BYTES = 1_048_576;
const STREAM_IDLE_MS = 60_000;

const streamArguments = z.strictObject({ stream: z.string() });

interface OpenStream {
  readonly output: Output;
  readonly command: string;
  readonly owner: string;
  readonly idleTimer: NodeJS.Timeout;
  unread: Buffer;
}

/** Serves `$CONTROL/broker/v1`. A streamed result is fetched a chunk at a time, which paces it. */
export class ControlService {
  private readonly streams = new Map<string, OpenStream>();

  async serve(request: ControlRequest, context: CommandContext): Promise<void> {
    const run = (name: string, args: object): Promise<unknown> => this.run(context, name, args);
    const responses = await runEnvelope(request.payload, run, ({ message, code }) => ({
      error: message,
      code,
    }));
    request.reply(formatResponses(responses));
  }

  private async run(context: CommandContext, name: string, args: object): Promise<unknown> {
    const owner = context.caller.name;
    if (name === 'readStream') return this.read(this.find(args, owner), context.caller);
    if (name === 'closeStream') return this.close(this.find(args, owner));
    const { data, output } = await runCommand(context, name, args);
    if (output === undefined) return data;
    const stream = randomUUID();
    const idleTimer = setTimeout(() => this.close(stream), STREAM_IDLE_MS).unref();
    this.streams.set(stream, { output, command: name, owner, idleTimer, unread: Buffer.alloc(0) });
    return { stream };
  }

  private find(args: object, owner: string): string {
    const { stream } = parseArguments(streamArguments, args);
    if (this.streams.get(stream)?.owner === owner) return stream;
    throw new AdminError('notFound', 'there is no such stream, or it was left unread for too long');
  }

  private async read(id: string, caller: Caller): Promise<{ chunkBase64: string; done: boolean }> {
    const stream = this.streams.get(id) as OpenStream;
    await requireGrant(caller, `${BROKER_TOPIC}/${stream.command}`);
    stream.idleTimer.refresh();
    const bytes =
      stream.unread.length > 0
        ? stream.unread
        : await stream.output.next().catch((error: unknown) => {
            this.close(id);
            throw error;
          });
    if (bytes === undefined) this.close(id);
    else stream.unread = bytes.subarray(MAX_CHUNK_BYTES);
    return { chunkBase64: bytes?.toString('base64', 0, MAX_CHUNK_BYTES) ?? '', done: bytes === undefined };
  }

  private close(id: string): void {
    const stream = this.streams.get(id);
    this.streams.delete(id);
    clearTimeout(stream?.idleTimer);
    stream?.output.close();
  }
}
