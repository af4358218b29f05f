import { basename } from 'node:path';
import { z } from 'zod';
import { count, filePath, refuse, text } from '../fields.js';

/** `$CONTROL/<name>/...` or a report already uses each of these. */
const RESERVED_NAMES = [
  'broker',
  'dynamic-security',
  'password-file',
  'http-auth',
  'acl-file',
  'plain',
  'credentials',
];

const HOST_AND_PORT = /^([a-z\d.-]+)(?::(\d+))?$/i;
const ADDRESS_AND_PORT = /^(?:\[(.+)\]|([^:]+)):(\d+)$/;

export interface Destination {
  readonly host: string;
  readonly port: number;
}

function destination(host: string | undefined, port: number): Destination | undefined {
  return host !== undefined && port >= 1 && port <= 65_535 ? { host: host.toLowerCase(), port } : undefined;
}

/** Reads `host` or `host:port`. */
export function parseHttpHost(written: string, defaultPort = 443): Destination | undefined {
  const [, host, port] = HOST_AND_PORT.exec(written) ?? [];
  return destination(host, Number(port ?? defaultPort));
}

/** Reads `192.0.2.1:port` or `[2001:db8::1]:port`. */
export function parseSocketAddress(written: string): Destination | undefined {
  const [, ipv6, ipv4, port] = ADDRESS_AND_PORT.exec(written) ?? [];
  return destination(z.ipv6().safeParse(ipv6).data ?? z.ipv4().safeParse(ipv4).data, Number(port));
}

const pluginOptions = z.strictObject({
  path: filePath
    .describe('The component, a `.wasm` file. A reload rereads it.')
    .meta({ examples: ['/etc/mercurio/plugins/json-validator.wasm'] }),
  name: text
    .optional()
    .describe('Names it in logs, metrics, `$CONTROL/<name>/...` and listeners. Unset, the file name does.')
    .meta({ examples: ['json-validator'] }),
  config: z
    .record(z.string(), z.string())
    .default({})
    .describe("A table of strings, passed to the plugin's `init`."),
  allow_http: z
    .array(text.refine(parseHttpHost, 'must be "host" or "host:port", with no scheme, path or wildcard'))
    .default([])
    .describe('Hosts that it may send HTTP requests to, as `"host"` (port 443) or `"host:port"`.'),
  allow_sockets: z
    .array(text.refine(parseSocketAddress, 'must be an IP address and a port, such as "10.0.0.5:6379"'))
    .default([])
    .describe('Addresses that it may open TCP connections to, as `"address:port"`.'),
  instances: count(1, 1024)
    .optional()
    .describe('Copies that may run calls at once; the number of CPUs unless set.')
    .meta({ examples: [2] }),
  timeout_ms: count(1)
    .optional()
    .describe('Milliseconds that one call, or `init`, may run: at most, and unless set, `plugin_timeout`.')
    .meta({ examples: [500] }),
  memory_mb: count(1, 4096)
    .default(64)
    .describe('MiB of linear memory for each copy, over all its memories.'),
});

export type PluginSettings = z.output<typeof pluginOptions>;

export function pluginName({ name, path }: Pick<PluginSettings, 'name' | 'path'>): string {
  return name ?? basename(path).replace(/\.wasm$/, '');
}

export const pluginsSection = z
  .array(pluginOptions)
  .default([])
  .describe('Each entry loads a WebAssembly plugin. They run in this order, after the built-in checks.');

interface PluginTables {
  readonly server: { readonly plugin_timeout: number };
  readonly listeners: readonly { readonly plugins?: readonly string[] | undefined }[];
  readonly plugins: readonly PluginSettings[];
}

function objectionToName(name: string, earlier: readonly string[]): string | undefined {
  if (!/^[^/+#\0]+$/.test(name)) return 'cannot be empty or hold /, + or #';
  if (RESERVED_NAMES.includes(name)) return 'belongs to a built-in part of the broker';
  return earlier.includes(name) ? 'is taken by an earlier plugin' : undefined;
}

/** The rules that span entries and tables. */
export function checkPlugins({ server, listeners, plugins }: PluginTables, context: z.RefinementCtx): void {
  const names = plugins.map(pluginName);
  for (const [index, plugin] of plugins.entries()) {
    const name = pluginName(plugin);
    const objection = objectionToName(name, names.slice(0, index));
    const option = plugin.name === undefined ? 'path' : 'name';
    if (objection)
      refuse(context, ['plugins', index, option], `the name ${JSON.stringify(name)} ${objection}`);
    if ((plugin.timeout_ms ?? 0) > server.plugin_timeout * 1000) {
      const message = `is longer than plugin_timeout (${server.plugin_timeout} s)`;
      refuse(context, ['plugins', index, 'timeout_ms'], message);
    }
  }
  for (const [index, listener] of listeners.entries()) {
    for (const name of listener.plugins ?? []) {
      if (names.includes(name)) continue;
      refuse(context, ['listeners', index, 'plugins'], `no plugin is named ${JSON.stringify(name)}`);
    }
  }
}
