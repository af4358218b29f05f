import type { Figures } from './figures.js';

/** Publishes a retained message; an empty payload clears the topic. */
type Retain = (topic: string, payload: string) => void;

/** Publishes the figures now, and at each interval those that changed. The result stops it. */
export function publishSysTopics(figures: Figures, intervalSeconds: number, retain: Retain): () => void {
  if (intervalSeconds === 0) return (): void => {};
  let published = new Map<string, string>();
  const update = (): void => {
    const current = new Map<string, string>();
    for (const figure of figures.all()) {
      if (figure.topic === undefined) continue;
      current.set(`$SYS/broker/${figure.topic}`, figure.text?.() ?? String(figure.read()));
    }
    for (const [topic, payload] of current) if (published.get(topic) !== payload) retain(topic, payload);
    for (const topic of published.keys()) if (!current.has(topic)) retain(topic, '');
    published = current;
  };
  update();
  const timer = setInterval(update, intervalSeconds * 1000);
  return (): void => clearInterval(timer);
}
