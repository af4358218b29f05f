import { connect, type IClientOptions, type IPublishPacket, type MqttClient } from 'mqtt';
import { currentTest, type Owner } from './owner.js';
import { until } from './until.js';

export interface MqttJsClient {
  client: MqttClient;
  /** Every message received so far. */
  messages: IPublishPacket[];
  /** Waits for at least this many messages and returns the payloads of all. */
  payloads(count: number): Promise<string[]>;
}

/** Connects MQTT.js, without reconnection, to a URL or to a TCP port on loopback. */
export async function connectMqttJs(
  target: string | number,
  options: IClientOptions = {},
  owner: Owner = currentTest,
): Promise<MqttJsClient> {
  const url = typeof target === 'number' ? `mqtt://127.0.0.1:${target}` : target;
  const protocolId = options.protocolVersion === 3 ? 'MQIsdp' : 'MQTT';
  const client = connect(url, { protocolVersion: 5, protocolId, reconnectPeriod: 0, ...options });
  owner.onTestFinished(() => void client.end(true));
  const messages: IPublishPacket[] = [];
  // A resumed session's messages may share a read with CONNACK, so listen before it comes.
  client.on('message', (_topic, _payload, packet) => messages.push(packet));
  await new Promise((resolve, reject) => {
    client.on('connect', resolve).on('error', reject);
    client.on('close', () => reject(new Error(`${url} closed before CONNACK`)));
  });
  const payloads = async (count: number) => {
    await until(() => messages.length >= count, `${count} messages`);
    return messages.map((message) => String(message.payload));
  };
  return { client, messages, payloads };
}
