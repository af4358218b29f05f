import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Shape } from '../generator/shape.js';
import { loopback } from '../generator/target.js';
import type { Site } from '../site.js';
import { pairs, qos1, trafficLoad } from './core.js';
import type { Load } from './load.js';

async function traceToCollector(site: Site, sampler: string): Promise<void> {
  const collector = createServer((request, response) => request.resume().on('end', () => response.end()));
  await once(collector.listen(0, loopback), 'listening');
  site.cleanUps.push(async () => collector.close().closeAllConnections());
  const endpoint = `http://${loopback}:${(collector.address() as AddressInfo).port}`;
  site.launcher = ['env', `OTEL_EXPORTER_OTLP_ENDPOINT=${endpoint}`, `OTEL_TRACES_SAMPLER=${sampler}`];
}

const setUps: Load['setUps'] = {
  unsampled: (site) => traceToCollector(site, 'always_off'),
  traced: (site) => traceToCollector(site, 'parentbased_always_on'),
};

const traceparent = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-01`;
const withTraceparent: Shape = { ...qos1, properties: { userProperties: { traceparent } } };

export const tracingLoads: Load[] = [
  { ...trafficLoad('tracing', pairs), setUps },
  { ...trafficLoad('traceparent', withTraceparent), setUps, requires: { protocols: ['5'] } },
];
