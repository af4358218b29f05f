import { expect, test } from 'vitest';
import { configSchema } from '../schema.js';
import { parseHttpHost, parseSocketAddress } from './plugins.js';

const one = (options: object) => ({ plugins: [{ path: 'a.wasm', ...options }] });

test.each([
  [one({ name: 'a/b' }), 'plugins.0.name: the name "a/b" cannot be empty or hold'],
  [one({ path: 'dir/.wasm' }), 'plugins.0.path: the name "" cannot be empty'],
  [one({ path: 'acl-file.wasm' }), 'plugins.0.path: the name "acl-file" belongs to a built-in'],
  [{ plugins: [{ path: 'a.wasm' }, { path: 'b/a.wasm' }] }, 'plugins.1.path: the name "a" is taken'],
  ...['dynamic-security', 'password-file', 'http-auth', 'plain', 'credentials'].map(
    (name): [object, string] => [one({ name }), `plugins.0.name: the name "${name}" belongs to a built-in`],
  ),
  [one({ timeout_ms: 5001 }), 'plugins.0.timeout_ms: is longer than plugin_timeout (5 s)'],
  [one({ config: { retries: 3 } }), 'plugins.0.config.retries: '],
  [one({ allow_http: ['https://example.com'] }), 'plugins.0.allow_http.0: must be "host"'],
  [one({ allow_http: ['*.example.com'] }), 'plugins.0.allow_http.0: must be "host"'],
  [one({ allow_sockets: ['example.com:80'] }), 'plugins.0.allow_sockets.0: must be an IP address'],
  [one({ allow_sockets: ['10.0.0.1:65536'] }), 'plugins.0.allow_sockets.0: must be an IP address'],
  [
    { ...one({}), listeners: [{ port: 1, plugins: ['a', 'b'] }] },
    'listeners.0.plugins: no plugin is named "b"',
  ],
])('%j is refused', (config, problem) => {
  const found = configSchema
    .safeParse(config)
    .error?.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  expect(found).toEqual([expect.stringContaining(problem)]);
});

test('a host without a port means 443, and its case does not matter', () => {
  expect(parseHttpHost('API.example.com')).toEqual({ host: 'api.example.com', port: 443 });
  expect(parseHttpHost('example.com:80')).toEqual({ host: 'example.com', port: 80 });
  expect(parseSocketAddress('[2001:db8::1]:6379')).toEqual({ host: '2001:db8::1', port: 6379 });
});
