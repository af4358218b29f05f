import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { TomlTable } from 'smol-toml';
import type { Shape } from '../generator/shape.js';
import { loopback } from '../generator/target.js';
import type { Site } from '../site.js';
import { pairs, qos1, trafficLoad } from './core.js';
import type { Load } from './load.js';

async function traceToCollector(site: Site, sampler: string): Promise<TomlTable> {
  const collector = createServer((request, response) => request.resume().on('end', () => response.end()));
  await once(collector.listen(0, loopback), 'listening');
  site.cleanUps.push(async () => collector.close().closeAllConnections());
  const endpoint = `http://${loopback}:${(collector.address() as AddressInfo).port}`;
  site.launcher = ['env', `OTEL_EXPORTER_OTLP_ENDPOINT=${endpoint}`, `OTEL_TRACES_SAMPLER=${sampler}`];
  return {};
}

function traced(load: Load, suffix: string, sampler: string): Load {
  return {
    ...load,
    name: `${load.name}-${suffix}`,
    description: `${load.description}; tracing on, ${sampler}`,
    mercurioConfig: (site) => traceToCollector(site, sampler),
  };
}

function withTraceparent(name: string, flags: string): Load {
  const traceparent = `00-${'1'.repeat(32)}-${'2'.repeat(16)}-${flags}`;
  const shape: Shape = { ...qos1, properties: { userProperties: { traceparent } } };
  return { ...trafficLoad(name, shape), requires: { protocols: ['5'] } };
}

export const tracingLoads: Load[] = [
  traced(trafficLoad('pairs', pairs), 'unsampled', 'parentbased_always_off'),
  traced(trafficLoad('pairs', pairs), 'traced', 'parentbased_always_on'),
  withTraceparent('traceparent', '00'),
  traced(withTraceparent('traceparent', '00'), 'unsampled', 'parentbased_always_on'),
  traced(withTraceparent('traceparent', '01'), 'traced', 'parentbased_always_on'),
];
