import type { Stats } from '../session/stats.js';
import type { Figure } from './figures.js';

const COUNTERS = {
  'messages/received': 'messagesReceived',
  'messages/sent': 'messagesSent',
  'bytes/received': 'bytesReceived',
  'bytes/sent': 'bytesSent',
  connections: 'connectionsTotal',
} as const;

const WINDOWS_MINUTES = [1, 5, 15];

/** Exponential averages of rates per minute. Each reading takes in the time since the one before. */
export function loadFigures(stats: Stats, nowMs: () => number = () => performance.now()): Figure[] {
  return Object.entries(COUNTERS).flatMap(([name, field]) =>
    WINDOWS_MINUTES.map((windowMinutes): Figure => {
      let last = { atMs: nowMs(), count: stats[field] };
      let average = 0;
      const read = (): number => {
        const now = { atMs: nowMs(), count: stats[field] };
        const minutes = (now.atMs - last.atMs) / 60_000;
        if (minutes === 0) return average;
        const rate = (now.count - last.count) / minutes;
        average = rate + Math.exp(-minutes / windowMinutes) * (average - rate);
        last = now;
        return average;
      };
      return {
        topic: `load/${name}/${windowMinutes}min`,
        help: 'Average per minute',
        read,
        text: () => read().toFixed(2),
      };
    }),
  );
}
