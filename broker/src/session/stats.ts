export const DROP_CAUSES = [
  'queue_full_qos0',
  'queue_full',
  'expired',
  'too_large',
  'not_authorized',
  'no_share_member',
  'session_ended',
  'memory_full',
  'retained_full',
  'bridge_loop',
  'bridge_refused',
  'bridge_unroutable',
  'plugin',
  'plugin_failed',
] as const;

export type DropCause = (typeof DROP_CAUSES)[number];

/** The one set of figures behind `$SYS` and `/metrics`. */
export class Stats {
  connectionsTotal = 0;
  clientsConnected = 0;
  clientsConnectedMax = 0;
  sessions = 0;
  sessionsExpired = 0;
  subscriptions = 0;
  /** Without the broker's own `$SYS` topics. */
  retainedMessages = 0;
  messagesReceived = 0;
  messagesSent = 0;
  bytesReceived = 0;
  bytesSent = 0;
  /** Waiting in sessions' queues, not yet sent. */
  messagesQueued = 0;
  /** Times that a message had to wait because its receiver's in-flight window was full. */
  windowFull = 0;
  /** What counts against `max_memory_bytes`, and that limit. */
  memoryUsedBytes = 0;
  memoryLimitBytes = 0;
  /** Packets refused or held back, and connections closed, to stay within `max_memory_bytes`. */
  memoryRefusals = 0;
  /** Times that a client was not read from until the store caught up. */
  storagePauses = 0;
  readonly dropped = Object.fromEntries(DROP_CAUSES.map((cause) => [cause, 0])) as Record<DropCause, number>;
}

/** Clears what describes a broker that has stopped. Counters run on for the life of the process. */
export function resetGauges(stats: Stats): void {
  stats.sessions = 0;
  stats.subscriptions = 0;
  stats.retainedMessages = 0;
  stats.messagesQueued = 0;
  stats.memoryUsedBytes = 0;
}
