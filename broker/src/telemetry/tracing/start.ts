import type { Tracer } from '@opentelemetry/api';
import type { Log } from '../../session/log.js';
import { setting } from './environment.js';

export interface TracingOptions {
  /** `OTEL_SERVICE_NAME` replaces it. */
  readonly serviceName: string;
  readonly log: Log;
  /**
   * The caller samples, and names each span's parent, by itself. The SDK then records every span and
   * follows no asynchronous context, which would slow every promise of the process.
   */
  readonly isManual?: boolean;
}

export interface Tracing {
  readonly tracer: Tracer;
  /** Sends the spans that wait. It never rejects, and gives up on a collector after two seconds. */
  shutdown(): Promise<void>;
}

/** Undefined, with nothing of the SDK loaded, unless the `OTEL_*` variables name a place for spans. */
export async function startTracing(options: TracingOptions): Promise<Tracing | undefined> {
  const exporter = setting('OTEL_TRACES_EXPORTER');
  const endpoint = setting('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT') ?? setting('OTEL_EXPORTER_OTLP_ENDPOINT');
  const isOff = setting('OTEL_SDK_DISABLED')?.toLowerCase() === 'true' || exporter === 'none';
  if (isOff || (exporter ?? endpoint) === undefined) return undefined;
  const protocol = setting('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL') ?? setting('OTEL_EXPORTER_OTLP_PROTOCOL');
  // The exporter would send to its default address instead.
  if (
    endpoint !== undefined &&
    protocol !== 'grpc' &&
    !(/^https?:\/\//i.test(endpoint) && URL.canParse(endpoint))
  ) {
    options.log.warn({}, 'tracing is off: the OTLP endpoint must be a URL such as http://collector:4318');
    return undefined;
  }
  const { startSdk } = await import('./sdk.js');
  return startSdk(options);
}
