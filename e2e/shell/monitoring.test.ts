import { expect, test } from 'vitest';
import { sharedBroker, startBroker, until } from '../support/index.js';

const broker = sharedBroker({ server: { sys_interval: 1 } });

test('$SYS and /metrics tell the same story', async () => {
  const away = await broker.connect({ version: 4, clean: false });
  await away.subscribe('secret-topic', { qos: 1 });
  away.drop();
  const client = await broker.connect({ clientId: 'secret-id' });
  await until(() => broker.metric('sessions_disconnected'));
  await client.publish('secret-topic', 'x', { qos: 1, retain: true });
  await client.subscribe('$SYS/broker/#');
  const sys: Record<string, string> = {};

  const expected = [
    ['clients/connected', 'clients_connected', 1],
    ['clients/total', 'sessions', 2],
    ['clients/disconnected', 'sessions_disconnected', 1],
    ['messages/received', 'messages_received_total', 1],
    ['messages/queued', 'messages_queued', 1],
    ['retained messages/count', 'retained_messages', 1],
    ['subscriptions/count', 'subscriptions', 2],
    ['publish/messages/dropped', 'messages_dropped_total', 0],
  ] as const;
  await until(async () => {
    for (const packet of await client.drain()) {
      if (packet.cmd === 'publish') sys[packet.topic.replace('$SYS/broker/', '')] = String(packet.payload);
    }
    expect(sys).toMatchObject(Object.fromEntries(expected.map(([topic, , value]) => [topic, `${value}`])));
    return Number(sys['load/connections/1min']) > 0;
  });

  for (const [, metric, value] of expected) expect(await broker.metric(metric), metric).toBe(value);
  expect(sys.version).toMatch(/^mercurio \d+\.\d+\.\d+$/);
  expect(sys.uptime).toMatch(/^\d+ seconds$/);
  expect(sys['load/bytes/received/15min']).toMatch(/^\d+\.\d\d$/);
  expect(await (await broker.get('/metrics')).text()).not.toContain('secret-');
});

test('/metrics is Prometheus text, with the process in it and counters named _total', async () => {
  const response = await broker.get('/metrics');
  const page = await response.text();

  expect(response.headers.get('content-type')).toBe('text/plain; version=0.0.4; charset=utf-8');
  expect(page).toMatch(/^process_resident_memory_bytes \d+$/m);
  expect(page).toMatch(/^nodejs_eventloop_lag_p99_seconds /m);
  const types = [...page.matchAll(/^# TYPE (\S+) (\S+)$/gm)];
  expect(types.filter(([, name, type]) => name?.endsWith('_total') !== (type === 'counter'))).toEqual([]);
});

test('/healthz gives the role and the digest, and nothing else is served', async () => {
  expect(await (await broker.get('/healthz')).json()).toEqual({
    status: 'ok',
    role: 'active',
    database: 'none',
    digest: expect.stringMatching(/^[\da-f]{64}$/),
    version: expect.stringMatching(/^\d+\.\d+\.\d+$/),
    files: { [broker.configFile]: expect.stringMatching(/^[\da-f]{64}$/) },
    failures: [],
    bridges: [],
  });
  expect((await broker.get('/')).status).toBe(404);
});

test('sys_interval = 0 publishes nothing', async () => {
  const client = await (await startBroker({ server: { sys_interval: 0 } })).connect();

  await client.subscribe('$SYS/#');

  await client.expectNothing();
});
