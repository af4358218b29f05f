import { isIP } from 'node:net';
import { z } from 'zod';
import { isValidFilter, isValidTopic } from '../../mqtt/topic.js';
import { bytes, count, filePath, host, refuse, requireCompanions, seconds, text } from '../fields.js';

const DEFAULT_PORT = 1883;
/** MQTT 3.1.1 cannot announce a limit, and Mosquitto acknowledges and discards QoS 2 messages past 20. */
const DEFAULT_INFLIGHT = { mqttv5: 1000, mqttv311: 20 };
const MAX_BRIDGES = 1000;
const MAX_TOPICS = 1000;
/** Three bytes a character still fit an MQTT string, also after a prefix. */
const MAX_TEXT_LENGTH = 8192;

const mqttText = z
  .string()
  .max(MAX_TEXT_LENGTH)
  .regex(/^\P{Cc}*$/u, 'must hold no control characters');
const prefix = mqttText.regex(/^[^+#]*$/, 'must hold no wildcard').default('');

export interface Address {
  readonly host: string;
  readonly port: number;
}

function parseAddress(written: string): Address | undefined {
  const [, ipv6, name, digits] = /^(?:\[([^\s\]]+)\]|([^\s:/[\]]+))(?::(\d+))?$/.exec(written.trim()) ?? [];
  const address = { host: ipv6 ?? name ?? '', port: Number(digits ?? DEFAULT_PORT) };
  return address.host !== '' && address.port >= 1 && address.port <= 65_535 ? address : undefined;
}

const topicOptions = z.strictObject({
  pattern: mqttText
    .describe('Topic filter to forward, after the prefixes.')
    .meta({ examples: ['sensors/#'] }),
  direction: z
    .enum(['out', 'in', 'both'])
    .default('out')
    .describe('To the remote broker, from it, or both ways.'),
  qos: count(0, 2).default(0).describe('Highest QoS on the bridge. Only 1 and 2 are stored and sent again.'),
  local_prefix: prefix.describe('What comes before `pattern` on this broker.'),
  remote_prefix: prefix.describe('What comes before `pattern` on the remote broker.'),
});

export type BridgeTopic = z.output<typeof topicOptions>;

const tlsOptions = z.strictObject({
  enabled: z
    .boolean()
    .optional()
    .describe('Speak TLS. Any other option of this table implies it.')
    .meta({ examples: [true] }),
  ca_path: filePath
    .optional()
    .describe("PEM file of the authorities that may issue the remote's certificate. Unset, Node's own list.")
    .meta({ examples: ['/etc/mercurio/tls/hub-ca.crt'] }),
  cert_path: filePath
    .optional()
    .describe('PEM file with the certificate to present, followed by its intermediates.')
    .meta({ examples: ['/etc/mercurio/tls/bridge.crt'] }),
  key_path: filePath
    .optional()
    .describe('PEM file with its private key.')
    .meta({ examples: ['/etc/mercurio/tls/bridge.key'] }),
  server_name: z
    .string()
    .max(253)
    .refine((name) => /^[\w.-]+$/.test(name) && isIP(name) === 0, 'must be a DNS name')
    .optional()
    .describe("The name to ask for and to find in the remote's certificate. Unset, the host that is dialled.")
    .meta({ examples: ['mqtt.example.com'] }),
});

function checkTls(tls: z.output<typeof tlsOptions>, context: z.RefinementCtx): void {
  requireCompanions(tls, context, { cert_path: 'key_path', key_path: 'cert_path' });
  if (tls.enabled === false && (tls.ca_path ?? tls.cert_path ?? tls.server_name) !== undefined) {
    refuse(context, 'enabled', 'is false, but the other options turn TLS on; remove one or the other');
  }
}

const bridgeOptions = z.strictObject({
  name: mqttText
    .min(1)
    .describe('Names the bridge in logs, in metrics and in its default client id.')
    .meta({ examples: ['hub'] }),
  host: host
    .regex(/^(?!.*[\s/[\]])(?![^:]*:[^:]*$)/, 'must be a host name or an IP address, with no scheme or port')
    .optional()
    .describe('The remote broker.')
    .meta({ examples: ['hub.example.com'] }),
  port: count(1, 65_535)
    .optional()
    .describe(`Its port: ${DEFAULT_PORT} unless set, with TLS too.`)
    .meta({ examples: [DEFAULT_PORT] }),
  addresses: z
    .array(z.string().refine(parseAddress, 'must be like "hub.example.com:1883" or "[2001:db8::1]:1883"'))
    .optional()
    .describe('Several remote brokers, tried in turn. Takes the place of `host` and `port`.')
    .meta({ examples: [['hub-a.example.com:1883', 'hub-b.example.com:1883']] }),
  protocol_version: z.enum(['mqttv5', 'mqttv311']).default('mqttv5').describe('The protocol to speak.'),
  client_id: mqttText
    .min(1)
    .optional()
    .describe('Client id on both brokers: `mercurio-bridge-<name>` unless set.')
    .meta({ examples: ['mercurio-bridge-hub'] }),
  username: mqttText
    .optional()
    .describe('User name on the remote broker.')
    .meta({ examples: ['site-1'] }),
  password: z.string().max(MAX_TEXT_LENGTH).optional().describe('Its password.'),
  password_file: filePath
    .optional()
    .describe('File whose one line is the password. It is reread when it changes.')
    .meta({ examples: ['/etc/mercurio/hub.password'] }),
  keepalive: seconds(0, 65_535).default(60).describe('Keep-alive in seconds; 0 is none.'),
  clean_start: z
    .boolean()
    .default(false)
    .describe("Discard the bridge's session on the remote broker at each connection."),
  session_expiry: seconds(0, 0xffff_ffff)
    .default(86_400)
    .describe(
      'Seconds that the remote broker keeps the session, and messages for `in` topics, while the link is down. MQTT 3.1.1 can only tell 0 from more.',
    ),
  notifications: z.boolean().default(true).describe('Publish the state of the link, `1` or `0`, retained.'),
  notification_topic: mqttText
    .optional()
    .describe('Where to: `$SYS/broker/connection/<client id>/state` unless set.')
    .meta({ examples: ['sites/1/online'] }),
  notifications_local_only: z
    .boolean()
    .default(true)
    .describe('With false, the remote broker gets the state too; its `0` is the will of the bridge.'),
  relay: z
    .boolean()
    .default(true)
    .describe('With false, forward nothing that came to this broker over a bridge.'),
  vhost: text.max(255).default('/').describe('The vhost of the local topics.'),
  max_queued_messages: count()
    .optional()
    .describe("Messages that can wait for the remote broker. Unset, the server's value.")
    .meta({ examples: [1_000_000] }),
  max_queued_bytes: bytes()
    .optional()
    .describe("Payload bytes that can wait for it. Unset, the server's value.")
    .meta({ examples: [268_435_456] }),
  max_inflight: count(1, 65_535)
    .optional()
    .describe(
      `QoS 1 and 2 messages sent and not yet acknowledged. Unset, ${DEFAULT_INFLIGHT.mqttv5} or the remote's Receive Maximum, and ${DEFAULT_INFLIGHT.mqttv311} on MQTT 3.1.1.`,
    )
    .meta({ examples: [DEFAULT_INFLIGHT.mqttv5] }),
  tls: tlsOptions.superRefine(checkTls).optional().describe('TLS to the remote broker.'),
  topics: z
    .array(topicOptions)
    .max(MAX_TOPICS)
    .default([])
    .describe('What to forward. A message follows the first entry that matches it.'),
});

export type BridgeSettings = z.output<typeof bridgeOptions>;

export function clientIdOf({ client_id, name }: BridgeSettings): string {
  return client_id ?? `mercurio-bridge-${name}`;
}

export function maxInflightOf({ max_inflight, protocol_version }: BridgeSettings): number {
  return max_inflight ?? DEFAULT_INFLIGHT[protocol_version];
}

export function notificationTopicOf(bridge: BridgeSettings): string {
  return bridge.notification_topic ?? `$SYS/broker/connection/${clientIdOf(bridge)}/state`;
}

export function addressesOf({ addresses = [], host = '', port = DEFAULT_PORT }: BridgeSettings): Address[] {
  return addresses.length > 0 ? addresses.flatMap((each) => parseAddress(each) ?? []) : [{ host, port }];
}

function checkTopics(topics: readonly BridgeTopic[], context: z.RefinementCtx): void {
  const taken = new Set<string>();
  for (const [index, { pattern, direction, local_prefix, remote_prefix }] of topics.entries()) {
    const fault = (problem: string): void => refuse(context, ['topics', index, 'pattern'], problem);
    const filters = { out: local_prefix + pattern, in: remote_prefix + pattern };
    const invalid = Object.values(filters).find((filter) => !isValidFilter(filter));
    if (invalid !== undefined) {
      fault(`with its prefix it is ${JSON.stringify(invalid)}, which is not a topic filter`);
    } else if (Object.values(filters).some((filter) => filter.startsWith('$share/'))) {
      fault('a bridge cannot use a shared subscription');
    }
    const claims = (direction === 'both' ? (['out', 'in'] as const) : [direction]).map(
      (way) => `${way} ${filters[way]}`,
    );
    if (claims.some((claim) => taken.has(claim))) fault('an earlier entry forwards the same topics');
    for (const claim of claims) taken.add(claim);
  }
}

function checkBridge(bridge: BridgeSettings, context: z.RefinementCtx): void {
  if (bridge.host === undefined && !bridge.addresses?.length)
    refuse(context, 'host', 'is required, or addresses');
  if (bridge.password !== undefined && bridge.password_file !== undefined) {
    refuse(context, 'password_file', 'cannot be combined with password');
  }
  if (bridge.protocol_version === 'mqttv311') {
    requireCompanions(bridge, context, { password: 'username', password_file: 'username' });
  }
  if (bridge.notifications && !isValidTopic(notificationTopicOf(bridge))) {
    refuse(
      context,
      'notification_topic',
      'must be a topic without + or #; by default it holds the client id',
    );
  }
  checkTopics(bridge.topics, context);
}

function checkUnique(bridges: readonly BridgeSettings[], context: z.RefinementCtx): void {
  const names = new Set<string>();
  const clientIds = new Set<string>();
  for (const [index, bridge] of bridges.entries()) {
    if (names.has(bridge.name)) refuse(context, [index, 'name'], 'another bridge has this name');
    else if (clientIds.has(clientIdOf(bridge)))
      refuse(context, [index, 'client_id'], 'another bridge has this client id');
    names.add(bridge.name);
    clientIds.add(clientIdOf(bridge));
  }
}

export const bridgesSection = z
  .array(bridgeOptions.superRefine(checkBridge))
  .max(MAX_BRIDGES)
  .superRefine(checkUnique)
  .default([])
  .describe(
    'A connection to another broker, over which messages are forwarded. A reload rereads these tables.',
  );
