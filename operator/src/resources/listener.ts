import { z } from 'zod';
import { listenerAuth } from './auth.js';
import { Options } from './options.js';
import { dnsLabel, objectName, rules, secretKey } from './schema.js';

export const MONITORING_PORT = 9090;
export const MANAGEMENT_PORT = 15_672;

const brokerListener = Options.all.table('listeners');

export const listenerOptions = brokerListener.except(
  ...(['host', 'port', 'group', 'mode', 'bind_interface', 'protocol', 'metrics', 'tls', 'auth'] as const),
);
export const tlsOptions = brokerListener.table('tls').except('enabled');

const tls = z
  .object({
    secretName: objectName.describe('A `kubernetes.io/tls` Secret, as cert-manager writes it.'),
    clientCASecretRef: secretKey(
      'ca.crt',
      'The authorities that issue client certificates. Turns on mutual TLS.',
    ).optional(),
    crlSecretRef: secretKey(
      'ca.crl',
      "Revocation lists, one from each issuer in a client's chain.",
    ).optional(),
    ...tlsOptions.camelFields(),
  })
  .meta(
    rules({
      'has(self.clientCASecretRef) || ![has(self.crlSecretRef), has(self.requireCertificate), self.?identityAsUsername.orValue(false), self.?subjectAsUsername.orValue(false)].exists(is, is)':
        'options about client certificates need clientCASecretRef',
    }),
  )
  .describe('Speak TLS.');

export const listener = z
  .object({
    name: dnsLabel(15).describe('Names its port on the Service.'),
    port: z.int().min(1).max(65_535).describe('Its port, on the Service and in the pod.'),
    nodePort: z.int().min(1).max(65_535).optional().describe('A fixed port on the nodes.'),
    protocol: z.enum(['mqtt', 'websocket']).default('mqtt').describe('Bare MQTT, or MQTT over WebSocket.'),
    tls: tls.optional(),
    auth: listenerAuth.optional().describe('Takes the place of `spec.auth` on this listener.'),
    ...listenerOptions.camelFields(),
  })
  .meta(
    rules({
      [`self.port != ${MONITORING_PORT} && self.port != ${MANAGEMENT_PORT} && !(self.name in ['monitoring', 'management'])`]: `monitoring (${MONITORING_PORT}) and management (${MANAGEMENT_PORT}) are the broker's own ports`,
      "self.name.matches('[a-z]') && !self.name.contains('--')": 'a port name needs a letter, and no --',
      'self.?proxyProtocol.orValue(false) == has(self.proxyFrom)': 'proxyProtocol and proxyFrom go together',
      "!has(self.allowedOrigins) || self.protocol == 'websocket'": 'allowedOrigins needs protocol websocket',
    }),
  );

export type Listener = z.output<typeof listener>;
