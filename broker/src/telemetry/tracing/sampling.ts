import { type Context, defaultTextMapGetter, ROOT_CONTEXT, trace } from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { SamplingDecision, TraceIdRatioBasedSampler } from '@opentelemetry/sdk-trace';
import type { Properties } from '../../mqtt/properties.js';
import type { Log } from '../../session/log.js';
import { setting } from './environment.js';

const SAMPLER = /^(parentbased_)?(always_on|always_off|traceidratio)$/;
/** `00-<trace id>-<span id>-<flags>`. */
export const TRACEPARENT_LENGTH = 55;
const TRACE_ID = { start: 3, end: 35 };
const ODD_HEX_DIGITS = new Set(Buffer.from('13579bdf'));

const propagator = new W3CTraceContextPropagator();

/**
 * The standard samplers. The SDK's own need a trace id and a context for each decision, which costs
 * several times what routing the message does.
 */
export class Sampler {
  readonly isOff: boolean;
  private readonly followsParent: boolean;
  private readonly ratio: number;
  private readonly byTraceId: TraceIdRatioBasedSampler;

  constructor(followsParent: boolean, ratio: number) {
    this.isOff = !followsParent && ratio === 0;
    this.followsParent = followsParent;
    this.ratio = ratio;
    this.byTraceId = new TraceIdRatioBasedSampler(ratio);
  }

  takesRoot(): boolean {
    return Math.random() < this.ratio;
  }

  /** A `traceparent`, not yet checked, starts at `at`. */
  takesChild(bytes: Buffer, at: number): boolean {
    if (this.followsParent) return ODD_HEX_DIGITS.has(bytes[at + TRACEPARENT_LENGTH - 1] as number);
    if (this.isOff) return false;
    const traceId = bytes.toString('latin1', at + TRACE_ID.start, at + TRACE_ID.end);
    return this.byTraceId.shouldSample(ROOT_CONTEXT, traceId).decision !== SamplingDecision.NOT_RECORD;
  }
}

/** As the standard asks, a value that makes no sense is reported and the default used. */
export function samplerFromEnvironment(log: Log): Sampler {
  const name = setting('OTEL_TRACES_SAMPLER')?.toLowerCase() ?? 'parentbased_always_on';
  const [, parentBased, kind] = SAMPLER.exec(name) ?? [];
  const ratio =
    kind === 'traceidratio' ? Number(setting('OTEL_TRACES_SAMPLER_ARG') ?? 1) : Number(kind === 'always_on');
  const isRatio = ratio >= 0 && ratio <= 1;
  if (kind === undefined)
    log.warn({ sampler: name }, 'OTEL_TRACES_SAMPLER is unknown; using parentbased_always_on');
  if (!isRatio) log.warn({}, 'OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1; using 1');
  return kind === undefined
    ? new Sampler(true, 1)
    : new Sampler(parentBased !== undefined, isRatio ? ratio : 1);
}

export interface TraceHeaders {
  readonly traceparent: string | undefined;
  readonly tracestate?: string[] | undefined;
}

export function headersIn({ userProperties = [] }: Properties): TraceHeaders {
  const valuesOf = (wanted: string): string[] =>
    userProperties.filter(([name]) => name === wanted).map(([, value]) => value);
  const tracestate = valuesOf('tracestate');
  return {
    traceparent: valuesOf('traceparent')[0],
    tracestate: tracestate.length > 0 ? tracestate : undefined,
  };
}

/** Undefined unless the headers name a parent. */
export function parentIn(headers: TraceHeaders): Context | undefined {
  const context = propagator.extract(ROOT_CONTEXT, headers, defaultTextMapGetter);
  return trace.getSpanContext(context) && context;
}
