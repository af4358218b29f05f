import type { Command } from 'commander';
import type { Watched } from '../../admin/commands/messages.js';
import type { ArgumentsOf } from '../../admin/commands/table.js';
import { duration } from '../../admin/durations.js';
import { wholeNumber } from '../options.js';
import { details, table } from '../tables.js';
import { escapeControls, print } from '../terminal.js';
import { placeColumns, TERMS } from './clients.js';
import { addRemote, addSubcommand, type Invocation, PAGE, VHOST } from './define.js';
import { confirm, YES } from './questions.js';

const NOT_TEXT = '(not text)';

function expiry(seconds: number | null): string {
  return seconds === null ? 'never' : `in ${duration(seconds)}`;
}

export function addRetainedCommands(program: Command): void {
  const retained = program.command('retained').description('see and delete retained messages');
  addRemote(retained, 'listRetained', {
    name: 'list',
    summary: 'list retained messages',
    parameters: [{ usage: '[filter]', field: 'filter', help: 'a topic filter (default: #)' }, VHOST, ...PAGE],
    show: ({ messages }) =>
      table(messages, {
        TOPIC: (row) => row.topic,
        QOS: (row) => row.qos,
        BYTES: (row) => row.size,
        EXPIRES: (row) => expiry(row.expiresIn),
        PREVIEW: (row) => row.preview ?? NOT_TEXT,
      }),
  });
  addRemote(retained, 'getRetained', {
    name: 'show',
    summary: 'show a retained message with its properties',
    parameters: [{ usage: '<topic>', field: 'topic', help: 'its topic' }, VHOST],
    show: ({ topic, qos, expiresIn, payload, payloadBase64 = '', properties }) =>
      `${details({
        Topic: topic,
        QoS: qos,
        Expires: expiry(expiresIn),
        'Payload format': properties.payloadFormatIndicator,
        'Content type': properties.contentType,
        'Response topic': properties.responseTopic,
        'Correlation data (Base64)': properties.correlationDataBase64,
        'User properties': properties.userProperties?.map((pair) => pair.join('=')),
        Payload: payload === undefined ? 'not text, so shown as Base64' : undefined,
      })}\n${escapeControls(payload ?? payloadBase64, '\n\t')}\n`,
  });
  addRemote(retained, 'deleteRetained', {
    name: 'delete',
    summary: 'delete retained messages',
    parameters: [{ usage: '<filter>', field: 'filter', help: 'a topic or a filter' }, VHOST, YES],
    async prepare(fields): Promise<undefined> {
      if (!/[+#]/.test(String(fields.filter))) return;
      await confirm(fields, `delete every retained message under ${JSON.stringify(fields.filter)}`);
    },
    show: ({ deleted }) => `Deleted ${deleted} retained message${deleted === 1 ? '' : 's'}.\n`,
  });
}

export function addSubscriptionCommands(program: Command): void {
  const subscription = program.command('subscription').description('see who is subscribed to what');
  addRemote(subscription, 'listSubscriptions', {
    name: 'list',
    summary: 'list the filters that clients are subscribed to',
    parameters: [
      { usage: '--prefix <text>', field: 'filterPrefix', help: 'filters that start with this' },
      VHOST,
      ...PAGE,
    ],
    show: ({ subscriptions }) =>
      table(subscriptions, { FILTER: (row) => row.filter, SUBSCRIBERS: (row) => row.subscribers }),
  });
  addRemote(subscription, 'getSubscribers', {
    name: 'subscribers',
    summary: 'list the clients that are subscribed to exactly this filter',
    parameters: [
      { usage: '<filter>', field: 'filter', help: 'as "subscription list" shows it' },
      VHOST,
      ...PAGE,
    ],
    show: ({ subscribers }) =>
      table(subscribers, { 'CLIENT ID': (row) => row.clientid, ...placeColumns(subscribers), ...TERMS }),
  });
}

function watchedLine(line: Watched): string {
  return 'skipped' in line ? '(more passed unseen)' : `${line.topic} ${line.payload ?? NOT_TEXT}`;
}

/** A second signal ends the process at once, since the first takes away these handlers. */
async function watch({ control, args, fields, isJson }: Invocation): Promise<void> {
  let left = (fields._count as number | undefined) ?? Infinity;
  const stop = (): void => {
    left = 0;
  };
  process.once('SIGINT', stop).once('SIGTERM', stop);
  const decoder = new TextDecoder();
  let unfinished = '';
  for await (const chunk of control.stream('watchMessages', args as ArgumentsOf<'watchMessages'>)) {
    const lines = (unfinished + decoder.decode(chunk, { stream: true })).split('\n');
    unfinished = lines.pop() ?? '';
    for (const json of lines) {
      if (json === '' || left === 0) continue;
      const line = JSON.parse(json) as Watched;
      if (!('skipped' in line)) left--;
      await print(`${escapeControls(isJson ? json : watchedLine(line))}\n`);
    }
    if (left === 0) return;
  }
}

export function addTopicCommands(program: Command): void {
  const topic = program.command('topic').description('browse, watch and publish to the topics of any vhost');
  addRemote(topic, 'listTopics', {
    name: 'list',
    summary: 'list one level of the tree of retained topics',
    parameters: [
      { usage: '[parent]', field: 'parent', help: 'a topic (default: the top level)' },
      VHOST,
      ...PAGE,
    ],
    show: ({ topics }) =>
      table(topics, {
        TOPIC: (row) => row.topic,
        BELOW: (row) => row.below,
        RETAINED: ({ retained }) => retained && (retained.preview ?? NOT_TEXT),
      }),
  });
  const parameters = [
    { usage: '[filter]', field: 'filter', help: 'a topic filter (default: #)' },
    {
      usage: '-C, --count <number>',
      field: '_count',
      help: 'exit after this many',
      parse: wholeNumber(1, 2 ** 32),
    },
    VHOST,
  ];
  addSubcommand(
    topic,
    { name: 'watch', summary: 'print live messages, at most 100 a second', parameters },
    watch,
  );
  addRemote(topic, 'publishMessage', {
    name: 'publish',
    summary: 'publish a message, past any topic rule',
    parameters: [
      { usage: '<topic>', field: 'topic', help: 'where to publish' },
      { usage: '<payload>', field: 'payload', help: 'the text' },
      { usage: '-q, --qos <qos>', field: 'qos', help: '0, 1 or 2 (default: 0)', parse: wholeNumber(0, 2) },
      { usage: '-r, --retain', field: 'retain', help: 'retain it' },
      VHOST,
    ],
  });
}
