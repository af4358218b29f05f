import { z } from 'zod';
import { Options } from './options.js';
import { dnsLabel, exactlyOne, objectName, rules, secretKey, topicFilter, vhostName } from './schema.js';

export const bridgeOptions = Options.all
  .table('bridges')
  .except('name', 'host', 'port', 'addresses', 'password', 'tls', 'topics');

export const bridgeQos = z
  .int()
  .min(0)
  .max(2)
  .default(1)
  .describe('Highest QoS on the bridge. Only 1 and 2 survive a restart or a lost link.');

const prefix = z.string().max(1024).optional();

const topic = z.object({
  pattern: topicFilter.describe('Topic filter to forward, after the prefixes.'),
  direction: z
    .enum(['out', 'in', 'both'])
    .default('out')
    .describe('To the remote broker, from it, or both ways.'),
  qos: bridgeQos,
  localPrefix: prefix.describe('What comes before `pattern` on this broker.'),
  remotePrefix: prefix.describe('What comes before `pattern` on the remote broker.'),
});

const brokerRef = z
  .object({
    name: dnsLabel().describe('Its name.'),
    namespace: dnsLabel()
      .optional()
      .describe('Its namespace, if another. It must then name this one in `acceptBridgesFrom`.'),
    listener: dnsLabel(15).optional().describe('Its listener. Unset, the first that fits, TLS before plain.'),
    vhost: vhostName.default('/').describe('The vhost of the remote topics.'),
  })
  .describe('Another MercurioBroker. The operator supplies the address, the CA and the login.');

const tls = z
  .object({
    caSecretRef: secretKey('ca.crt', "The authorities to trust. Unset, Node's own list.").optional(),
    serverName: z
      .string()
      .min(1)
      .max(253)
      .optional()
      .describe('The name to expect in its certificate, if not the host.'),
    certificateSecretName: objectName
      .optional()
      .describe('A `kubernetes.io/tls` Secret with the client certificate to present.'),
  })
  .describe('Speak TLS. `{}` is enough for a public certificate.');

export const bridge = z
  .object({
    name: dnsLabel().describe('Names the bridge in status, logs and metrics.'),
    brokerRef: brokerRef.optional(),
    addresses: z
      .array(z.string().min(1).max(300))
      .min(1)
      .max(16)
      .optional()
      .describe('Outside brokers as `host:port`, tried in turn.'),
    passwordSecretRef: secretKey('password', 'The password of `username`.').optional(),
    tls: tls.optional(),
    topics: z.array(topic).min(1).max(100).describe('What to forward. The first match decides.'),
    ...bridgeOptions.camelFields(),
    clientId: z
      .string()
      .min(1)
      .max(1024)
      .optional()
      .describe('Client id on both brokers: `mercurio.<namespace>.<broker>.<bridge>` unless set.'),
  })
  .meta(
    rules({
      ...exactlyOne('brokerRef', 'addresses'),
      '!has(self.brokerRef) || ![has(self.username), has(self.passwordSecretRef), has(self.tls), has(self.clientId)].exists(is, is)':
        'with brokerRef the operator supplies username, passwordSecretRef, tls and clientId',
    }),
  );

export type Bridge = z.output<typeof bridge>;

export const bridgeSource = z.object({
  namespace: dnsLabel().describe('Brokers of this namespace may bridge to this one.'),
  name: dnsLabel().optional().describe('Only the broker of this name.'),
  vhost: vhostName.default('/').describe('The vhost that they may reach.'),
  topics: z
    .array(topicFilter)
    .min(1)
    .max(100)
    .default(['#'])
    .describe('Filters that each of their topics must lie within. `#` leaves out the `$` topics.'),
});
