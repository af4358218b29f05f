import { describe, expect, test } from 'vitest';
import { connectMqttJs, freePort, run, sharedBroker, unique, until } from '../support/index.js';
import { numbers, pending, QOS_LEVELS, subscriber, VERSIONS } from './helpers.js';

const ports = { websocket: 0 };
const broker = sharedBroker(async () => {
  ports.websocket = await freePort();
  return { server: { websocket_port: ports.websocket } };
});

describe.for(['mqtt', 'ws'])('MQTT.js over %s', (scheme) => {
  const url = () => `${scheme}://127.0.0.1:${scheme === 'ws' ? ports.websocket : broker.port}`;

  test.for(VERSIONS)('%s exchanges messages at every QoS', async ([, protocolVersion]) => {
    const receiver = await connectMqttJs(url(), { protocolVersion });
    const { client } = await connectMqttJs(url(), { protocolVersion });
    const root = unique();
    await receiver.client.subscribeAsync(`${root}/+`, { qos: 2 });
    for (const qos of QOS_LEVELS) {
      await Promise.all(
        numbers(100).map((payload) => client.publishAsync(`${root}/${qos}`, payload, { qos })),
      );
    }
    await receiver.payloads(300);
    for (const qos of QOS_LEVELS) {
      const messages = receiver.messages.filter((message) => message.qos === qos);
      expect(messages.map(({ payload }) => String(payload))).toEqual(numbers(100));
    }
  });

  test.for(VERSIONS)(
    '%s resumes a session that missed a will and a large message',
    async ([, protocolVersion]) => {
      const topic = unique();
      const session = {
        protocolVersion,
        clientId: unique(),
        clean: false,
        properties: { sessionExpiryInterval: 60 },
      };
      const first = await connectMqttJs(url(), session);
      await first.client.subscribeAsync(topic, { qos: 1 });
      await first.client.endAsync();
      const will = { topic, payload: Buffer.from('gone'), qos: 1 } as const;
      const { client } = await connectMqttJs(url(), { protocolVersion, will });
      const large = 'é'.repeat(200_000);
      await client.publishAsync(topic, large, { qos: 1 });
      client.stream.destroy();
      expect(await (await connectMqttJs(url(), session)).payloads(2)).toEqual([large, 'gone']);
    },
  );
});

describe.for(['mqttv31', 'mqttv311', 'mqttv5'])('mosquitto_pub and mosquitto_sub, %s', (version) => {
  const common = (topic: string) => [
    '-h',
    '127.0.0.1',
    '-p',
    String(broker.port),
    '-V',
    version,
    '-t',
    topic,
  ];

  test.for(['0', '1', '2'])('exchange a retained and a live message at QoS %s', async (qos) => {
    const topic = unique();
    const watcher = await subscriber(broker, topic);
    const publish = (...args: string[]) => run('mosquitto_pub', [...common(topic), '-q', qos, ...args]);
    expect(await publish('-m', 'kept', '-r')).toMatchObject({ code: 0, stderr: '' });
    await watcher.receive();
    const subscriptions = await broker.metric('subscriptions');
    const listening = run('mosquitto_sub', [...common(topic), '-q', '2', '-C', '2', '-F', '%q %r %p']);
    await until(async () => (await broker.metric('subscriptions')) > subscriptions);
    expect(await publish('-m', 'live')).toMatchObject({ code: 0, stderr: '' });
    expect(await listening).toMatchObject({ code: 0, stdout: `${qos} 1 kept\n${qos} 0 live\n` });
    await until(async () => (await broker.metric('subscriptions')) === subscriptions);
  });

  test('keep a session between runs', async () => {
    const topic = unique();
    const session = [...common(topic), '-q', '1', '-c', '-i', unique()];
    expect((await run('mosquitto_sub', [...session, '-E'])).code).toBe(0);
    const watcher = await subscriber(broker, topic);
    for (const payload of numbers(2))
      await run('mosquitto_pub', [...common(topic), '-q', '1', '-m', payload]);
    expect(await pending(watcher)).toEqual(numbers(2));
    expect((await run('mosquitto_sub', [...session, '-C', '2'])).stdout).toBe('0\n1\n');
  });
});
