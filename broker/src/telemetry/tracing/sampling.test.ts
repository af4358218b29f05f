import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { encodeProperties } from '../../mqtt/properties.js';
import { NONE } from '../../mqtt/publish-frame.js';
import type { Log } from '../../session/log.js';
import { Message, Publication } from '../../session/message.js';
import { samplerFromEnvironment } from './sampling.js';
import { startTracing } from './start.js';
import { findTraceparent } from './traceparent.js';

const traceparent = (flags: string, traceId = '1'.repeat(32)) => `00-${traceId}-${'2'.repeat(16)}-${flags}`;

function environment(values: Record<string, string | undefined>) {
  for (const [name, value] of Object.entries(values)) vi.stubEnv(name, value);
  const warn = vi.fn();
  return { warn, log: { warn } as unknown as Log };
}

afterEach(() => void vi.unstubAllEnvs());

test('the first traceparent is found among any other properties', () => {
  const name = fc.constantFrom('traceparent', 'traceparents', 'traceparenT', 'tracestate', '');
  const value = fc.oneof(fc.constantFrom(traceparent('00'), traceparent('01')), fc.string({ maxLength: 50 }));
  const properties = fc.record(
    {
      contentType: fc.constant('traceparent'),
      correlationData: fc.constant(
        encodeProperties({ userProperties: [['traceparent', traceparent('ff')]] }),
      ),
      messageExpiryInterval: fc.nat(),
      userProperties: fc.array(fc.tuple(name, value)),
    },
    { requiredKeys: [] },
  );
  const property = fc.property(properties, (given) => {
    const fields = {
      topic: Buffer.from('t'),
      properties: encodeProperties(given),
      payload: Buffer.alloc(99),
    };
    const frame = new Publication().open(Message.from({ ...fields, qos: 0, retain: false }));
    const first = given.userProperties?.find(([name]) => name === 'traceparent')?.[1];

    const at = findTraceparent(frame);

    const found = at === NONE ? undefined : frame.source.buffer.toString('utf8', at, at + 55);
    expect(found).toBe(first?.length === 55 ? first : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  [undefined, undefined, [true, true, false], 0],
  ['always_on', undefined, [true, true, true], 0],
  ['always_off', undefined, [false, false, false], 0],
  [' ParentBased_Always_Off ', undefined, [false, true, false], 0],
  ['parentbased_traceidratio', '0', [false, true, false], 0],
  ['traceidratio', '0', [false, false, false], 0],
  ['traceidratio', '', [true, true, true], 0],
  ['parentbased_traceidratio', '5%', [true, true, false], 1],
  ['xray', undefined, [true, true, false], 1],
])('sampler %s at %s takes a root, a sampled child and another child: %j', (name, ratio, taken, warnings) => {
  const { log, warn } = environment({ OTEL_TRACES_SAMPLER: name, OTEL_TRACES_SAMPLER_ARG: ratio });

  const sampler = samplerFromEnvironment(log);

  const children = ['03', '02'].map((flags) => sampler.takesChild(Buffer.from(traceparent(flags)), 0));
  expect([sampler.takesRoot(), ...children]).toEqual(taken);
  expect(warn).toHaveBeenCalledTimes(warnings);
});

test('a ratio takes that share of roots, and of trace ids', () => {
  const { log } = environment({ OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.25' });
  const sampler = samplerFromEnvironment(log);
  vi.spyOn(Math, 'random').mockReturnValueOnce(0.24).mockReturnValueOnce(0.26);
  const takes = (start: string) =>
    sampler.takesChild(Buffer.from(traceparent('01', start.padEnd(32, '0'))), 0);

  expect([sampler.takesRoot(), sampler.takesRoot(), takes('3f'), takes('41')]).toEqual([
    true,
    false,
    true,
    false,
  ]);
});

test.each([
  [{ OTEL_SERVICE_NAME: 'x', OTEL_EXPORTER_OTLP_ENDPOINT: '' }, 0],
  [{ OTEL_TRACES_EXPORTER: 'console', OTEL_SDK_DISABLED: 'TRUE' }, 0],
  [{ OTEL_TRACES_EXPORTER: 'none', OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' }, 0],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'localhost:1' }, 1],
])('%j leaves tracing off', async (values, warnings) => {
  const { log, warn } = environment(values);

  expect(await startTracing({ serviceName: 'test', log })).toBeUndefined();
  expect(warn).toHaveBeenCalledTimes(warnings);
});
