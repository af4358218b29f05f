import type { ListenerSettings } from '../../session/settings.js';

const MIB = 1024 * 1024;
const DEFAULT_UNFINISHED_BYTES = 64 * MIB;

/** A message may carry many packets, so it has room for the largest one and a batch of others. */
export function maxMessageBytes(listener: ListenerSettings): number {
  return listener.max_packet_size + MIB;
}

/** The room for unfinished messages over all listeners. It always fits two of the largest. */
export function maxUnfinishedBytes(listeners: readonly ListenerSettings[], maxMemoryBytes?: number): number {
  const share = maxMemoryBytes === undefined ? DEFAULT_UNFINISHED_BYTES : maxMemoryBytes / 4;
  return Math.max(share, ...listeners.map((listener) => 2 * maxMessageBytes(listener)));
}
