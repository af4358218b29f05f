import { z } from 'zod';
import type { ListenerSettings } from '../../session/settings.js';
import { bytes, count, filePath, host, port, refuse, requireCompanions, seconds, text } from '../fields.js';
import { listenerAuthSection } from './auth.js';
import { enabledTls, type TlsSettings, tlsSection } from './tls.js';

const LOOPBACK = '127.0.0.1';

/** The most that MQTT's Remaining Length can express. */
const MAX_PACKET_BYTES = 268_435_455;

const packetSize = bytes(1, MAX_PACKET_BYTES);
const inflight = count(1, 65_535);
const keepalive = seconds(1, 65_535);

const bindInterface = text
  .optional()
  .describe('Take only connections that arrive on this network interface. Linux only.')
  .meta({ examples: ['eth0'] });

const httpDir = filePath
  .optional()
  .describe('Directory whose files answer plain HTTP requests on the WebSocket port.')
  .meta({ examples: ['/var/www/mercurio'] });

/** The options of `[server]` that concern connections and the main listener. */
export const mainListenerOptions = {
  host: host
    .default(LOOPBACK)
    .describe('Address of the main listener: `"0.0.0.0"` is all of IPv4, `"::"` all of IPv6 and IPv4.'),
  port: port.default(1883).describe('Port of the main listener.'),
  bind_interface: bindInterface,
  websocket_port: port
    .optional()
    .describe("Port for MQTT over WebSocket, with the main listener's address, interface and TLS.")
    .meta({ examples: [8080] }),
  http_dir: httpDir,
  max_connections: count(1).default(10_000).describe('Connections open at once, over all listeners.'),
  max_connections_per_ip: count(1)
    .optional()
    .describe('Connections open at once from one IPv4 address or IPv6 /64, over all listeners.')
    .meta({ examples: [100] }),
  max_packet_size: packetSize.default(1_048_576).describe('Bytes in the largest packet a client may send.'),
  max_connect_packet_size: packetSize
    .default(65_536)
    .describe('Bytes in the largest CONNECT or AUTH. A WebSocket client may send twice this before login.'),
  connect_timeout: seconds(1)
    .default(10)
    .describe('Seconds from accepting a connection to its login, all handshakes included.'),
  max_inflight: inflight.default(64).describe('QoS 1 and 2 messages sent to one client and unacknowledged.'),
  max_keepalive: keepalive
    .optional()
    .describe('Keep-alive, in seconds, imposed on MQTT 5 clients that ask for a longer one or none.')
    .meta({ examples: [600] }),
  tls: tlsSection.optional().describe('TLS for the main listener and `websocket_port`.'),
};

const origin = text.refine(
  (written) => /^[a-z][a-z\d+.-]*:\/\/[^/?#*@\s]+\/?$/i.test(written) && URL.canParse(written),
  'must be an origin with no path or wildcard, such as "https://app.example.com"',
);

const addressBlock = text.refine(
  (written) => z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]).safeParse(written).success,
  'must be an IP address or a CIDR block, such as "10.0.0.0/8"',
);

function override(option: z.ZodInt, example: number): z.ZodOptional<z.ZodInt> {
  return option
    .optional()
    .describe("Replaces the `[server]` option for this listener's clients.")
    .meta({ examples: [example] });
}

const listenerOptions = z.strictObject({
  host: host.default(LOOPBACK).describe('Address to listen on.'),
  port: port
    .optional()
    .describe('TCP port. A listener has either this or `path`.')
    .meta({ examples: [1884] }),
  path: filePath
    .optional()
    .describe('Unix socket to listen on.')
    .meta({ examples: ['/run/mercurio/mqtt.sock'] }),
  group: text
    .optional()
    .describe('Group that owns the Unix socket. Linux only.')
    .meta({ examples: ['mercurio'] }),
  mode: text
    .regex(/^0?[0-7]{3}$/, 'must be octal permission bits, such as "0660"')
    .optional()
    .describe('Permissions of the Unix socket: `"0600"`, or `"0660"` with `group`, unless set. Linux only.')
    .meta({ examples: ['0660'] }),
  bind_interface: bindInterface,
  protocol: z.enum(['mqtt', 'websocket']).default('mqtt').describe('Bare MQTT, or MQTT over WebSocket.'),
  http_dir: httpDir,
  health: z.boolean().default(false).describe('Answer `GET /healthz`. WebSocket only.'),
  metrics: z.boolean().default(false).describe('Answer `GET /metrics`, with no login. WebSocket only.'),
  allowed_origins: z
    .array(origin)
    .optional()
    .describe('Origins of the web pages that may connect; any, unless set. WebSocket only.')
    .meta({ examples: [['https://app.example.com']] }),
  proxy_protocol: z.boolean().default(false).describe('Expect a PROXY header, version 1 or 2, first.'),
  proxy_from: z
    .array(addressBlock)
    .min(1)
    .optional()
    .describe('Addresses and CIDR blocks of the proxies. Required with `proxy_protocol` on a TCP port.')
    .meta({ examples: [['10.0.0.0/8']] }),
  proxy_identity_as_username: z
    .boolean()
    .default(false)
    .describe('The user name is the Common Name of a certificate that the proxy verified (PROXY v2).'),
  mount_point: text
    .regex(/^[^+#\0]*\/$/, 'must end with / and hold no + or #')
    .optional()
    .describe("Prefix put before every topic of this listener's clients, and hidden from them.")
    .meta({ examples: ['tenant1/'] }),
  max_connections: count(1)
    .optional()
    .describe('Connections open at once on this listener. The `[server]` limit holds too.')
    .meta({ examples: [1000] }),
  max_connection_rate: z
    .number()
    .positive()
    .optional()
    .describe('New connections a second, on average. Those beyond it are closed at once.')
    .meta({ examples: [500] }),
  connection_rate_burst: count(1)
    .optional()
    .describe('New connections taken at once after a lull; `max_connection_rate` unless set.')
    .meta({ examples: [1000] }),
  max_packet_size: override(packetSize, 1_048_576),
  max_connect_packet_size: override(packetSize, 65_536),
  connect_timeout: override(seconds(1), 10),
  max_inflight: override(inflight, 1024),
  max_keepalive: override(keepalive, 600),
  use_username_as_clientid: z
    .boolean()
    .default(false)
    .describe('The verified user name replaces the client id. Anonymous clients are refused.'),
  plugins: z
    .array(text)
    .optional()
    .describe("Names of the `[[plugins]]` that this listener's clients go through; all, unless set.")
    .meta({ examples: [['json-validator']] }),
  tls: tlsSection.optional().describe('TLS for this listener.'),
  auth: listenerAuthSection,
});

type ListenerEntry = z.output<typeof listenerOptions>;
type MainListener = z.output<z.ZodObject<typeof mainListenerOptions>>;

function checkListener(entry: ListenerEntry, context: z.RefinementCtx): void {
  if ((entry.port === undefined) === (entry.path === undefined)) {
    refuse(context, [], 'needs either port or path, and not both');
  }
  requireCompanions(entry, context, {
    group: 'path',
    mode: 'path',
    bind_interface: 'port',
    proxy_from: 'proxy_protocol',
    proxy_identity_as_username: 'proxy_protocol',
    connection_rate_burst: 'max_connection_rate',
  });
  if (entry.path === undefined) requireCompanions(entry, context, { proxy_protocol: 'proxy_from' });
  else if (entry.proxy_from) refuse(context, 'proxy_from', 'needs port: group and mode guard a Unix socket');
  else if (entry.host !== LOOPBACK) refuse(context, 'host', 'needs port');
  for (const option of ['http_dir', 'health', 'metrics', 'allowed_origins'] as const) {
    if (entry[option] && entry.protocol !== 'websocket') {
      refuse(context, option, 'needs protocol = "websocket"');
    }
  }
}

export function checkMainListener(server: MainListener, context: z.RefinementCtx): void {
  requireCompanions(server, context, { http_dir: 'websocket_port' });
}

export const listenersSection = z
  .array(listenerOptions.superRefine(checkListener))
  .default([])
  .describe('Each entry opens one more listener.');

export interface ListenersConfig {
  readonly server: MainListener;
  readonly listeners: readonly ListenerEntry[];
}

/** A listener of any kind, with the server's values filled in. */
export type ResolvedListener = ListenerSettings &
  Readonly<Omit<ListenerEntry, keyof ListenerSettings | 'tls'>> & {
    /** The table that declares it, for errors: `server` or `listeners[0]`. */
    readonly table: string;
    /** Undefined unless TLS is on. The main listener and `websocket_port` share one object. */
    readonly tls: TlsSettings | undefined;
  };

function mainEntries(server: MainListener): ListenerEntry[] {
  const { host, bind_interface, tls, websocket_port, http_dir } = server;
  const main = { ...listenerOptions.parse({}), host, bind_interface, tls, port: server.port };
  if (websocket_port === undefined) return [main];
  return [main, { ...main, protocol: 'websocket', port: websocket_port, http_dir }];
}

/** The shortest name that tells a listener from the others, so that changing its host keeps its sessions. */
function nameOf(entry: ListenerEntry, all: readonly ListenerEntry[]): string {
  if (entry.path !== undefined) return `unix:${entry.path}`;
  const samePort = all.filter((other) => other.port === entry.port);
  if (samePort.length === 1) return `tcp:${entry.port}`;
  const name = `tcp:${entry.host.includes(':') ? `[${entry.host}]` : entry.host}:${entry.port}`;
  const sameAddress = samePort.filter((other) => other.host === entry.host);
  return sameAddress.length === 1 ? name : `${name}#${sameAddress.indexOf(entry) + 1}`;
}

/** Every listener of a configuration: the main one, then `websocket_port`, then `[[listeners]]`. */
export function resolveListeners({ server, listeners }: ListenersConfig): ResolvedListener[] {
  const all = [...mainEntries(server), ...listeners];
  return all.map((entry) => ({
    ...entry,
    name: nameOf(entry, all),
    table: listeners.includes(entry) ? `listeners[${listeners.indexOf(entry)}]` : 'server',
    tls: enabledTls(entry.tls),
    mount_point: entry.mount_point ?? '',
    max_packet_size: entry.max_packet_size ?? server.max_packet_size,
    max_connect_packet_size: entry.max_connect_packet_size ?? server.max_connect_packet_size,
    connect_timeout: entry.connect_timeout ?? server.connect_timeout,
    max_inflight: entry.max_inflight ?? server.max_inflight,
    max_keepalive: entry.max_keepalive ?? server.max_keepalive,
  }));
}
