import { setTimeout as sleep } from 'node:timers/promises';
import { DiagLogLevel, diag, type Exception, trace } from '@opentelemetry/api';
import { diagLogLevelFromString, setGlobalErrorHandler } from '@opentelemetry/core';
import { defaultResource, resourceFromAttributes } from '@opentelemetry/resources';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { AlwaysOnSampler, StackContextManager } from '@opentelemetry/sdk-trace';
import { describeError } from '../../dialing/socket.js';
import { type Log, ThrottledLog } from '../../session/log.js';
import { VERSION } from '../../version.js';
import { setting } from './environment.js';
import type { Tracing, TracingOptions } from './start.js';

const FLUSH_TIMEOUT_MS = 2000;

/** Only the text is passed on: the SDK's further arguments can hold headers and whole spans. */
function logDiagnostics(log: Log, warnings: Pick<Log, 'warn'>): void {
  const fields = (parts: unknown[]): object => ({
    report: parts.filter((part) => typeof part === 'string').join(' '),
  });
  const warn = (...parts: unknown[]): void => warnings.warn(fields(parts), 'OpenTelemetry reports');
  const debug = (...parts: unknown[]): void => log.debug(fields(parts), 'OpenTelemetry reports');
  const logLevel = diagLogLevelFromString(setting('OTEL_LOG_LEVEL')) ?? DiagLogLevel.WARN;
  diag.setLogger(
    { error: warn, warn, info: debug, debug, verbose: debug },
    { logLevel, suppressOverrideMessage: true },
  );
}

export function startSdk({ serviceName, log, isManual = false }: TracingOptions): Tracing {
  const service = resourceFromAttributes({ 'service.name': serviceName, 'service.version': VERSION });
  const sdk = new NodeSDK({
    resource: defaultResource().merge(service),
    // Left unset, these two would export to the same collector.
    metricReaders: [],
    logRecordProcessors: [],
    ...(isManual && { sampler: new AlwaysOnSampler(), contextManager: new StackContextManager() }),
  });
  const warnings = new ThrottledLog(log);
  const report = (error: Exception): void =>
    warnings.warn({ cause: describeError(error) }, 'cannot export spans');
  setGlobalErrorHandler(report);
  // Each warning of the start is about another setting; later ones repeat.
  logDiagnostics(log, log);
  sdk.start();
  logDiagnostics(log, warnings);
  return {
    tracer: trace.getTracer(serviceName, VERSION),
    shutdown: () =>
      Promise.race([sdk.shutdown().catch(report), sleep(FLUSH_TIMEOUT_MS, undefined, { ref: false })]),
  };
}
