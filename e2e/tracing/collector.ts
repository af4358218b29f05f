import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { until } from '../support/until.js';

type Pairs = { key: string; value: Record<string, unknown> }[];

export interface Span {
  name: string;
  service: unknown;
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  traceState?: string;
  status: { code?: number; message?: string };
  attributes: Record<string, unknown>;
  events: { name: string; attributes: Record<string, unknown> }[];
  startTimeUnixNano: string;
  endTimeUnixNano: string;
}

function byKey(pairs: Pairs = []) {
  return Object.fromEntries(pairs.map(({ key, value }) => [key, Object.values(value)[0]]));
}

/** An OTLP/HTTP endpoint on loopback that reads JSON. `env` points a process at it. */
export async function startCollector() {
  const spans: Span[] = [];
  const requests: { url?: string; headers: object; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request).catch(() => '{}');
    requests.push({ url: request.url, headers: request.headers, body });
    if (collector.isStalled) return;
    const isJson = request.headers['content-type'] === 'application/json';
    for (const { resource, scopeSpans } of (isJson && JSON.parse(body).resourceSpans) || []) {
      const service = byKey(resource.attributes)['service.name'];
      for (const span of scopeSpans.flatMap(({ spans }: { spans: unknown[] }) => spans)) {
        const events = span.events.map((event: { attributes: Pairs }) => ({
          ...event,
          attributes: byKey(event.attributes),
        }));
        spans.push({ ...span, service, events, attributes: byKey(span.attributes) });
      }
    }
    response.end(isJson ? '{}' : '');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const collector = {
    spans,
    requests,
    /** While true, requests get no answer. */
    isStalled: false,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      OTEL_BSP_SCHEDULE_DELAY: '20',
    },
    span: (name: string, matches: (span: Span) => boolean = () => true) =>
      until(() => spans.find((span) => span.name === name && matches(span)), `a span named ${name}`),
    close: () => void server.close().closeAllConnections(),
  };
  return collector;
}
