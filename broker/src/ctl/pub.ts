import { createReadStream } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { MAX_REMAINING_LENGTH } from '../mqtt/packet.js';
import { isValidTopic } from '../mqtt/topic.js';
import type { Connection } from './connection.js';
import { Exit, Failure, reading } from './failure.js';
import { logIn } from './login.js';
import { mqttString, readConnectionOptions, wholeNumber } from './options.js';

/** Messages sent before waiting for the broker. */
const BATCH_MESSAGES = 1024;
const [LINE_FEED, CARRIAGE_RETURN] = [0x0a, 0x0d];

interface PubOptions {
  readonly topic: string;
  readonly message?: string;
  readonly file?: string;
  readonly lines?: boolean;
  readonly qos?: number;
  readonly retain?: boolean;
}

function topicName(written: string): string {
  if (isValidTopic(written)) return mqttString(written);
  throw new InvalidArgumentError('A topic is not empty and has no + or #.');
}

/** Yields the payloads that each read completes: one for each line, or one for the whole input. */
export async function* cutPayloads(input: AsyncIterable<Buffer>, byLine: boolean): AsyncGenerator<Buffer[]> {
  let parts: Buffer[] = [];
  let heldBytes = 0;
  for await (const chunk of input) {
    const lines: Buffer[] = [];
    let start = 0;
    for (
      let end = byLine ? chunk.indexOf(LINE_FEED) : -1;
      end !== -1;
      end = chunk.indexOf(LINE_FEED, start)
    ) {
      const line = Buffer.concat([...parts, chunk.subarray(start, end)]);
      lines.push(line.at(-1) === CARRIAGE_RETURN ? line.subarray(0, -1) : line);
      [parts, heldBytes, start] = [[], 0, end + 1];
    }
    parts.push(chunk.subarray(start));
    heldBytes += chunk.length - start;
    if (heldBytes > MAX_REMAINING_LENGTH)
      throw new Failure(Exit.usage, 'the payload is over the 256 MiB that MQTT can carry');
    yield lines;
  }
  if (!byLine || heldBytes > 0) yield [Buffer.concat(parts)];
}

async function publishAll(
  connection: Connection,
  payloads: readonly Buffer[],
  options: PubOptions,
): Promise<void> {
  const { maximumQoS = 2, receiveMaximum = BATCH_MESSAGES } = connection.broker;
  const { topic, qos = Math.min(1, maximumQoS), retain = false } = options;
  const size = qos === 0 ? payloads.length : Math.min(BATCH_MESSAGES, receiveMaximum);
  for (let start = 0; start < payloads.length; start += size) {
    const batch = payloads.slice(start, start + size);
    await Promise.all(batch.map((payload) => connection.publish({ topic, payload, qos, retain })));
  }
  // Nothing else shows that the broker has read a QoS 0 message.
  if (qos === 0 && payloads.length > 0) await connection.ping();
}

async function run(options: PubOptions, command: Command): Promise<void> {
  const { message, file, lines = false } = options;
  const input = (): AsyncIterable<Buffer> => (file === undefined ? process.stdin : createReadStream(file));
  const connection = await logIn(readConnectionOptions(command));
  const batches = message === undefined ? cutPayloads(input(), lines) : [[Buffer.from(message)]].values();
  const publishing = async (): Promise<void> => {
    for (
      let next = await reading(() => batches.next());
      !next.done;
      next = await reading(() => batches.next())
    ) {
      await publishAll(connection, next.value, options);
    }
  };
  await Promise.race([publishing(), connection.wire.lost]);
  await connection.close();
}

export function addPub(program: Command): Command {
  return program
    .command('pub')
    .description('publish a message')
    .requiredOption('-t, --topic <topic>', 'where to publish', topicName)
    .addOption(
      new Option('-m, --message <text>', 'the payload (default: standard input)').conflicts([
        'file',
        'lines',
      ]),
    )
    .option('-f, --file <file>', 'take the payload from a file')
    .option('-l, --lines', 'publish each line of the input as a message')
    .option('-q, --qos <qos>', '0, 1 or 2 (default: 1, if the broker has it)', wholeNumber(0, 2))
    .option('-r, --retain', 'retain it; an empty payload clears the topic')
    .action(run);
}
