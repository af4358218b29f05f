import type { Figure } from '../telemetry/figures.js';
import type { Bridge } from './bridge.js';

export function bridgeFigures(bridge: Bridge): Figure[] {
  const { name, counts, session } = bridge.context;
  const { queue, window } = session.mailbox.backlog;
  // biome-ignore format: a table reads best with one row to a line
  const rows: [metric: string, help: string, read: () => number][] = [
    ['connected', 'Whether the bridge is connected and subscribed', () => Number(bridge.isUp)],
    ['messages_queued', 'Messages that the remote broker has yet to get or acknowledge', () => queue.length + window.size],
    ['bytes_queued', 'Payload bytes waiting to be sent', () => queue.bytes],
    ['messages_sent_total', 'Messages sent to the remote broker, repeats included', () => counts.forwardedOut],
    ['messages_received_total', 'Messages taken from the remote broker', () => counts.forwardedIn],
    ['messages_dropped_total', 'Messages dropped in either direction', () => counts.dropped],
    ['connect_failures_total', 'Attempts to connect that failed', () => counts.connectFailures],
  ];
  return rows.map(([metric, help, read]) => ({
    metric: `bridge_${metric}`,
    labels: { bridge: name },
    help,
    read,
  }));
}
