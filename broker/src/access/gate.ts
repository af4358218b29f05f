import type { AuthSettings } from '../config/sections/auth.js';
import type { DynamicSecurity } from './dynsec/dynamic-security.js';
import { type FileContext, loadReloadable, readAccessFile } from './files.js';
import type { HttpAuth } from './http/http-auth.js';
import type { TokenLogin } from './jwt/token-login.js';
import type { Directory } from './passwords/directory.js';
import { loadScramSecret } from './passwords/scram-secret.js';
import type { TopicAuthority } from './topics/authority.js';

/** One `[auth]` or `[listeners.auth]` table, with its files loaded. */
export interface Gate {
  readonly settings: AuthSettings;
  readonly usesGroups: boolean;
  /** The password file or dynamic security. */
  readonly directory: Directory | undefined;
  readonly dynsec: DynamicSecurity | undefined;
  readonly scramSecret: Buffer | undefined;
  readonly tokens: TokenLogin | undefined;
  readonly http: HttpAuth | undefined;
  /** Any authority but permission groups, which need the store. */
  readonly authority: TopicAuthority | undefined;
}

export interface Timing {
  readonly timeoutMs: number;
  readonly tickMs: number;
}

async function loadPasswordFile(file: string, context: FileContext): Promise<Directory> {
  const { PasswordFile } = await import('./passwords/password-file.js');
  const users = loadReloadable(
    context,
    'password-file',
    [file],
    () => new PasswordFile(file, readAccessFile(file, context.log)),
  );
  return { find: (username) => users.value.find(username), hashes: () => users.value.hashes() };
}

async function loadAclFile(file: string, context: FileContext): Promise<TopicAuthority> {
  const { AclFile } = await import('./topics/acl-file.js');
  const rules = loadReloadable(
    context,
    'acl-file',
    [file],
    () => new AclFile(file, readAccessFile(file, context.log)),
  );
  return {
    decide: (principal, action, topic) => rules.value.decide(principal, action, topic),
    refusesForbiddenWill: rules.value.refusesForbiddenWill,
  };
}

/** Each provider is imported only when it is configured, which keeps the start quick and small. */
export async function loadGate(settings: AuthSettings, timing: Timing, context: FileContext): Promise<Gate> {
  const { password_file, acl_file, dynamic_security, scram_secret_file, jwt } = settings;
  const dynsec = dynamic_security
    ? new (await import('./dynsec/dynamic-security.js')).DynamicSecurity(dynamic_security, context)
    : undefined;
  const http =
    settings.http &&
    new (await import('./http/http-auth.js')).HttpAuth(settings.http, timing.tickMs, context);
  return {
    settings,
    usesGroups: settings.permission_groups?.enabled ?? false,
    directory: password_file ? await loadPasswordFile(password_file, context) : dynsec,
    dynsec,
    scramSecret: scram_secret_file ? loadScramSecret(scram_secret_file, context.checking) : undefined,
    tokens:
      jwt && (await (await import('./jwt/token-login.js')).TokenLogin.load(jwt, timing.timeoutMs, context)),
    http,
    authority: acl_file ? await loadAclFile(acl_file, context) : (dynsec ?? http?.authority()),
  };
}
