import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Connection } from '../../ctl/connection.js';
import { Exit, Failure } from '../../ctl/failure.js';
import { messageJson } from '../../mqtt/message-json.js';
import type { PublishFrame } from '../../mqtt/publish-frame.js';
import { isControlTopic, isSysTopic } from '../../session/rules.js';
import { AdminError } from '../command.js';
import type { CommandContext } from '../context.js';
import { connectLocally } from '../local-client.js';
import { action, stream } from './define.js';
import { mqttText, topicFilter, topicName, vhostField } from './fields.js';
import { vhostNamed } from './state.js';

const WATCH_PERIOD_MS = 1000;
const WATCH_FLUSH_MS = 200;
const WATCHED_MESSAGES = 100;
const WATCHED_BYTES = 1_048_576;
const SHOWN_PAYLOAD_BYTES = 4096;

const properties = z.strictObject({
  payloadFormatIndicator: z.int().min(0).max(1).optional(),
  contentType: mqttText.optional(),
  responseTopic: topicName.optional(),
  correlationDataBase64: z.base64().max(87_380).optional(),
  userProperties: z.array(z.tuple([mqttText, mqttText])).optional(),
});

export const messageSchema = z.object({
  topic: z.string(),
  qos: z.int(),
  retain: z.boolean(),
  expiresIn: z.int().nullable(),
  payload: z.string().optional(),
  payloadBase64: z.string().optional().describe('In place of a payload that is not UTF-8'),
  properties,
});

/** A line of `watchMessages`: a message, or word that some may have passed unseen. */
export type Watched = (z.output<typeof messageSchema> & { size: number }) | { skipped: true };

const outgoing = z
  .strictObject({
    vhost: vhostField,
    topic: topicName.refine((topic) => !isSysTopic(topic) && !isControlTopic(topic), 'belongs to the broker'),
    payload: z.string().optional(),
    payloadBase64: z.base64().optional(),
    qos: z.int().min(0).max(2).default(0),
    retain: z.boolean().default(false),
    expiresIn: z.int().min(0).max(0xffff_ffff).optional().describe('Seconds'),
    properties: properties.default({}),
  })
  .refine(({ payload, payloadBase64 }) => (payload === undefined) !== (payloadBase64 === undefined), {
    message: 'needs either payload or payloadBase64',
  });

function connect({ serving, caller }: CommandContext, vhost: string): Promise<Connection> {
  return connectLocally(serving().broker, caller.name, vhostNamed(serving(), vhost).name);
}

/**
 * Takes the first messages of each second and then unsubscribes until the next, so that watching a busy
 * broker costs it little. A line that is empty shows that nothing came.
 */
async function* watch(connection: Connection, filter: string, signal: AbortSignal): AsyncGenerator<Buffer> {
  let lines: Watched[] = [];
  let [messages, bytes] = [0, 0];
  const isSpent = (): boolean => messages >= WATCHED_MESSAGES || bytes >= WATCHED_BYTES;
  const take = (message: PublishFrame): void => {
    if (isSpent()) return;
    messages++;
    bytes += message.end - message.start;
    lines.push({ ...messageJson(message, SHOWN_PAYLOAD_BYTES), size: message.payloadLength });
    if (!isSpent()) return;
    lines.push({ skipped: true });
    connection.unsubscribe(filter).catch(() => {});
  };
  const subscribe = (): Promise<void> => connection.subscribe([filter], 0, take, 'live');
  await subscribe();
  for (let periodEndsAtMs = 0; ; await sleep(WATCH_FLUSH_MS, undefined, { signal })) {
    connection.wire.throwIfLost();
    const isOver = performance.now() >= periodEndsAtMs;
    const text = lines.map((line) => `${JSON.stringify(line)}\n`).join('');
    lines = [];
    if (isOver) {
      const wasSpent = isSpent();
      [messages, bytes, periodEndsAtMs] = [0, 0, performance.now() + WATCH_PERIOD_MS];
      if (wasSpent) await subscribe();
    }
    if (text !== '' || isOver) yield Buffer.from(text || '\n');
  }
}

export const MESSAGE_COMMANDS = {
  publishMessage: action({
    summary: 'Publishes a message, past any topic rule.',
    args: outgoing,
    async run(context, { vhost, payload, payloadBase64 = '', expiresIn, properties: given, ...message }) {
      const { correlationDataBase64: correlation, ...others } = given;
      const correlationData = correlation === undefined ? undefined : Buffer.from(correlation, 'base64');
      const connection = await connect(context, vhost);
      try {
        await connection.publish({
          ...message,
          payload: payload === undefined ? Buffer.from(payloadBase64, 'base64') : Buffer.from(payload),
          properties: { ...others, correlationData, messageExpiryInterval: expiresIn },
        });
        await connection.ping();
      } catch (error) {
        const isRefusal = error instanceof Failure && error.status === Exit.refused;
        throw isRefusal ? new AdminError('conflict', error.message) : error;
      } finally {
        await connection.close();
      }
    },
  }),
  watchMessages: stream({
    summary: `Streams live messages as lines of JSON: at most ${WATCHED_MESSAGES} a second, each cut to ${SHOWN_PAYLOAD_BYTES} bytes.`,
    args: z.strictObject({
      vhost: vhostField,
      filter: topicFilter
        .refine((filter) => !filter.startsWith('$share/'), 'would take messages away from the group')
        .default('#'),
    }),
    mediaType: 'application/x-ndjson',
    async *run(context, { vhost, filter }, signal) {
      const connection = await connect(context, vhost);
      try {
        yield* watch(connection, filter, signal);
      } finally {
        await connection.close();
      }
    },
  }),
};
