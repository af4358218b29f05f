import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { brokerState, type Health, healthSchema } from '../decide/pods.js';
import type { Pod } from '../kube/objects.js';
import { MONITORING_PORT } from '../resources/listener.js';

const HEALTH_TIMEOUT_MS = 3000;
const DIAL_TIMEOUT_MS = 500;
const MAX_HEALTH_BYTES = 1024 * 1024;

/** Undefined unless the pod gives a broker's answer. */
export async function healthOf(pod: Pod): Promise<Health | undefined> {
  const host = pod.status?.podIP;
  if (!host || pod.metadata.deletionTimestamp || !brokerState(pod)?.state?.running) return undefined;
  const signal = AbortSignal.timeout(HEALTH_TIMEOUT_MS);
  const request = get({ host, port: MONITORING_PORT, path: '/healthz', agent: false, signal });
  try {
    const [response] = (await once(
      request.on('error', () => {}),
      'response',
    )) as [IncomingMessage];
    let body = '';
    for await (const text of response.setEncoding('utf8')) {
      body += text;
      if (body.length > MAX_HEALTH_BYTES) return undefined;
    }
    return healthSchema.parse(JSON.parse(body));
  } catch {
    return undefined;
  }
}

export async function takesConnections(host: string, port: number): Promise<boolean> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(DIAL_TIMEOUT_MS) });
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
