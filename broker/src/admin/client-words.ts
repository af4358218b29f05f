import type { ResultOf } from './commands/table.js';
import { ago, duration } from './durations.js';

const NEVER_EXPIRES = 0xffff_ffff;
const PROTOCOLS: Readonly<Record<number, string>> = { 3: '3.1', 4: '3.1.1', 5: '5.0' };

type Client = ResultOf<'getClient'>;

export function protocolName(version: number | null): string | undefined {
  return PROTOCOLS[version ?? 0];
}

function expiryOf({ sessionExpiry, sessionExpiresIn }: Client): string {
  if (sessionExpiresIn !== undefined) return `in ${duration(sessionExpiresIn)}`;
  if (sessionExpiry === NEVER_EXPIRES) return 'never';
  return sessionExpiry === 0 ? 'at disconnect' : `${duration(sessionExpiry)} after disconnect`;
}

/** What `mercurioctl` and the console say of one client. A fact that is not known is undefined. */
export function clientFacts(client: Client): Record<string, string | undefined> {
  const { connected, lastDisconnect, keepAlive, cleanStart } = client;
  const causes = Object.entries(client.droppedByCause).map(([cause, count]) => `${cause}: ${count}`);
  return {
    State: connected
      ? `connected ${ago(client.connectedSince)}`
      : `offline, left ${ago(client.disconnectedSince)}`,
    'Last disconnect': lastDisconnect ? `${lastDisconnect.reason}, ${ago(lastDisconnect.at)}` : undefined,
    User: client.username ?? '(anonymous)',
    Vhost: client.vhost,
    'Mount point': client.mountpoint || undefined,
    Address: client.address ?? undefined,
    Listener: client.listener,
    Protocol: protocolName(client.protocolVersion),
    'Keep-alive': keepAlive === null ? undefined : keepAlive === 0 ? 'off' : duration(keepAlive),
    'Clean start': cleanStart === null ? undefined : cleanStart ? 'yes' : 'no',
    'Session ends': expiryOf(client),
    Will: client.willPending ? 'pending' : 'none',
    Published: `${client.messagesIn} messages (${client.bytesIn} bytes in)`,
    Delivered: `${client.messagesOut} messages (${client.bytesOut} bytes out)`,
    Queued: `${client.queued} messages (${client.queuedBytes} bytes)`,
    'In flight': String(client.inflight),
    Dropped: causes.length === 0 ? '0' : `${client.dropped} (${causes.join(', ')})`,
  };
}
