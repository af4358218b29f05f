import { z } from 'zod';
import { bytes, count, refuse, requireCompanions, seconds, text } from '../fields.js';

/** MQTT reads one second more as "never". */
const LONGEST_EXPIRY_SECONDS = 0xffff_fffe;
const MAX_STRING_BYTES = 65_535;

const wireText = z
  .string()
  .max(1024)
  .regex(/^\P{Cc}*$/u, 'must hold no control characters');

const queueOptions = {
  max_queued_messages: count()
    .default(10_000)
    .describe('Messages of any QoS that can wait for one client. Past it, `queue_overflow` applies.'),
  max_queued_qos0_messages: count()
    .default(1000)
    .describe('Length of queue at which a client stops being given QoS 0 messages.'),
  max_queued_bytes: bytes().default(104_857_600).describe('Payload bytes that can wait for one client.'),
  queue_overflow: z
    .enum(['drop_newest', 'drop_oldest'])
    .default('drop_newest')
    .describe(
      'What a full queue gives up: the arriving message, or its oldest ones of the same kind (QoS 0, or QoS 1 and 2).',
    ),
  max_memory_bytes: bytes(1_048_576)
    .optional()
    .describe(
      'One budget for all queued, retained and half-received data. Near it the broker slows or refuses new work. Unset, it is a share of the memory that the process may use.',
    )
    .meta({ examples: [268_435_456] }),
  write_timeout: seconds(1)
    .default(30)
    .describe('Seconds that a write to a client can stall before the connection is closed.'),
};

const clientOptions = {
  allow_zero_length_clientid: z
    .boolean()
    .default(true)
    .describe('Give an id to a client that sends none, instead of refusing it.'),
  auto_id_prefix: wireText.default('').describe('Start of every client id that the broker makes up.'),
  clientid_prefixes: z
    .array(z.string())
    .default([])
    .describe('If there are any, a client id must start with one of them.'),
  persistent_client_expiration: seconds(0, LONGEST_EXPIRY_SECONDS)
    .optional()
    .describe(
      'Seconds that a persistent MQTT 3 session is kept after its client leaves. Unset, only `max_session_expiry` ends it.',
    )
    .meta({ examples: [86_400] }),
  max_session_expiry: z
    .union([seconds(0, LONGEST_EXPIRY_SECONDS + 1), z.literal('unlimited')], {
      error: `must be a number of seconds up to ${LONGEST_EXPIRY_SECONDS + 1}, or "unlimited"`,
    })
    .default(604_800)
    .describe('Most seconds that any session is kept after its client leaves, or `"unlimited"`.'),
  max_sessions: count()
    .optional()
    .describe(
      'Persistent sessions, connected or not. A client that would start one more is refused; resuming always works. Unset, there is no limit.',
    )
    .meta({ examples: [100_000] }),
  max_subscriptions: count().default(10_000).describe('Subscriptions of one session.'),
  max_topic_filter_length: bytes(1, MAX_STRING_BYTES)
    .default(1024)
    .describe('Bytes in the longest filter that a client may subscribe to.'),
};

const rateOptions = {
  max_publish_rate: count(1)
    .optional()
    .describe(
      'Average PUBLISH packets a second from one client. A faster client is read more slowly and loses nothing. Unset, there is no limit.',
    )
    .meta({ examples: [1000] }),
  publish_rate_burst: count(1)
    .optional()
    .describe('Packets that a client may send at once after a pause. Unset, it equals `max_publish_rate`.')
    .meta({ examples: [2000] }),
  max_publish_bytes_rate: bytes(1)
    .optional()
    .describe('As `max_publish_rate`, in payload bytes.')
    .meta({ examples: [1_048_576] }),
  publish_bytes_burst: bytes(1)
    .optional()
    .describe('As `publish_rate_burst`, in payload bytes. Unset, it equals `max_publish_bytes_rate`.')
    .meta({ examples: [2_097_152] }),
  publish_rate_grace: seconds()
    .optional()
    .describe('Seconds over either rate after which a client is disconnected. Unset, it is only slowed.')
    .meta({ examples: [30] }),
};

const deliveryOptions = {
  max_qos: count(0, 2)
    .default(2)
    .describe('Highest QoS. Subscriptions are lowered to it; a publish above it closes the connection.'),
  upgrade_outgoing_qos: z
    .boolean()
    .default(false)
    .describe(
      "Deliver at the subscription's QoS even when the message's is lower. This is not standard MQTT.",
    ),
  receive_maximum: count(1, 65_535)
    .default(65_535)
    .describe('Receive Maximum told to MQTT 5 clients: how many of their QoS 2 publishes can be unfinished.'),
  retain_available: z.boolean().default(true).describe('Accept retained messages and retained wills.'),
  max_retained_messages: count()
    .optional()
    .describe(
      'Topics that can hold a retained message, apart from `$SYS`. Replacing or clearing one always works. Unset, there is no limit.',
    )
    .meta({ examples: [100_000] }),
  check_retain_source: z
    .boolean()
    .default(false)
    .describe('Withhold a retained message once its publisher has lost the right to publish on that topic.'),
  max_topic_alias: count(0, 65_535)
    .default(10)
    .describe('Topic aliases that an MQTT 5 client may set up; 0 allows none.'),
  send_topic_aliases: z
    .boolean()
    .default(false)
    .describe('Use topic aliases toward the MQTT 5 clients that offer to take them.'),
  response_information: wireText
    .optional()
    .describe('Response Information for MQTT 5 clients that ask for it. `%c` stands for the client id.')
    .meta({ examples: ['responses/%c'] }),
  shared_subscription_strategy: z
    .enum(['round_robin', 'random', 'sticky', 'hash'])
    .default('round_robin')
    .describe(
      "Which member of a shared subscription gets a message: each in turn, any, the same one while it keeps up, or one chosen by the publisher's client id. Connected members with room come first.",
    ),
  shared_subscription_redelivery: z
    .enum(['session_end', 'disconnect'])
    .default('session_end')
    .describe(
      "When a member's queued and unacknowledged QoS 1 messages pass to the rest of its group: as its session ends, or already as its connection does.",
    ),
  redirect: z
    .strictObject({
      server_reference: text
        .check(z.maxLength(1024))
        .describe('The server that MQTT 5 clients are told to use.')
        .meta({ examples: ['mqtt2.example.com:1883'] }),
      permanent: z.boolean().default(false).describe('Answer Server Moved instead of Use Another Server.'),
    })
    .optional()
    .describe('Turns every client away, toward another server. MQTT 3 clients get Server Unavailable.'),
};

/** The options of `[server]` that sessions obey. */
export const sessionOptions = { ...queueOptions, ...clientOptions, ...rateOptions, ...deliveryOptions };

type Rates = z.output<z.ZodObject<typeof rateOptions>>;

export function checkRates(rates: Rates, context: z.RefinementCtx): void {
  requireCompanions(rates, context, {
    publish_rate_burst: 'max_publish_rate',
    publish_bytes_burst: 'max_publish_bytes_rate',
  });
  const hasRate = rates.max_publish_rate !== undefined || rates.max_publish_bytes_rate !== undefined;
  if (rates.publish_rate_grace !== undefined && !hasRate) {
    refuse(context, 'publish_rate_grace', 'needs max_publish_rate or max_publish_bytes_rate');
  }
}
