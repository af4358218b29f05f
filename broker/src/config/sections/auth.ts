import { z } from 'zod';
import { count, filePath, refuse, requireCompanions, seconds } from '../fields.js';
import { httpSection, jwtSection } from './auth-services.js';

const TEN_YEARS_IN_SECONDS = 315_360_000;

/** The options of `[server]` that concern logins and access checks. */
export const accessOptions = {
  login_failure_attempts: count(0, 10_000)
    .default(10)
    .describe('Failed logins that get an IPv4 address or IPv6 /64 banned; 0 bans none. Loopback is exempt.'),
  login_failure_window: seconds(1).default(60).describe('Seconds within which those failures must fall.'),
  login_failure_ban: seconds(1, TEN_YEARS_IN_SECONDS).default(300).describe('Seconds that the ban lasts.'),
  plugin_timeout: seconds(1)
    .default(5)
    .describe('Seconds that a login, topic check or plugin call may take. A slower one is a refusal.'),
  plugin_tick_interval: seconds(1)
    .default(1)
    .describe("Seconds between plugins' ticks, and looks for expired tokens, bans and cached HTTP answers."),
};

const groupsEnabled = z
  .boolean()
  .default(false)
  .describe('Stored users may log in, and permission groups decide every topic.');

const listenerAuthOptions = z.strictObject({
  enabled: z.boolean().default(false).describe('Clients must log in.'),
  allow_anonymous: z.boolean().default(false).describe('Also let in clients that give no user name.'),
  password_file: filePath
    .optional()
    .describe('Users and password hashes, from `mercuriod passwd` or `mosquitto_passwd`.')
    .meta({ examples: ['/etc/mercurio/passwd'] }),
  acl_file: filePath
    .optional()
    .describe("Topic rules in Mosquitto's ACL format.")
    .meta({ examples: ['/etc/mercurio/acl'] }),
  scram_secret_file: filePath
    .optional()
    .describe("32 bytes behind the SCRAM salts of unknown users, created if missing. Unset, they're stored.")
    .meta({ examples: ['/var/lib/mercurio/scram-secret'] }),
  scram_require_channel_binding: z
    .boolean()
    .default(false)
    .describe('On TLS 1.3, take SCRAM only as SCRAM-SHA-256-PLUS.'),
  http: httpSection,
  jwt: jwtSection,
  permission_groups: z
    .strictObject({ enabled: groupsEnabled })
    .optional()
    .describe("Applies the broker's users, vhosts and permission groups to this listener."),
});

const authOptions = listenerAuthOptions.extend({
  dynamic_security: filePath
    .optional()
    .describe('State file of dynamic security, which then decides both logins and topics.')
    .meta({ examples: ['/var/lib/mercurio/dynamic-security.json'] }),
  permission_groups: z
    .strictObject({
      enabled: groupsEnabled,
      definitions_file: filePath
        .optional()
        .describe(
          'JSON file of users, vhosts and groups, or a directory of them. The API cannot change these.',
        )
        .meta({ examples: ['/etc/mercurio/definitions.json'] }),
    })
    .optional()
    .describe('Users, vhosts and topic permission groups, shared by the whole broker.'),
});

/** `[auth]` or `[listeners.auth]`. */
export type AuthSettings = z.output<typeof authOptions>;

const NEED_LOGIN = [
  'password_file',
  'dynamic_security',
  'jwt',
  'http.user_url',
  'http.superuser_url',
  'permission_groups.enabled',
] as const;

/** At most one option of each row may be set. */
const EXCLUSIVE = [
  [['permission_groups.enabled', 'acl_file', 'dynamic_security', 'http.acl_url'], 'both decide topic access'],
  [['password_file', 'dynamic_security', 'http.user_url'], 'both check passwords'],
  [['dynamic_security', 'jwt'], 'dynamic security decides every login'],
] as const;

function checkAuth(auth: AuthSettings, context: z.RefinementCtx): void {
  const flat = {
    ...auth,
    'http.user_url': auth.http?.user_url,
    'http.acl_url': auth.http?.acl_url,
    'http.superuser_url': auth.http?.superuser_url,
    'permission_groups.enabled': auth.permission_groups?.enabled,
  };
  for (const option of NEED_LOGIN) {
    if (flat[option] && !auth.enabled) {
      refuse(context, option.split('.'), 'needs enabled = true in its auth table');
    }
  }
  for (const [options, why] of EXCLUSIVE) {
    const [first, second] = options.filter((option) => flat[option]);
    if (second) refuse(context, second.split('.'), `cannot be combined with ${first}: ${why}`);
  }
  if (!auth.dynamic_security) {
    requireCompanions(auth, context, { scram_require_channel_binding: 'password_file' });
  }
}

export const authSection = authOptions
  .superRefine(checkAuth)
  .prefault({})
  .describe('Who may connect, and which topics they may use.');

export const listenerAuthSection = listenerAuthOptions
  .superRefine(checkAuth)
  .optional()
  .describe('Takes the place of the whole of `[auth]` on this listener.');

interface AccessTables {
  readonly server: { readonly plugin_timeout: number };
  readonly auth: AuthSettings;
  readonly listeners: readonly { readonly auth?: AuthSettings | undefined }[];
  readonly management?: object | undefined;
}

/** The rules that span tables. */
export function checkAccess(config: AccessTables, context: z.RefinementCtx): void {
  const tables = [
    { path: ['auth'], auth: config.auth },
    ...config.listeners.map(({ auth }, index) => ({ path: ['listeners', index, 'auth'], auth })),
  ];
  const limit = config.server.plugin_timeout;
  for (const { path, auth } of tables) {
    if ((auth?.http?.timeout_seconds ?? 0) > limit) {
      refuse(context, [...path, 'http', 'timeout_seconds'], `is longer than plugin_timeout (${limit})`);
    }
  }
  const usesGroups = tables.some(({ auth }) => auth?.permission_groups?.enabled);
  if (config.auth.permission_groups?.definitions_file && !usesGroups && !config.management) {
    const path = ['auth', 'permission_groups', 'definitions_file'];
    refuse(context, path, 'needs permission_groups.enabled = true on some listener, or [management]');
  }
}
