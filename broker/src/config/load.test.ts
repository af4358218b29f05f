import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { stringify } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { damaged, fuzzRuns } from '../../../e2e/support/fuzz.js';
import { type Files, tempDir } from '../../../e2e/support/owner.js';
import { ConfigError } from './error.js';
import { loadConfig } from './load.js';
import { locate, mergeSources } from './sources.js';

function load(main: string | Buffer, others: Files = {}) {
  const dir = tempDir({ 'config.toml': main, ...others });
  return { dir, config: loadConfig(join(dir, 'config.toml')) };
}

function errorOf(main: string | Buffer, others: Files = {}) {
  const dir = tempDir({ 'config.toml': main, ...others });
  try {
    loadConfig(join(dir, 'config.toml'));
  } catch (error) {
    return (error as Error).message.replaceAll(`${dir}/`, '');
  }
  throw new Error('the configuration was accepted');
}

test('an empty file gives every documented default, and sets nothing else', () => {
  expect(load('').config).toEqual({
    server: {
      host: '127.0.0.1',
      port: 1883,
      max_connections: 10_000,
      max_packet_size: 1_048_576,
      max_connect_packet_size: 65_536,
      connect_timeout: 10,
      write_timeout: 30,
      max_queued_messages: 10_000,
      max_queued_qos0_messages: 1000,
      max_queued_bytes: 104_857_600,
      queue_overflow: 'drop_newest',
      shared_subscription_strategy: 'round_robin',
      shared_subscription_redelivery: 'session_end',
      receive_maximum: 65_535,
      max_inflight: 64,
      max_topic_alias: 10,
      max_qos: 2,
      retain_available: true,
      allow_zero_length_clientid: true,
      auto_id_prefix: '',
      clientid_prefixes: [],
      max_session_expiry: 604_800,
      login_failure_attempts: 10,
      login_failure_window: 60,
      login_failure_ban: 300,
      plugin_timeout: 5,
      plugin_tick_interval: 1,
      upgrade_outgoing_qos: false,
      max_subscriptions: 10_000,
      max_topic_filter_length: 1024,
      check_retain_source: false,
      send_topic_aliases: false,
      sys_interval: 10,
      watch_files: true,
    },
    logging: { level: 'info', syslog: false, connection_messages: true },
    storage: { backend: 'memory', standby: false, lease_timeout: 6, pool_size: 16, pool_timeout: 5 },
    auth: { enabled: false, allow_anonymous: false, scram_require_channel_binding: false },
    admin: { socket: '/run/mercurio/admin.sock', group: 'mercurio' },
    listeners: [],
    bridges: [],
    plugins: [],
  });
});

test('so do the tables that are off until they are written', () => {
  const { config } = load(
    '[monitoring]\n[management]\n[server.tls]\n[[listeners]]\nport = 1\n[[plugins]]\npath = "/p.wasm"',
  );

  expect(config.monitoring).toEqual({ host: '127.0.0.1', port: 9090 });
  expect(config.management).toEqual({ host: '127.0.0.1', port: 15_672 });
  expect(config.server.tls).toEqual({
    enabled: false,
    crl_end_entity_only: false,
    crl_allow_unknown: false,
    identity_as_username: false,
    subject_as_username: false,
    min_version: '1.2',
  });
  expect(config.listeners).toEqual([
    {
      host: '127.0.0.1',
      port: 1,
      protocol: 'mqtt',
      health: false,
      metrics: false,
      proxy_protocol: false,
      proxy_identity_as_username: false,
      use_username_as_clientid: false,
    },
  ]);
  expect(config.plugins).toEqual([
    { path: '/p.wasm', config: {}, allow_http: [], allow_sockets: [], memory_mb: 64 },
  ]);
});

test('a file saved on Windows reads the same', () => {
  const text = '# Küche\n[server]\nauto_id_prefix = "küche-"\nclientid_prefixes = [\n "a",\n]\n';

  const { config } = load(`\ufeff${text.replaceAll('\n', '\r\n')}`);

  expect(config).toEqual(load(text).config);
  expect(config.server.auto_id_prefix).toBe('küche-');
});

test.each([
  ['[server]\nmax_conections = 1', 'server.max_conections: unknown option; did you mean max_connections?'],
  ['[server]\nMAX-QOS = 1', 'server.MAX-QOS: unknown option; did you mean max_qos?'],
  ['[[listener]]\nport = 1', 'listener: unknown option; did you mean listeners?'],
  ['[[listeners]]\nport = 1\nhelth = true', 'listeners[0].helth: unknown option; did you mean health?'],
  ['sys_interval = 1', 'sys_interval: unknown option here; it belongs in [server]'],
  [
    '[logging]\ninclude_dir = "x"',
    'logging.include_dir: unknown option here; it belongs in the top level, before the first table',
  ],
  ['[server]\nzzzzzzzz = 1', 'server.zzzzzzzz: unknown option'],
  ['[server.__proto__]\nport = 1', 'server.__proto__: unknown option'],
  ['[server]\nport = "1883"', 'server.port: must be a number, without quotes'],
  ['[server]\nport = 1.5', 'server.port: must be a whole number'],
  ['[server]\nport = 65536', 'server.port: must be at most 65535'],
  ['[server]\nmax_inflight = 0', 'server.max_inflight: must be at least 1'],
  ['[server]\nmax_connect_packet_size = 0', 'server.max_connect_packet_size: must be at least 1'],
  ['[server]\nmax_packet_size = 268435456', 'server.max_packet_size: must be at most 268435455'],
  ['[server]\nwrite_timeout = 0', 'server.write_timeout: must be at least 1'],
  ['[server]\nsys_interval = 3000000', 'server.sys_interval: must be at most 2147483'],
  ['[server]\nqueue_overflow = "x"', 'server.queue_overflow: must be "drop_newest" or "drop_oldest"'],
  [
    '[server]\nmax_session_expiry = "never"',
    'server.max_session_expiry: must be a number of seconds up to 4294967295, or "unlimited"',
  ],
  ['[server.redirect]', 'server.redirect.server_reference: is required'],
  ['[server]\npublish_rate_burst = 5', 'server.publish_rate_burst: needs max_publish_rate'],
  [
    '[server]\npublish_rate_grace = 5',
    'server.publish_rate_grace: needs max_publish_rate or max_publish_bytes_rate',
  ],
  ['[logging]\nfile = ""', 'logging.file: must not be empty'],
  ['[[server]]', 'server: must be a single table'],
  ['[admin]\nsocket = false', 'admin.socket: must be a path, or "" for off'],
])('%j is refused', (text, message) => {
  expect(errorOf(text)).toBe(`config.toml: ${message}`);
});

test('a syntax error gives its line and quotes nothing', () => {
  const message = errorOf('[server]\nhost = "s3cret\nport = 1');

  expect(message).toMatch(/^config.toml: line 2, column \d+: /);
  expect(message).not.toContain('s3cret');
});

test.each(['port =\u00a01', 'host = “::”'])('pasted text such as %j is named as the cause', (line) => {
  expect(errorOf(`[server]\n${line}`)).toMatch(/line 2, .*no-break space or a typographic quote$/);
});

test('a file in another encoding, or an enormous one, is refused with the cause', () => {
  expect(errorOf(Buffer.from('\ufeff[server]', 'utf16le'))).toContain('UTF-8');
  expect(errorOf(Buffer.alloc(17 << 20, '#'))).toContain('larger than the limit');
});

describe('include_dir', () => {
  const main = 'include_dir = "conf.d"\n[server]\nport = 1\nmax_qos = 1\n[[listeners]]\nport = 10';

  test('extends tables, appends arrays and replaces values, in name order', () => {
    const { config, dir } = load(main, {
      'conf.d/b.toml': '[server]\nport = 3\n[[listeners]]\nport = 30\n[logging]\nfile = "log/x"',
      'conf.d/a.toml': '[server]\nport = 2\n[[listeners]]\nport = 20',
      'conf.d/c.toml.bak': 'junk',
      'conf.d/._a.toml': 'junk',
    });

    expect(config.server).toMatchObject({ port: 3, max_qos: 1 });
    expect(config.listeners.map(({ port }) => port)).toEqual([10, 20, 30]);
    expect(config.logging.file).toBe(join(dir, 'log/x'));
  });

  test('may hold the main file and symbolic links', () => {
    const dir = tempDir({
      'config.toml': 'include_dir = "."\n[[listeners]]\nport = 10',
      '..data/x.toml': '[[listeners]]\nport = 20',
    });
    symlinkSync('..data/x.toml', join(dir, 'x.toml'));

    expect(loadConfig(join(dir, 'config.toml')).listeners.map(({ port }) => port)).toEqual([10, 20]);
  });

  test.each([
    ['[[listeners]]\nport = -1', 'listeners[0].port: must be at least 0'],
    ['[server]\nmax_qos = 3', 'server.max_qos: must be at most 2'],
    ['[server.redirect]', 'server.redirect.server_reference: is required'],
    ['[listeners]\nport = 2', 'listeners: is a table here, but an array in an earlier file'],
    ['include_dir = "x"', 'include_dir: works only in the main file'],
  ])('%j is blamed on the file that holds it', (text, message) => {
    const later = '[server]\nport = 5\n[[listeners]]\nport = 50';

    expect(errorOf(main, { 'conf.d/a.toml': text, 'conf.d/b.toml': later })).toBe(
      `conf.d/a.toml: ${message}`,
    );
  });

  test('must exist', () => {
    expect(errorOf(main)).toMatch(/^config.toml: include_dir: cannot list it: ENOENT/);
  });

  test('every merged entry is traced to its file and its index there', () => {
    fc.assert(
      fc.property(fc.array(fc.nat(4), { maxLength: 6 }), (lengths) => {
        const sources = lengths.map((length, number) => {
          const file = `${number}.toml`;
          const list = Array.from({ length }, (_, index) => ({ file, option: `list[${index}].file` }));
          return { file, values: { list } };
        });
        const merged = (mergeSources(sources).list ?? []) as object[];
        expect(merged).toEqual(sources.flatMap(({ values }) => values.list));
        expect(merged.map((_, index) => locate(sources, ['list', index, 'file']))).toEqual(merged);
      }),
      { seed: 1 },
    );
  });
});

test('no more than ten problems are listed', () => {
  const server = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`wrong${index}`, 1]));

  expect(errorOf(stringify({ server })).split('\n')).toHaveLength(10);
});

test('tables nested without end are refused by name', () => {
  expect(errorOf(`[${'a.'.repeat(20_000)}a]`)).toMatch(
    /^config.toml: (a\.){16}a: is nested more than 16 deep$/,
  );
});

test('a damaged configuration loads, or is refused with its name', () => {
  const file = join(tempDir(), 'config.toml');
  const sample = stringify({
    logging: { level: 'warn,mercurio_server::session=debug' },
    listeners: [
      { path: 'socket', mode: '0660', mount_point: 'a/' },
      { port: 1, proxy_protocol: true, proxy_from: ['10.0.0.0/8'] },
    ],
    bridges: [{ name: 'b', addresses: ['[::1]:1883'], topics: [{ pattern: 'a/+/#', local_prefix: 'l/' }] }],
    plugins: [{ path: 'p.wasm', allow_http: ['example.com:80'], allow_sockets: ['[::1]:5'] }],
    storage: { backend: 'postgres', url: 'postgres://u:p@localhost/d?sslmode=require' },
  });
  writeFileSync(file, sample);
  expect(loadConfig(file).bridges).toHaveLength(1);
  fc.assert(
    fc.property(damaged(sample), (text) => {
      writeFileSync(file, text);
      try {
        loadConfig(file);
      } catch (error) {
        for (const each of error instanceof AggregateError ? error.errors : [error])
          expect(each).toBeInstanceOf(ConfigError);
      }
    }),
    fuzzRuns(200),
  );
});
