import { z } from 'zod';
import { messageJson, textOfStart } from '../../mqtt/message-json.js';
import { type Message, Publication } from '../../session/message.js';
import type { Vhost } from '../../session/vhost.js';
import { AdminError } from '../command.js';
import type { ServingContext } from '../context.js';
import { forEachInSlices } from '../slices.js';
import { sortedPage } from '../sorted-page.js';
import { change, query } from './define.js';
import { mqttText, PAGE, TOTAL, topicFilter, topicName, vhostField } from './fields.js';
import { messageSchema } from './messages.js';
import { committed, ticketOf, vhostNamed } from './state.js';

const PREVIEW_BYTES = 64;
const MAX_STEPS = 16;

/** Yields undefined now and then, so that a long search that finds nothing still gives way. */
function* matching({ retained }: Vhost, filter: string): Generator<Message | undefined> {
  const cursor = retained.match(filter);
  while (!cursor.done) {
    const message = cursor.next(MAX_STEPS);
    yield message?.hasExpired ? undefined : message;
  }
}

/** The topic with one character for each byte, which sorts as well and is much cheaper than decoding it. */
function topicBytes({ body, topicLength }: Message): string {
  return typeof body === 'string'
    ? body.slice(0, topicLength)
    : body.buffer.toString('latin1', 0, topicLength);
}

function* allRetained(vhost: Vhost): Generator<Message | undefined> {
  for (const level of vhost.retained.firstLevels()) {
    if (level.startsWith('$')) yield* matching(vhost, `${level}/#`);
    else yield undefined;
  }
  yield* matching(vhost, '#');
}

const opened = new Publication();

const summarySchema = z.object({
  topic: z.string(),
  qos: z.int(),
  size: z.int().describe('Bytes of payload'),
  expiresIn: z.int().nullable(),
  preview: z.string().nullable().describe(`The first ${PREVIEW_BYTES} bytes; null unless they are UTF-8`),
});

function summaryOf(message: Message): z.output<typeof summarySchema> {
  const { topic, qos, payload, expirySeconds = null } = opened.open(message);
  return {
    topic,
    qos,
    size: payload.length,
    expiresIn: expirySeconds,
    preview: textOfStart(payload, PREVIEW_BYTES),
  };
}

/** Gives their number, once the deletion is stored. */
export async function deleteRetained(serving: ServingContext, vhost: Vhost, filter: string): Promise<number> {
  const doomed: Message[] = [];
  await forEachInSlices(matching(vhost, filter), (message) => message && doomed.push(message));
  let ticket = 0;
  await forEachInSlices(doomed, ({ topic }) => {
    ticket = Math.max(
      ticket,
      ticketOf(serving, () => vhost.retained.delete(topic)),
    );
  });
  await committed(serving, ticket);
  return doomed.length;
}

interface Branch {
  readonly key: string;
  below: number;
  message: Message | undefined;
}

export const RETAINED_COMMANDS = {
  listRetained: query({
    summary: 'Lists the retained messages under a filter, by topic.',
    args: z.strictObject({ ...PAGE, vhost: vhostField, filter: topicFilter.default('#') }),
    result: z.object({ ...TOTAL, messages: z.array(summarySchema) }),
    async run({ serving }, args) {
      const { totalCount, entries } = await sortedPage(
        matching(vhostNamed(serving(), args.vhost), args.filter),
        (message) => message && { key: topicBytes(message), message },
        args,
      );
      return { totalCount, messages: entries.map(({ message }) => summaryOf(message)) };
    },
  }),
  listTopics: query({
    summary: 'Lists one level of the tree of retained topics.',
    args: z.strictObject({
      ...PAGE,
      vhost: vhostField,
      parent: mqttText
        .regex(/^[^+#]*$/, 'has + or #')
        .optional()
        .describe('The top level without it'),
    }),
    result: z.object({
      ...TOTAL,
      topics: z.array(
        z.object({
          topic: z.string(),
          below: z.int().describe('Retained messages further down'),
          retained: summarySchema.nullable(),
        }),
      ),
    }),
    async run({ serving }, { parent, ...args }) {
      const vhost = vhostNamed(serving(), args.vhost);
      const start = parent === undefined ? 0 : Buffer.byteLength(parent) + 1;
      const branches: Branch[] = [];
      await forEachInSlices(
        parent === undefined ? allRetained(vhost) : matching(vhost, `${parent}/+/#`),
        (message) => {
          if (message === undefined) return;
          const topic = topicBytes(message);
          const end = topic.indexOf('/', start);
          const key = end === -1 ? topic : topic.slice(0, end);
          // The walk finishes one branch before it starts the next.
          if (branches.at(-1)?.key !== key) branches.push({ key, below: 0, message: undefined });
          const branch = branches.at(-1) as Branch;
          if (end === -1) branch.message = message;
          else branch.below++;
        },
      );
      const { totalCount, entries } = await sortedPage(branches, (branch) => branch, args);
      const topics = entries.map(({ key, below, message }) => ({
        topic: Buffer.from(key, 'latin1').toString(),
        below,
        retained: message === undefined ? null : summaryOf(message),
      }));
      return { totalCount, topics };
    },
  }),
  getRetained: query({
    summary: 'Gives a retained message with its properties.',
    args: z.strictObject({ vhost: vhostField, topic: topicName }),
    result: messageSchema,
    run({ serving }, { vhost, topic }) {
      const message = vhostNamed(serving(), vhost).retained.match(topic).next(Infinity);
      if (message !== undefined && !message.hasExpired) return messageJson(opened.open(message));
      throw new AdminError('notFound', `nothing is retained on ${JSON.stringify(topic)}`);
    },
  }),
  deleteRetained: change({
    summary: 'Deletes the retained messages under a filter. Subscribers are not told.',
    args: z.strictObject({ vhost: vhostField, filter: topicFilter }),
    result: z.object({ deleted: z.int() }),
    run: async ({ serving }, { vhost, filter }) => ({
      deleted: await deleteRetained(serving(), vhostNamed(serving(), vhost), filter),
    }),
  }),
};
