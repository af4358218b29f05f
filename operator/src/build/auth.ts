import { type Auth, httpOptions, jwtOptions } from '../resources/auth.js';
import type { BrokerSpec } from '../resources/broker.js';
import type { Listener } from '../resources/listener.js';
import { DIRECTORIES } from './names.js';
import { Problem } from './problem.js';
import type { SecretFiles } from './secret-files.js';

export const DYNAMIC_SECURITY_FILE = `${DIRECTORIES.data}/dynamic-security.json`;

function usesGroups({ aclFileSecretRef, dynamicSecuritySecretRef, http }: Auth = {}): boolean {
  return !(aclFileSecretRef || dynamicSecuritySecretRef || http?.aclUrl);
}

/** Whether MercurioUsers may log in there, and MercurioPermissionGroups decide the topics. */
export function listenerUsesGroups(spec: BrokerSpec, listener: Listener): boolean {
  return usesGroups(listener.auth ?? spec.auth);
}

function admitsAnonymous({ anonymous }: BrokerSpec, { name }: Listener): boolean {
  return anonymous !== undefined && (anonymous.listeners?.includes(name) ?? true);
}

function authTable(auth: Auth, allowsAnonymous: boolean, files: SecretFiles): Record<string, unknown> {
  const { jwt, http } = auth;
  return {
    enabled: true,
    allow_anonymous: allowsAnonymous,
    password_file: files.path(auth.passwordFileSecretRef),
    acl_file: files.path(auth.aclFileSecretRef),
    dynamic_security: files.path(auth.dynamicSecuritySecretRef) && DYNAMIC_SECURITY_FILE,
    scram_require_channel_binding: auth.scramRequireChannelBinding,
    permission_groups: { enabled: usesGroups(auth) },
    jwt: jwt && {
      ...jwtOptions.toToml(jwt),
      secret_file: files.path(jwt.secretRef),
      public_key_file: files.path(jwt.publicKeySecretRef),
      ca_path: files.path(jwt.caSecretRef),
    },
    http: http && {
      ...httpOptions.toToml(http),
      ca_path: files.path(http.caSecretRef),
      ...files.keyPair(http.certificateSecretName),
    },
  };
}

/** Whether `[auth]` itself does, which a listener without a table of its own then follows. */
function mainAdmitsAnonymous(spec: BrokerSpec): boolean {
  const followers = spec.listeners.filter(({ auth }) => auth === undefined);
  return followers.length > 0 && followers.every((listener) => admitsAnonymous(spec, listener));
}

export function mainAuthTable(spec: BrokerSpec, files: SecretFiles): object {
  const open = spec.listeners.filter((listener) => admitsAnonymous(spec, listener));
  const needsRules = open.some((listener) => listenerUsesGroups(spec, listener));
  if (needsRules !== (spec.anonymous?.rules !== undefined)) {
    const cause = needsRules
      ? 'is required'
      : 'has no effect: permission groups decide none of its listeners';
    throw new Problem('InvalidSpec', `spec.anonymous.rules ${cause}`);
  }
  return {
    ...authTable(spec.auth ?? {}, mainAdmitsAnonymous(spec), files),
    permission_groups: { enabled: usesGroups(spec.auth), definitions_file: DIRECTORIES.access },
  };
}

export function listenerAuthTable(
  spec: BrokerSpec,
  listener: Listener,
  files: SecretFiles,
): object | undefined {
  const allowsAnonymous = admitsAnonymous(spec, listener);
  if (listener.auth === undefined && allowsAnonymous === mainAdmitsAnonymous(spec)) return undefined;
  return authTable(listener.auth ?? spec.auth ?? {}, allowsAnonymous, files);
}
