import type { Config } from '../../config/schema.js';
import type { Log } from '../../session/log.js';
import type { Tracer } from '../../session/tracer.js';
import { startTracing } from './start.js';

const DATABASES = { memory: undefined, sqlite: 'sqlite', postgres: 'postgresql' };

export interface LoadedTracer {
  readonly tracer: Tracer;
  shutdown(): Promise<void>;
}

/** Undefined unless the environment turns tracing on. */
export async function loadTracer(
  backend: Config['storage']['backend'],
  log: Log,
): Promise<LoadedTracer | undefined> {
  const tracing = await startTracing({ serviceName: 'mercurio', log, isManual: true });
  if (tracing === undefined) return undefined;
  const { BrokerTracer } = await import('./broker-tracer.js');
  log.info({}, 'tracing is on');
  return { tracer: new BrokerTracer(tracing.tracer, DATABASES[backend], log), shutdown: tracing.shutdown };
}
