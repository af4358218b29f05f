import { connect } from 'node:net';
import { type Config, RawClient, type TestBroker, until } from '../support/index.js';
import { HOOK } from './components.js';

export const CONTROL = HOOK.onControl | HOOK.authorizeControl;
export const DROPPED = 0x10;
export const PLUGIN_FAILED = 0x83;
export const NOT_AUTHORIZED = 0x87;

/** A `[[plugins]]` entry for the scripted plugin in script.wasm. */
export function entry(name: string, hooks: number, config: Record<string, string> = {}, rest: Config = {}) {
  return { path: 'script.wasm', name, instances: 1, config: { hooks: String(hooks), ...config }, ...rest };
}

/** All that plugins have logged. */
export function said(broker: TestBroker, from = 0): string[] {
  return broker.logs.slice(from).flatMap((line) => (line.msg === 'a plugin says' ? [String(line.text)] : []));
}

export function hear(broker: TestBroker, wanted: string | RegExp, from = 0): Promise<string> {
  const matches = (text: string) => (typeof wanted === 'string' ? text === wanted : wanted.test(text));
  return until(() => said(broker, from).find(matches), `a plugin to log ${wanted}`);
}

/** Sends commands to `$CONTROL/<plugin>/<path>`, and gives each reply, or the code of its refusal. */
export async function controller(broker: TestBroker, plugin: string) {
  const client = await broker.connect({ clientId: `admin-${Math.random()}` });
  await client.subscribe('reply');
  return async (path: string, payload: string | Buffer = '') => {
    const properties = { responseTopic: 'reply' };
    const code = await client.publish(`$CONTROL/${plugin}/${path}`, payload, { qos: 1, properties });
    return code === 0 ? String((await client.receive()).payload).trim() : code;
  };
}

/** Sends QoS 1 messages in one write, and gives the codes of their PUBACKs, which must come in order. */
export async function codesFor(client: RawClient, messages: (readonly [topic: string, payload: string])[]) {
  const packets = messages.map(([topic, payload]) => client.publishPacket(topic, payload, { qos: 1 }));
  client.send(...packets);
  const codes: number[] = [];
  for (const { messageId } of packets) {
    const puback = await client.take('puback');
    if (puback.messageId !== messageId)
      throw new Error(`PUBACK ${puback.messageId} came before ${messageId}`);
    codes.push(puback.reasonCode ?? 0);
  }
  return codes;
}

/** Asks through the admin socket, which the broker must have at admin.sock. */
export async function listPlugins(broker: TestBroker) {
  const client = await new RawClient(connect(broker.path('admin.sock'))).connect();
  await client.subscribe('$CONTROL/broker/v1/response');
  await client.publish('$CONTROL/broker/v1', JSON.stringify({ commands: [{ command: 'listPlugins' }] }));
  const { payload } = await client.receive();
  await client.disconnect();
  return JSON.parse(String(payload)).responses[0].data.plugins;
}

export function failures(broker: TestBroker, plugin: string, cause: string): Promise<number> {
  return broker.metric('plugin_failures_total', { plugin, cause });
}
