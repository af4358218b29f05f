import fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';
import { numbers, pending, persistent, publishAll, subscriber, VERSIONS } from '../protocol/helpers.js';
import { connectPacket, freePort, sharedBroker, unique, until } from '../support/index.js';
import { startCollector } from '../tracing/collector.js';
import { HOOK, scriptedPlugin } from './components.js';
import { codesFor, DROPPED, entry, hear, PLUGIN_FAILED, said } from './support.js';

const ports = { both: await freePort(), none: await freePort(), mounted: await freePort() };
const collector = await startCollector();
afterAll(collector.close);
const broker = sharedBroker(
  {
    server: { max_packet_size: 2_000_000 },
    plugins: [
      entry('first', HOOK.onMessage, { tag: '-1' }, { instances: 3 }),
      entry('second', HOOK.onMessage, { tag: '-2' }),
      entry('deaf', 0),
    ],
    listeners: [
      { port: ports.both, plugins: ['second', 'first'] },
      { port: ports.none, plugins: [] },
      { port: ports.mounted, plugins: ['first'], mount_point: 'tenant/' },
    ],
  },
  {
    files: { 'script.wasm': await scriptedPlugin() },
    env: { ...collector.env, OTEL_TRACES_SAMPLER: 'parentbased_always_off' },
  },
);

test.each(VERSIONS)('%s: a message is kept, dropped or replaced, at each QoS', async (_, version) => {
  const topic = unique();
  const reader = await subscriber(broker, `${topic}/#`, { qos: 2 });
  const writer = await broker.connect({ version });
  const dropped = await broker.dropped('plugin');
  for (const qos of [0, 1, 2] as const) {
    const codes = [];
    for (const payload of ['plain', 'drop', `move ${topic}/moved`])
      codes.push(await writer.publish(topic, payload, { qos }));
    expect(codes).toEqual([0, version === 5 && qos > 0 ? DROPPED : 0, 0]);
    expect(await reader.receive()).toMatchObject({ topic, qos, payload: Buffer.from('plain') });
    expect(await reader.receive()).toMatchObject({ topic: `${topic}/moved`, qos });
  }
  expect(await broker.dropped('plugin')).toBe(dropped + 3);
});

test("plugins run in the order written, and a listener's clients go through only those that it names", async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  for (const port of [broker.port, ports.both, ports.none])
    await (await broker.connect({ port })).publish(topic, 'tag', { qos: 1 });
  expect(await reader.receivePayloads(3)).toEqual(['tag-1-2', 'tag-1-2', 'tag']);
  expect(await broker.metric('plugin_calls_total', { plugin: 'deaf' })).toBe(0);
});

test('a plugin sees the client and the whole message, and what it gives back keeps every property', async () => {
  const properties = {
    payloadFormatIndicator: true,
    messageExpiryInterval: 500,
    contentType: 'text/plain',
    responseTopic: 'answers',
    correlationData: Buffer.from('id-7'),
    userProperties: { größe: ['1', '2'] },
  };
  const writer = await broker.connect({ port: ports.mounted, clientId: 'süd' });
  await writer.publish('räume/1', 'describe', { qos: 1, retain: true, properties });
  const message = await (await subscriber(broker, 'tenant/räume/1')).receive();
  expect(String(message.payload).replace(/:\d+/, ':PORT')).toBe(
    ` süd - 127.0.0.1:PORT 127.0.0.1:${ports.mounted} 5 0 - tenant/` +
      ' tenant/räume/1 1 1 1 500 text/plain answers id-7 größe 1 größe 2',
  );
  expect(message).toMatchObject({
    retain: true,
    properties: { ...properties, messageExpiryInterval: expect.closeTo(500, -2) },
  });
});

test('a replacement with another QoS is routed at that QoS, and acknowledged as it was sent', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic, { qos: 2 });
  const writer = await broker.connect();
  expect(await writer.publish(topic, 'qos 0', { qos: 2 })).toBe(0);
  await writer.publish(topic, 'qos 2');
  expect([(await reader.receive()).qos, (await reader.receive()).qos]).toEqual([0, 2]);
});

test('a replacement that no client could have published is dropped and counted', async () => {
  const reader = await subscriber(broker, '$moved');
  const failed = await broker.dropped('plugin_failed');
  const payloads = ['move $moved', 'move $SYS/broker/version', 'move a/+', 'move ', 'size 2000001'];
  const codes = await codesFor(
    await broker.connect(),
    payloads.map((payload) => ['t', payload]),
  );
  expect(codes).toEqual(payloads.map(() => PLUGIN_FAILED));
  expect(await broker.dropped('plugin_failed')).toBe(failed + payloads.length);
  expect(await broker.waitForLog('a plugin failed: invalid')).toMatchObject({
    plugin: 'first',
    error: 'cannot use its replacement: its topic begins with $',
  });
  await reader.expectNothing();
});

test('messages and replacements that are larger than a batch arrive whole and in order', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic, { qos: 1 });
  const large = 'x'.repeat(1_500_000);
  const payloads = ['size 300000', 'size 300001', large, 'size 1900000', 'small'];
  await publishAll(await broker.connect(), topic, payloads, { qos: 1 });
  const received = await reader.receivePayloads(payloads.length);
  expect(received.map(({ length }) => length)).toEqual([300_000, 300_001, 1_500_000, 1_900_000, 5]);
  expect(received[2]).toBe(large);
});

test("each client's messages and acknowledgements keep their order, whatever becomes of each", async () => {
  const fates = fc.constantFrom('', 'tag', 'drop', 'refused');
  const [scripts = []] = fc.sample(
    fc.array(fc.array(fates, { minLength: 700, maxLength: 900 }), { minLength: 4, maxLength: 4 }),
    { seed: 8, numRuns: 1 },
  );
  const run = async (script: string[]) => {
    const topic = unique();
    const reader = await subscriber(broker, topic);
    const messages = script.map(
      (fate, index) => [fate === 'refused' ? '$SYS/x' : topic, `${fate}${index}`] as const,
    );
    const codes = await codesFor(await broker.connect(), messages);
    expect(codes).toEqual(script.map((fate) => ({ drop: DROPPED, refused: 0x87 })[fate] ?? 0));
    const expected = script.flatMap(
      (fate, index) => ({ '': [`${index}`], tag: [`tag${index}-1-2`] })[fate] ?? [],
    );
    expect(await reader.receivePayloads(expected.length)).toEqual(expected);
  };
  await Promise.all(scripts.map(run));
});

test("a plugin is called with one client's messages in order, though it has several instances", async () => {
  const from = broker.logs.length;
  const notes = numbers(100);
  const writer = await broker.connect({ port: ports.mounted });
  await Promise.all([
    publishAll(
      writer,
      't',
      notes.map((note) => `note ${note}`),
      { qos: 1 },
    ),
    publishAll(await broker.connect(), 't', numbers(2000), { qos: 1 }),
  ]);
  await hear(broker, '99', from);
  expect(said(broker, from)).toEqual(notes);
});

test('a later SUBSCRIBE or DISCONNECT, or the end of the stream, waits for the messages before it', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  const client = await broker.connect();
  const subscriptions = [{ topic: `${topic}/kept`, qos: 0 as const }];
  client.send(client.publishPacket(`${topic}/kept`, 'tag', { retain: true }), {
    cmd: 'subscribe',
    messageId: 1,
    subscriptions,
  });
  expect(await client.take('publish')).toMatchObject({ retain: true, payload: Buffer.from('tag-1-2') });

  for (const last of [[{ cmd: 'disconnect' as const }], []]) {
    const will = { topic, payload: Buffer.from('will') };
    const leaver = await broker.connect({ will });
    leaver.send(...numbers(600).map((payload) => leaver.publishPacket(topic, payload)), ...last);
    await leaver.hangUp();
    expect(await reader.receivePayloads(600)).toEqual(numbers(600));
  }
  expect(await reader.receivePayloads(1)).toEqual(['will']);
});

test('a QoS 2 message that is repeated and released while the plugin has it is delivered once', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  const writer = await broker.connect(persistent());
  const packet = writer.publishPacket(topic, 'once', { qos: 2 });
  writer.send(packet, { ...packet, dup: true }, { cmd: 'pubrel', messageId: packet.messageId });
  await writer.next('pubrec');
  await writer.next('pubrec');
  expect(await writer.next('pubcomp')).toMatchObject({ reasonCode: 0 });
  expect(await pending(reader)).toEqual(['once']);
});

test("a will is not overtaken by the messages of the connection that took its client's place", async () => {
  const [topic, clientId] = [unique(), unique()];
  const reader = await subscriber(broker, topic);
  await broker.connect({ clientId, will: { topic, payload: Buffer.from('offline') } });
  const successor = await broker.open();
  successor.send(connectPacket({ clientId }), successor.publishPacket(topic, 'online'));
  expect(await reader.receivePayloads(2)).toEqual(['offline', 'online']);
});

test('a trace follows a message through the plugins to its delivery', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  const traceId = 'ab'.repeat(16);
  const properties = { userProperties: { traceparent: `00-${traceId}-${'cd'.repeat(8)}-01` } };
  await (await broker.connect()).publish(topic, 'tag', { qos: 1, properties });
  await reader.receive();
  const publish = await collector.span('publish', (span) => span.traceId === traceId);
  expect(publish.attributes['mercurio.receivers']).toBe(1);
});

test("a held message is not read from the buffer that another client's packet has since overwritten", async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  const [writer, other] = [await broker.connect(), await broker.connect()];
  // A stopped broker finds both clients' packets in one turn.
  broker.signal('SIGSTOP');
  writer.send(writer.publishPacket(topic, 'intact'));
  other.send(...Array(50).fill({ cmd: 'pingreq' }));
  broker.signal('SIGCONT');
  expect(await reader.receivePayloads(1)).toEqual(['intact']);
});

test('a will goes through on-message', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  for (const payload of ['drop', 'tag'])
    await (await broker.connect({ will: { topic, payload: Buffer.from(payload) } })).hangUp();
  expect(await reader.receivePayloads(1)).toEqual(['tag-1-2']);
});

test("what a plugin publishes goes through the others' on-message, but not its own", async () => {
  const topic = unique();
  const reader = await subscriber(broker, `tag${topic}`);
  const described = await subscriber(broker, 'describe');
  const writer = await broker.connect({ port: ports.mounted });
  await writer.publish('t', `echo tag${topic}`, { qos: 1, properties: { contentType: 'kept' } });
  expect(await reader.receive()).toMatchObject({
    payload: Buffer.from(`tag${topic}-2`),
    properties: { contentType: 'kept' },
  });
  await writer.publish('t', 'echo describe');
  expect(await described.receivePayloads(1)).toEqual([' mercurio-plugin-first - - describe 0 0 0 0 - - -']);
});

test('publish refuses $ topics, large messages and a flood, and tells the plugin why', async () => {
  const writer = await broker.connect({ port: ports.mounted });
  await writer.publish('t', 'echo $SYS/x');
  await hear(broker, 'cannot publish the message: its topic begins with $');
  await writer.publish('t', `echo ${'x'.repeat(40_000)}`);
  await hear(broker, 'cannot publish the message: it is over 65536 bytes');
  await until(async () => {
    await publishAll(writer, 't', Array(150).fill('echo flood'), { qos: 1 });
    return said(broker).includes('cannot publish over 100 messages a second');
  });
});

test('held messages give their memory back when their client vanishes', async () => {
  const used = () => broker.metric('memory_used_bytes');
  const before = await used();
  const writer = await broker.connect();
  writer.send(...numbers(400).map(() => writer.publishPacket('t', 'x'.repeat(2000))), Buffer.from([0, 0]));
  await writer.waitForClose();
  await until(async () => (await used()) < before + 20_000);
  expect(await used()).toBeGreaterThan(before - 20_000);
});

test('calls and their latency are metrics', async () => {
  await (await broker.connect()).publish('t', '', { qos: 1 });
  const labels = { plugin: 'second', hook: 'on-message' };
  const calls = await broker.metric('plugin_calls_total', labels);
  expect(calls).toBeGreaterThan(0);
  expect(await broker.metric('plugin_call_duration_seconds_count', labels)).toBe(calls);
  expect(await broker.metric('plugin_call_duration_seconds_bucket', { ...labels, le: '+Inf' })).toBe(calls);
  expect(await broker.metric('plugin_call_duration_seconds_sum', labels)).toBeGreaterThan(0);
});
