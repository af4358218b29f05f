import { type Command, InvalidArgumentError } from 'commander';
import { messageJson } from '../mqtt/message-json.js';
import type { PublishFrame } from '../mqtt/publish-frame.js';
import { parseFilter } from '../mqtt/topic.js';
import { Exit, Failure } from './failure.js';
import { logIn } from './login.js';
import { mqttString, readConnectionOptions, seconds, wholeNumber } from './options.js';
import { escapeControls } from './terminal.js';

const NEWLINE = Buffer.from('\n');

interface SubOptions {
  readonly topic: readonly string[];
  readonly qos: number;
  readonly verbose?: boolean;
  readonly count?: number;
  readonly wait?: number;
}

function addFilter(written: string, earlier: readonly string[] = []): string[] {
  if (parseFilter(written) !== undefined) return [...earlier, mqttString(written)];
  throw new InvalidArgumentError('In a filter, + and # fill a whole level, and # is the last.');
}

function asJson(message: PublishFrame): string {
  return escapeControls(JSON.stringify(messageJson(message)));
}

/** A pipe or a file gets the payload's very bytes; a terminal gets them made harmless. */
function formatter(json: boolean, verbose: boolean): (message: PublishFrame) => Buffer[] {
  if (json) return (message): Buffer[] => [Buffer.from(asJson(message)), NEWLINE];
  return (message): Buffer[] => {
    const payload = process.stdout.isTTY
      ? Buffer.from(escapeControls(message.payload.toString(), '\n\t'))
      : message.payload;
    return verbose
      ? [Buffer.from(`${escapeControls(message.topic)} `), payload, NEWLINE]
      : [payload, NEWLINE];
  };
}

async function run(
  { topic, qos, verbose = false, count = Infinity, wait }: SubOptions,
  command: Command,
): Promise<void> {
  const connection = await logIn(readConnectionOptions(command));
  const { stream, lost } = connection.wire;
  const format = formatter(command.optsWithGlobals().json === true, verbose);
  let unwritten: Buffer[] = [];
  let received = 0;
  // Runs after each read, so a burst of messages is one write, and a slow reader slows the broker.
  const flush = (): void => {
    if (unwritten.length > 0 && !process.stdout.write(Buffer.concat(unwritten))) stream.pause();
    unwritten = [];
  };
  stream.on('data', flush);
  process.stdout.on('drain', () => stream.resume());
  const finished = new Promise<void>((resolve, reject) => {
    const stop = (): void => resolve();
    process.on('SIGINT', stop).on('SIGTERM', stop);
    // A reader that has had enough, such as `head`, is no fault.
    process.stdout.on('error', (error: NodeJS.ErrnoException) =>
      error.code === 'EPIPE' ? stop() : reject(error),
    );
    const giveUp = (): void =>
      reject(new Failure(Exit.unreachable, `${received} of ${count} messages came within ${wait} s`));
    if (wait !== undefined) setTimeout(count === Infinity ? stop : giveUp, wait * 1000);
    const onMessage = (message: PublishFrame): void => {
      if (received === count) return;
      unwritten.push(...format(message));
      if (++received === count) stop();
    };
    connection.subscribe(topic, qos, onMessage).catch(reject);
  });
  await Promise.race([finished, lost]);
  await connection.close();
}

export function addSub(program: Command): Command {
  return program
    .command('sub')
    .description('print the messages of some topics')
    .requiredOption('-t, --topic <filter>', 'what to subscribe to; repeatable', addFilter)
    .option('-q, --qos <qos>', '0, 1 or 2', wholeNumber(0, 2), 1)
    .option('-v, --verbose', 'print the topic before each payload')
    .option('-C, --count <number>', 'exit after this many messages', wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option('-W, --wait <seconds>', 'exit after this long; with status 2 if --count was not reached', seconds)
    .action(run);
}
