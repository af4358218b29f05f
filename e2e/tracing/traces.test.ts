import { randomBytes } from 'node:crypto';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { as, passwordFile } from '../access/support.js';
import { bothWays, bridgeTo, clientOf, numbers, publishMany, QOS1, untilState } from '../bridges/support.js';
import { newSqlite } from '../storage/databases.js';
import { forbiddingModules } from '../support/forbidden-modules.js';
import { freePort, sharedBroker, startBroker, unique, until } from '../support/index.js';
import { type Span, startCollector } from './collector.js';

const ERROR = 2;
const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 600 } };

function newTrace(flags = '01') {
  const [traceId, spanId] = [16, 8].map((size) => randomBytes(size).toString('hex'));
  const userProperties = { before: 'it', traceparent: `00-${traceId}-${spanId}-${flags}`, tracestate: 'v=1' };
  return { traceId, spanId, properties: { userProperties }, has: (span: Span) => span.traceId === traceId };
}

const childOf = (parent: Span) => (span: Span) => span.parentSpanId === parent.spanId;
const of = (clientId: string) => (span: Span) => span.attributes['messaging.client.id'] === clientId;

async function ownCollector() {
  const collector = await startCollector();
  onTestFinished(collector.close);
  return collector;
}

describe('with a collector', async () => {
  const collector = await startCollector();
  afterAll(collector.close);
  const broker = sharedBroker(
    {
      server: { max_queued_messages: 2 },
      auth: { enabled: true, allow_anonymous: true, password_file: 'passwd', acl_file: 'acl' },
    },
    { env: collector.env, files: { passwd: passwordFile('ann'), acl: 'pattern #\npattern deny closed/#\n' } },
  );

  test('a login continues the trace of its CONNECT, and a refused one says why', async () => {
    const [trace, stranger] = [newTrace(), unique()];

    await broker.connect({ ...as('ann'), properties: trace.properties });
    await broker.tryConnect({ clientId: stranger, username: 'typed-in-error', password: 'guessed' });

    expect(await collector.span('login', trace.has)).toMatchObject({
      service: 'mercurio',
      parentSpanId: trace.spanId,
      status: { code: 0 },
      attributes: { 'user.name': 'ann', 'client.address': '127.0.0.1', 'network.protocol.version': '5.0' },
    });
    expect((await collector.span('login', of(stranger))).status).toEqual({
      code: ERROR,
      message: expect.stringMatching(/password/),
    });
    expect(JSON.stringify(collector.requests)).not.toMatch(
      new RegExp(`typed-in-error|guessed|${as('ann').password}`),
    );
  });

  test('a message is followed to each acknowledgement, and arrives as it was sent', async () => {
    const [trace, topic] = [newTrace(), unique()];
    const [slow, plain] = [await clientOf(broker, topic), await clientOf(broker, topic, { qos: 0 })];

    await (await clientOf(broker)).publish(topic, 'confidential', { qos: 2, properties: trace.properties });

    const publish = await collector.span('publish', trace.has);
    expect(publish).toMatchObject({
      parentSpanId: trace.spanId,
      traceState: 'v=1',
      attributes: {
        'messaging.destination.name': topic,
        'messaging.message.body.size': 12,
        'mercurio.receivers': 2,
      },
    });
    await collector.span('deliver', of(plain.clientId));
    expect(collector.spans.filter(childOf(publish))).toHaveLength(1);
    expect((await slow.receive()).properties).toEqual(trace.properties);
    expect(await collector.span('deliver', of(slow.clientId))).toMatchObject({
      parentSpanId: publish.spanId,
      status: { code: 0 },
      events: [{ name: 'sent' }],
    });
    expect(JSON.stringify(collector.requests)).not.toMatch(/confidential|before/);
  });

  test('an unsampled parent is obeyed, and a malformed one is as good as none', async () => {
    const [unsampled, topic, client] = [newTrace('00'), unique(), await clientOf(broker)];
    const malformed = { userProperties: { traceparent: `${'z'.repeat(54)}1` } };

    await client.publish(topic, '', { properties: unsampled.properties });
    await client.publish(`${topic}/${'x'.repeat(1000)}`, '', { properties: malformed });

    const root = await collector.span('publish', of(client.clientId));
    expect(root.attributes['messaging.destination.name']).toBe(`${topic}/`.padEnd(256, 'x'));
    expect([root.parentSpanId, collector.spans.filter(unsampled.has)]).toEqual([undefined, []]);
  });

  test('a span says why a message did not arrive', async () => {
    const [topic, publisher] = [unique(), await clientOf(broker)];
    const away = await broker.connect(PERSISTENT);
    await away.subscribe(topic, QOS1);
    await away.disconnect();

    await publisher.publish('closed/x', '', QOS1);
    await publisher.publish(topic, '', { qos: 1, properties: { messageExpiryInterval: 1 } });
    await publishMany(publisher, topic, ['kept', 'one too many']);
    await collector.span('deliver', ({ status }) => status.message === 'expired');
    await broker.connect({ clientId: away.clientId });

    const problems = () =>
      collector.spans.filter(of(away.clientId)).flatMap(({ status }) => status.message ?? []);
    await until(() => problems().length === 3);
    expect(problems()).toEqual(['no room in the queue', 'expired', 'not delivered']);
    expect((await collector.span('publish', of(publisher.clientId))).status.message).toBe(
      'not authorized (0x87)',
    );
  });

  test('a wide fan-out gets 32 spans, and a flood loses traces but no message', async () => {
    const [trace, topic, publisher] = [newTrace(), unique(), await clientOf(broker)];
    for (const _ of numbers(40)) await clientOf(broker, topic, { qos: 0 });
    await publisher.publish(topic, '', { properties: trace.properties });
    expect((await collector.span('publish', trace.has)).attributes['mercurio.receivers']).toBe(40);
    expect(collector.spans.filter(trace.has)).toHaveLength(33);

    const before = await broker.metric('messages_received_total');
    const packet = publisher.encode(
      publisher.publishPacket('flood', '', { properties: newTrace().properties }),
    );
    publisher.send(...Array(50_000).fill(packet));

    await broker.waitForLog(/skipped traces/);
    await publisher.ping();
    expect(await broker.metric('messages_received_total')).toBe(before + 50_000);
  });
});

test('one trace spans two brokers and the commit between, and is flushed at exit', async () => {
  const [collector, database] = [await ownCollector(), await newSqlite()];
  const env = (name: string) => ({
    ...collector.env,
    OTEL_SERVICE_NAME: name,
    OTEL_BSP_SCHEDULE_DELAY: '600000',
  });
  const far = await startBroker(
    { storage: database.storage, server: { max_packet_size: 1000 } },
    { env: { ...env('far'), OTEL_TRACES_SAMPLER: 'parentbased_always_off' } },
  );
  const bridge = bridgeTo(far.port, [{ ...bothWays('#')[0], remote_prefix: 'site/' }]);
  const near = await startBroker({ bridges: [bridge] }, { env: env('near') });
  await untilState(near, bridge, 1);
  const [publisher, there] = [await near.connect({ version: 4 }), await clientOf(far, 'site/#')];

  await publisher.publish('t', 'x', { qos: 1, retain: true });
  expect((await there.receive()).properties).toBeUndefined();
  await publisher.publish('full', 'x'.repeat(980), QOS1);
  expect((await there.receive()).topic).toBe('site/full');
  await there.ping();
  await until(async () => (await near.metric('bridge_messages_queued')) === 0);
  expect(collector.spans).toEqual([]);
  expect([await near.stop(), await far.stop()]).toEqual([0, 0]);

  const publish = await collector.span(
    'publish',
    ({ attributes }) => attributes['messaging.destination.name'] === 't',
  );
  const send = await collector.span('bridge send', childOf(publish));
  const receive = await collector.span('bridge receive', childOf(send));
  expect([send.service, receive.service]).toEqual(['near', 'far']);
  await collector.span('deliver', childOf(receive));
  const commit = await collector.span('commit', childOf(receive));
  expect(commit.attributes['db.system.name']).toBe('sqlite');
  expect(BigInt(send.endTimeUnixNano)).toBeGreaterThan(BigInt(commit.startTimeUnixNano));
  expect(new Set(collector.requests.map(({ url }) => url))).toEqual(new Set(['/v1/traces']));
});

test('a collector that does not answer holds up neither clients nor the exit', async () => {
  const collector = await ownCollector();
  collector.isStalled = true;
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_BSP_SCHEDULE_DELAY } = collector.env;
  const settings = {
    OTEL_EXPORTER_OTLP_HEADERS: 'key=hush',
    OTEL_BSP_EXPORT_TIMEOUT: '100',
    OTEL_EXPORTER_OTLP_TIMEOUT: '600000',
  };
  const broker = await startBroker(
    {},
    { env: { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_BSP_SCHEDULE_DELAY, ...settings } },
  );
  const client = await clientOf(broker, 't');

  await broker.waitForLog('cannot export spans');
  await publishMany(await clientOf(broker), 't', numbers(100));

  expect(await client.receivePayloads(100)).toEqual(numbers(100));
  expect(await broker.stop()).toBe(0);
  expect(collector.requests[0].headers).toMatchObject({
    'content-type': 'application/x-protobuf',
    key: 'hush',
  });
  expect(JSON.stringify(broker.logs)).not.toContain('hush');
});

test('without the variables, nothing of the SDK is loaded', async () => {
  // prom-client depends on the API package, which is no part of the SDK.
  const options = forbiddingModules(/@opentelemetry\/(?!api\/)/);
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}` };

  expect(await (await startBroker({}, options)).stop()).toBe(0);
  await expect(startBroker({}, { ...options, env })).rejects.toThrow(/forbidden module .*@opentelemetry/);
});
