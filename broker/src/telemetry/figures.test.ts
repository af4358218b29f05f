import { expect, onTestFinished, test, vi } from 'vitest';
import { Stats } from '../session/stats.js';
import { Figures, statsFigures } from './figures.js';
import { loadFigures } from './load-averages.js';
import { Metrics } from './metrics.js';
import { publishSysTopics } from './sys-topics.js';

test('every field of Stats is in both $SYS and /metrics', () => {
  for (const field of Object.keys(new Stats()).filter((name) => name !== 'dropped')) {
    const stats = Object.assign(new Stats(), { [field]: 7 });
    const figures = statsFigures(stats).filter((figure) => figure.read() === 7);

    expect(figures[0]?.metric, field).toBeDefined();
    if (field !== 'connectionsTotal') expect(figures[0]?.topic, field).toBeDefined();
  }
});

test('an added figure appears in both places until it is taken out', async () => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
  onTestFinished(() => void vi.useRealTimers());
  const figures = new Figures();
  const metrics = new Metrics(figures);
  const published: string[] = [];
  onTestFinished(publishSysTopics(figures, 1, (topic, payload) => published.push(`${topic}=${payload}`)));
  let sent = 3;

  const remove = figures.add([
    {
      topic: 'link/sent',
      metric: 'link_sent_total',
      labels: { link: 'a"b' },
      help: 'Sent',
      read: () => sent,
    },
  ]);
  vi.advanceTimersByTime(3000);
  expect(await metrics.render()).toContain('counter\nmercurio_link_sent_total{link="a\\"b"} 3\n');
  sent = 4;
  vi.advanceTimersByTime(1000);
  expect(await metrics.render()).toContain('"} 4\n');
  remove();
  vi.advanceTimersByTime(2000);

  expect(await metrics.render()).not.toContain('link_sent');
  expect(published).toEqual(['$SYS/broker/link/sent=3', '$SYS/broker/link/sent=4', '$SYS/broker/link/sent=']);
});

test.each([1, 10, 60])(
  'a steady rate reaches 1 - 1/e of itself in one window, read every %i s',
  (seconds) => {
    const stats = new Stats();
    let nowMs = 0;
    const figure = loadFigures(stats, () => nowMs).find(({ topic }) => topic === 'load/messages/sent/5min');

    while (nowMs < 300_000) {
      nowMs += seconds * 1000;
      stats.messagesSent += seconds * 10;
      figure?.read();
    }

    expect(figure?.text?.()).toBe('379.27');
  },
);
