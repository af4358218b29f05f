import { expect, test } from 'vitest';
import { configSchema } from '../schema.js';
import { resolveListeners } from './listeners.js';

const TLS = { enabled: true, cert_path: 'c', key_path: 'k' };

function problems(config: object): string[] {
  return (configSchema.safeParse(config).error?.issues ?? []).map(
    ({ path, message }) => `${path.at(-1)}: ${message}`,
  );
}

test.each([
  [{}, '0: needs either port or path'],
  [{ port: 1, path: '/s' }, '0: needs either port or path'],
  [{ port: 1, group: 'g' }, 'group: needs path'],
  [{ port: 1, mode: '0600' }, 'mode: needs path'],
  [{ path: '/s', mode: '0680' }, 'mode: must be octal'],
  [{ path: '/s', host: '::' }, 'host: needs port'],
  [{ path: '/s', bind_interface: 'lo' }, 'bind_interface: needs port'],
  [{ path: '/s', proxy_protocol: true, proxy_from: ['::1'] }, 'proxy_from: needs port'],
  [{ port: 1, proxy_protocol: true }, 'proxy_protocol: needs proxy_from'],
  [{ port: 1, proxy_from: ['::1'] }, 'proxy_from: needs proxy_protocol'],
  [{ port: 1, proxy_protocol: true, proxy_from: ['10.0.0/8'] }, '0: must be an IP address'],
  [{ port: 1, proxy_identity_as_username: true }, 'proxy_identity_as_username: needs proxy_protocol'],
  [{ port: 1, health: true }, 'health: needs protocol'],
  [{ port: 1, metrics: true }, 'metrics: needs protocol'],
  [{ port: 1, http_dir: '/d' }, 'http_dir: needs protocol'],
  [{ port: 1, allowed_origins: [] }, 'allowed_origins: needs protocol'],
  [{ port: 1, protocol: 'websocket', allowed_origins: ['https://*.example.com'] }, '0: must be an origin'],
  [{ port: 1, mount_point: 'a' }, 'mount_point: must end with /'],
  [{ port: 1, mount_point: 'a/+/' }, 'mount_point: must end with /'],
  [{ port: 1, connection_rate_burst: 5 }, 'connection_rate_burst: needs max_connection_rate'],
  [{ port: 1, tls: { enabled: true, key_path: 'k' } }, 'enabled: needs cert_path'],
  [{ port: 1, tls: { enabled: true, cert_path: 'c' } }, 'enabled: needs key_path'],
  [{ port: 1, tls: { ...TLS, require_certificate: true } }, 'require_certificate: needs ca_path'],
  [{ port: 1, tls: { ...TLS, crl_path: 'l' } }, 'crl_path: needs ca_path'],
  [{ port: 1, tls: { ...TLS, identity_as_username: true } }, 'identity_as_username: needs ca_path'],
  [{ port: 1, tls: { ...TLS, subject_as_username: true } }, 'subject_as_username: needs ca_path'],
  [
    { port: 1, tls: { ...TLS, ca_path: 'a', crl_end_entity_only: true } },
    'crl_end_entity_only: needs crl_path',
  ],
  [{ port: 1, tls: { ...TLS, ca_path: 'a', crl_allow_unknown: true } }, 'crl_allow_unknown: needs crl_path'],
])('%j is refused', (listener, problem) => {
  expect(problems({ listeners: [listener] })).toEqual([expect.stringContaining(problem)]);
});

test("the server's http_dir needs websocket_port", () => {
  expect(problems({ server: { http_dir: '/d' } })).toEqual(['http_dir: needs websocket_port']);
});

test("listeners get distinct names, and the server's limits unless they set their own", () => {
  const config = configSchema.parse({
    server: { websocket_port: 80, max_inflight: 5 },
    listeners: [{ port: 80, host: '::1', max_inflight: 9 }, { path: '/s' }, { port: 0 }, { port: 0 }],
  });
  expect(resolveListeners(config).map(({ name, max_inflight }) => [name, max_inflight])).toEqual([
    ['tcp:1883', 5],
    ['tcp:127.0.0.1:80', 5],
    ['tcp:[::1]:80', 9],
    ['unix:/s', 5],
    ['tcp:127.0.0.1:0#1', 5],
    ['tcp:127.0.0.1:0#2', 5],
  ]);
});
