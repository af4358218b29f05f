import { DROP_CAUSES, type Stats } from '../session/stats.js';

/** One number that the broker reports. */
export interface Figure {
  /** Below `$SYS/broker/`. Without one, it is not published there. */
  readonly topic?: string | undefined;
  /** Without the prefix `mercurio_`. A name that ends in `_total` is a counter, any other a gauge. */
  readonly metric?: string | undefined;
  /** Figures of one metric have the same label names. No value may be a client id, user or topic. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly help: string;
  read(): number;
  /** The `$SYS` payload, when that is not just the number. */
  text?(): string;
}

/** Adds figures to `$SYS` and `/metrics`. The result takes them out again. */
export type AddFigures = (figures: readonly Figure[]) => () => void;

/** The one table behind `$SYS` and `/metrics`. */
export class Figures {
  private readonly groups = new Set<readonly Figure[]>();

  readonly add: AddFigures = (figures: readonly Figure[]) => {
    this.groups.add(figures);
    return (): void => void this.groups.delete(figures);
  };

  all(): Figure[] {
    return [...this.groups].flat();
  }
}

type Row = readonly [field: Exclude<keyof Stats, 'dropped'>, metric: string, help: string, topic?: string];

// biome-ignore format: a table reads best with one row to a line
const ROWS: readonly Row[] = [
  ['connectionsTotal', 'connections_total', 'Connections accepted'],
  ['clientsConnected', 'clients_connected', 'Clients connected now', 'clients/connected'],
  ['clientsConnectedMax', 'clients_connected_max', 'Most clients connected at once', 'clients/maximum'],
  ['sessions', 'sessions', 'Sessions, connected or not', 'clients/total'],
  ['sessionsExpired', 'sessions_expired_total', 'Sessions that expired', 'clients/expired'],
  ['subscriptions', 'subscriptions', 'Subscriptions of all sessions', 'subscriptions/count'],
  ['retainedMessages', 'retained_messages', 'Retained messages outside $SYS', 'retained messages/count'],
  ['messagesReceived', 'messages_received_total', 'PUBLISH packets received', 'messages/received'],
  ['messagesSent', 'messages_sent_total', 'PUBLISH packets sent', 'messages/sent'],
  ['bytesReceived', 'bytes_received_total', 'MQTT bytes received', 'bytes/received'],
  ['bytesSent', 'bytes_sent_total', 'MQTT bytes sent', 'bytes/sent'],
  ['messagesQueued', 'messages_queued', 'Messages waiting in queues', 'messages/queued'],
  ['windowFull', 'inflight_window_full_total', 'Times a message waited for a full in-flight window', 'messages/window full'],
  ['memoryUsedBytes', 'memory_used_bytes', 'Bytes counted against max_memory_bytes', 'memory/used'],
  ['memoryLimitBytes', 'memory_limit_bytes', 'The value of max_memory_bytes in force', 'memory/limit'],
  ['memoryRefusals', 'memory_refusals_total', 'Times work was slowed or refused for lack of memory', 'memory/refusals'],
  ['storagePauses', 'storage_pauses_total', 'Times a client waited for the store to catch up', 'storage/pauses'],
];

export function statsFigures(stats: Stats): Figure[] {
  return [
    ...ROWS.map(
      ([field, metric, help, topic]): Figure => ({ metric, help, topic, read: () => stats[field] }),
    ),
    {
      topic: 'clients/disconnected',
      metric: 'sessions_disconnected',
      help: 'Sessions whose client is away',
      read: () => stats.sessions - stats.clientsConnected,
    },
    {
      topic: 'publish/messages/dropped',
      help: 'Messages dropped for any cause',
      read: () => DROP_CAUSES.reduce((sum, cause) => sum + stats.dropped[cause], 0),
    },
    ...DROP_CAUSES.map(
      (cause): Figure => ({
        topic: `publish/messages/dropped/${cause}`,
        metric: 'messages_dropped_total',
        labels: { cause },
        help: 'Messages dropped, by cause',
        read: () => stats.dropped[cause],
      }),
    ),
  ];
}

export function processFigures(
  version: string,
  logging: { readonly droppedLines: number },
  reloader: { readonly failedItems: number },
): Figure[] {
  const uptimeSeconds = (): number => Math.floor(process.uptime());
  return [
    {
      topic: 'version',
      metric: 'build_info',
      labels: { version },
      help: 'The version of the broker',
      read: () => 1,
      text: () => `mercurio ${version}`,
    },
    {
      topic: 'uptime',
      metric: 'uptime_seconds',
      help: 'Seconds since the process started',
      read: uptimeSeconds,
      text: () => `${uptimeSeconds()} seconds`,
    },
    {
      metric: 'log_lines_dropped_total',
      help: 'Log lines lost to a stalled or full destination',
      read: () => logging.droppedLines,
    },
    {
      metric: 'reload_failed_items',
      help: 'Items whose last reload failed, so that their old contents are in force',
      read: () => reloader.failedItems,
    },
  ];
}
