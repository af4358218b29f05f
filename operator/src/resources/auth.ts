import { z } from 'zod';
import { Options } from './options.js';
import { exactlyOne, objectName, rules, secretKey } from './schema.js';

const brokerAuth = Options.all.table('auth');
export const jwtOptions = brokerAuth.table('jwt').except();
export const httpOptions = brokerAuth.table('http').except();

const jwt = z
  .object({
    ...jwtOptions.camelFields(),
    secretRef: secretKey('secret', 'The secret of the HS algorithms: 32 bytes or more.').optional(),
    publicKeySecretRef: secretKey('public.pem', 'PEM public key for the other algorithms.').optional(),
    caSecretRef: secretKey('ca.crt', 'The authorities to trust for `jwksUrl`.').optional(),
  })
  .meta(
    rules({
      ...exactlyOne('secretRef', 'publicKeySecretRef', 'jwksUrl'),
      'has(self.algorithms)': 'needs algorithms',
      '!has(self.caSecretRef) || has(self.jwksUrl)': 'caSecretRef needs jwksUrl',
    }),
  )
  .describe('Accepts a JSON Web Token as the password.');

const http = z
  .object({
    ...httpOptions.camelFields(),
    caSecretRef: secretKey('ca.crt', 'The authorities to trust for these URLs.').optional(),
    certificateSecretName: objectName
      .optional()
      .describe('A `kubernetes.io/tls` Secret with the client certificate to show to them.'),
  })
  .describe('Asks your own HTTP service about logins and topics.');

export const listenerAuth = z.object({
  jwt: jwt.optional(),
  http: http.optional(),
  passwordFileSecretRef: secretKey(
    'passwd',
    'Further users, in a file from `mercuriod passwd` or `mosquitto_passwd`.',
  ).optional(),
  aclFileSecretRef: secretKey(
    'acl',
    "Topic rules in Mosquitto's format. They take the place of MercurioUsers and MercurioPermissionGroups.",
  ).optional(),
  scramRequireChannelBinding: z
    .boolean()
    .optional()
    .describe('On TLS 1.3, take SCRAM only as SCRAM-SHA-256-PLUS.'),
});

export const auth = listenerAuth.extend({
  dynamicSecuritySecretRef: secretKey(
    'dynamic-security.json',
    'Turns on dynamic security, in place of MercurioUsers and MercurioPermissionGroups. This file is its first state, copied to the volume once.',
  ).optional(),
});

export type Auth = z.output<typeof auth>;
