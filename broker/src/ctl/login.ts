import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { TLSSocket } from 'node:tls';
import { describeRefusal } from '../dialing/reasons.js';
import { type Connack, type ControlPacket, PacketType } from '../mqtt/packet.js';
import { Reason } from '../mqtt/reason.js';
import { Connection } from './connection.js';
import { checkCombination, type Endpoint, openEndpoint } from './endpoint.js';
import { Exit, Failure, reading } from './failure.js';
import type { ConnectionOptions } from './options.js';
import type { ScramClient } from './scram.js';
import { Wire } from './wire.js';

const KEEP_ALIVE_SECONDS = 60;
const DEFAULT_TIMEOUT_SECONDS = 10;

async function passwordFor({
  username,
  password,
  authMethod,
}: ConnectionOptions): Promise<string | undefined> {
  if (password !== undefined || username === undefined) return password;
  if (process.stdin.isTTY && process.stderr.isTTY) {
    const { read } = await import('read');
    return reading(() => read<string>({ prompt: 'Password:', silent: true, output: process.stderr }));
  }
  if (authMethod !== undefined) throw new Failure(Exit.usage, '--auth-method needs a password');
  return undefined;
}

async function channelBinding({ socket }: Endpoint, wire: Wire): Promise<Buffer> {
  const secure = socket as TLSSocket;
  await Promise.race([once(secure, 'secureConnect').catch(() => wire.lost), wire.lost]);
  if (secure.getProtocol() !== 'TLSv1.3')
    throw new Failure(Exit.unreachable, 'SCRAM-SHA-256-PLUS needs TLS 1.3');
  return secure.exportKeyingMaterial(32, 'EXPORTER-Channel-Binding', Buffer.alloc(0));
}

async function finishLogin(
  wire: Wire,
  first: ControlPacket,
  method: string | undefined,
  scram: ScramClient | undefined,
): Promise<Connack> {
  let answer = first;
  if (answer.type === PacketType.auth && scram !== undefined) {
    const authenticationData = await scram.answer(answer.properties.authenticationData);
    const properties = { authenticationMethod: method, authenticationData };
    answer = await wire.request(
      { type: PacketType.auth, reason: Reason.continueAuthentication, properties },
      PacketType.connack,
    );
  }
  if (answer.type !== PacketType.connack)
    throw new Failure(Exit.unreachable, 'the broker sent AUTH out of turn');
  if (answer.code !== Reason.success) {
    throw new Failure(Exit.unreachable, `the broker refused the login: ${describeRefusal(answer)}`);
  }
  scram?.verify(answer.properties.authenticationData);
  return answer;
}

interface Greeting {
  readonly keepAliveSeconds: number;
  readonly clientId?: string | undefined;
  readonly username?: string | undefined;
  readonly password?: string | undefined;
  readonly authMethod?: string | undefined;
  readonly scram?: ScramClient | undefined;
}

/** Logs in on a wire, with a session that ends with the connection. */
export async function greet(wire: Wire, greeting: Greeting): Promise<Connection> {
  const { keepAliveSeconds, username, password, authMethod, scram } = greeting;
  const connect: ControlPacket = {
    type: PacketType.connect,
    version: 5,
    bridge: false,
    cleanStart: true,
    keepAliveSeconds,
    // A broker may be set to refuse an empty id.
    clientId: greeting.clientId ?? `mercurioctl-${randomBytes(5).toString('hex')}`,
    will: undefined,
    username,
    password: password === undefined || scram !== undefined ? undefined : Buffer.from(password),
    properties: { authenticationMethod: authMethod, authenticationData: scram?.first },
  };
  const first = await wire.request(connect, PacketType.connack);
  const { properties } = await finishLogin(wire, first, authMethod, scram);
  return new Connection(wire, properties, properties.serverKeepAlive ?? keepAliveSeconds);
}

export async function logIn(options: ConnectionOptions): Promise<Connection> {
  const { username, authMethod, timeout = DEFAULT_TIMEOUT_SECONDS } = options;
  checkCombination(options);
  const password = await passwordFor(options);
  const scramModule = authMethod === undefined ? undefined : await import('./scram.js');
  const endpoint = await openEndpoint(options);
  const wire = new Wire(endpoint, timeout);
  const binding = authMethod?.endsWith('PLUS') ? await channelBinding(endpoint, wire) : undefined;
  const scram = scramModule && new scramModule.ScramClient(username ?? '', password ?? '', binding);
  return greet(wire, { ...options, password, scram, keepAliveSeconds: KEEP_ALIVE_SECONDS });
}
