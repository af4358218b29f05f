import { expect, test } from 'vitest';
import { configSchema } from '../schema.js';

const url = 'https://auth.example/x';
const groups = { enabled: true };
const login = (auth: object) => ({ auth: { enabled: true, ...auth } });

test.each([
  [{ auth: { password_file: 'p' } }, 'auth.password_file: needs enabled = true'],
  [{ auth: { dynamic_security: 'd' } }, 'auth.dynamic_security: needs enabled = true'],
  [{ auth: { http: { user_url: url } } }, 'auth.http.user_url: needs enabled = true'],
  [{ auth: { jwt: { jwks_url: url, algorithms: ['RS256'] } } }, 'auth.jwt: needs enabled = true'],
  [{ auth: { permission_groups: groups } }, 'auth.permission_groups.enabled: needs enabled = true'],
  [{ auth: { http: { superuser_url: url } } }, 'auth.http.superuser_url: needs enabled = true'],
  [
    login({ permission_groups: groups, acl_file: 'a' }),
    'auth.acl_file: cannot be combined with permission_groups',
  ],
  [login({ acl_file: 'a', http: { acl_url: url } }), 'auth.http.acl_url: cannot be combined with acl_file'],
  [login({ password_file: 'p', dynamic_security: 'd' }), 'auth.dynamic_security: cannot be combined'],
  [login({ password_file: 'p', http: { user_url: url } }), 'auth.http.user_url: cannot be combined'],
  [
    login({ dynamic_security: 'd', jwt: { jwks_url: url, algorithms: ['RS256'] } }),
    'auth.jwt: cannot be combined',
  ],
  [login({ acl_file: 'a', dynamic_security: 'd' }), 'auth.dynamic_security: cannot be combined'],
  [login({ http: { cert_path: 'c' } }), 'auth.http.cert_path: needs key_path'],
  [login({ jwt: { jwks_url: url } }), 'auth.jwt.algorithms: '],
  [
    login({ jwt: { jwks_url: url, algorithms: ['RS256'], jwks_refresh_seconds: 9 } }),
    'auth.jwt.jwks_refresh_seconds: ',
  ],
  [
    login({ jwt: { jwks_url: url, public_key_file: 'k', algorithms: ['RS256'] } }),
    'auth.jwt: needs exactly one',
  ],
  [login({ jwt: { algorithms: ['RS256'] } }), 'auth.jwt: needs exactly one'],
  [login({ jwt: { jwks_url: url, algorithms: ['HS256'] } }), 'auth.jwt.algorithms: HS256'],
  [login({ jwt: { jwks_url: url, algorithms: ['RS256', 'ES256'] } }), 'auth.jwt.algorithms: must all take'],
  [
    login({ jwt: { jwks_url: 'http://127.0.0.1.example/', algorithms: ['RS256'] } }),
    'auth.jwt.jwks_url: must be https',
  ],
  [login({ permission_groups: { definitions_file: 'd' } }), 'auth.permission_groups.definitions_file: needs'],
  [
    { listeners: [{ port: 1, auth: { http: { timeout_seconds: 6 } } }] },
    'listeners.0.auth.http.timeout_seconds: is longer',
  ],
  [{ listeners: [{ port: 1, ...login({ dynamic_security: 'd' }) }] }, 'listeners.0.auth: Unrecognized key'],
])('%j is refused', (config, problem) => {
  const issues = configSchema.safeParse(config).error?.issues ?? [];
  expect(issues.map(({ path, message }) => `${path.join('.')}: ${message}`)).toEqual([
    expect.stringContaining(problem),
  ]);
});

test('the inner tables have their documented defaults', () => {
  const { auth } = configSchema.parse(
    login({ http: {}, jwt: { jwks_url: url, algorithms: ['RS256'] }, permission_groups: {} }),
  );
  expect(auth).toMatchObject({
    http: { timeout_seconds: 5, cache_seconds: 30 },
    jwt: { username_claim: 'sub', leeway_seconds: 30, disconnect_on_expiry: true, jwks_refresh_seconds: 300 },
    permission_groups: { enabled: false },
  });
});
