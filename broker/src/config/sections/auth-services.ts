import { z } from 'zod';
import { filePath, refuse, requireCompanions, seconds, text } from '../fields.js';

const httpUrl = z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' });

const httpOptions = z.strictObject({
  user_url: httpUrl
    .optional()
    .describe('Judges user names and passwords.')
    .meta({ examples: ['https://auth.example.com/mqtt/user'] }),
  acl_url: httpUrl
    .optional()
    .describe('Judges each publish, subscription and delivery.')
    .meta({ examples: ['https://auth.example.com/mqtt/acl'] }),
  superuser_url: httpUrl
    .optional()
    .describe('Names the users who may use every topic, `$CONTROL` included.')
    .meta({ examples: ['https://auth.example.com/mqtt/superuser'] }),
  timeout_seconds: seconds(1)
    .default(5)
    .describe('Seconds to wait for an answer before refusing; at most `[server] plugin_timeout`.'),
  cache_seconds: seconds()
    .default(30)
    .describe('Seconds for which an answer about a topic or a superuser is reused.'),
  ca_path: filePath
    .optional()
    .describe("PEM file of the authorities to trust for these URLs, instead of Node's.")
    .meta({ examples: ['/etc/mercurio/auth-ca.crt'] }),
  cert_path: filePath
    .optional()
    .describe('PEM client certificate to show to these URLs.')
    .meta({ examples: ['/etc/mercurio/auth-client.crt'] }),
  key_path: filePath
    .optional()
    .describe('PEM file with its private key.')
    .meta({ examples: ['/etc/mercurio/auth-client.key'] }),
});

export type HttpSettings = z.output<typeof httpOptions>;

export const httpSection = httpOptions
  .superRefine((http, context) =>
    requireCompanions(http, context, { cert_path: 'key_path', key_path: 'cert_path' }),
  )
  .optional()
  .describe('Asks your own HTTP service about logins and topics.');

/** The kind of key that each algorithm takes, as `node:crypto` names key types and curves. */
export const JWT_KEY_KINDS = {
  HS256: 'secret',
  HS384: 'secret',
  HS512: 'secret',
  RS256: 'rsa',
  RS384: 'rsa',
  RS512: 'rsa',
  PS256: 'rsa',
  PS384: 'rsa',
  PS512: 'rsa',
  ES256: 'ec',
  ES384: 'ec',
  EdDSA: 'ed25519',
} as const;

type Algorithm = keyof typeof JWT_KEY_KINDS;

function isPrivateChannel(url: string): boolean {
  if (!URL.canParse(url)) return true;
  const { protocol, hostname } = new URL(url);
  return protocol === 'https:' || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

const jwtOptions = z.strictObject({
  secret_file: filePath
    .optional()
    .describe('The secret of the HS algorithms: 32 bytes or more, not counting one final line break.')
    .meta({ examples: ['/etc/mercurio/jwt-secret'] }),
  public_key_file: filePath
    .optional()
    .describe('PEM public key for the RS, PS, ES or EdDSA algorithms.')
    .meta({ examples: ['/etc/mercurio/jwt.pub'] }),
  jwks_url: httpUrl
    .refine(isPrivateChannel, 'must be https://, unless it is a loopback address')
    .optional()
    .describe("The issuer's JSON Web Key Set. Redirects are not followed.")
    .meta({ examples: ['https://issuer.example.com/.well-known/jwks.json'] }),
  ca_path: filePath
    .optional()
    .describe("PEM file of the authorities to trust for `jwks_url`, instead of Node's.")
    .meta({ examples: ['/etc/mercurio/issuer-ca.crt'] }),
  algorithms: z
    .array(z.enum(Object.keys(JWT_KEY_KINDS) as Algorithm[]))
    .min(1)
    .describe('The accepted signature algorithms. All must take the same kind of key.')
    .meta({ examples: [['RS256']] }),
  issuer: text
    .optional()
    .describe('The `iss` that tokens must have.')
    .meta({ examples: ['https://issuer.example.com'] }),
  audience: text
    .optional()
    .describe('The `aud` that tokens must have.')
    .meta({ examples: ['mqtt'] }),
  username_claim: text.default('sub').describe('The claim that must equal the user name.'),
  leeway_seconds: seconds().default(30).describe('Allowance for clock drift on `exp` and `nbf`.'),
  disconnect_on_expiry: z.boolean().default(true).describe('Disconnect a client when its token runs out.'),
  jwks_refresh_seconds: seconds(10)
    .default(300)
    .describe('Age at which the key set is fetched again, before the next token is judged. At least 10.'),
});

export type JwtSettings = z.output<typeof jwtOptions>;

function checkJwt(jwt: JwtSettings, context: z.RefinementCtx): void {
  requireCompanions(jwt, context, { ca_path: 'jwks_url' });
  const kinds = new Set(jwt.algorithms.map((algorithm) => JWT_KEY_KINDS[algorithm]));
  if ([jwt.secret_file, jwt.public_key_file, jwt.jwks_url].filter(Boolean).length !== 1) {
    refuse(context, [], 'needs exactly one of secret_file, public_key_file and jwks_url');
  } else if (kinds.size > 1) {
    refuse(context, 'algorithms', 'must all take the same kind of key');
  } else if (kinds.has('secret') !== (jwt.secret_file !== undefined)) {
    refuse(context, 'algorithms', 'HS256, HS384 and HS512 go with secret_file, and no others do');
  }
}

export const jwtSection = jwtOptions
  .superRefine(checkJwt)
  .optional()
  .describe('Accepts a JSON Web Token as the password.');
