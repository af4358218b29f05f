import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createSecureServer, type ServerOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { expect, onTestFinished } from 'vitest';
import {
  type Config,
  type ConnectOptions,
  connackCode,
  connectPacket,
  freePort,
  RawClient,
  type TestBroker,
} from '../support/index.js';

export const BAD_LOGIN = 0x86;
export const NOT_AUTHORIZED = 0x87;
export const BUSY = 0x89;
export const BANNED = 0x8a;
export const BAD_METHOD = 0x8c;
export const ADMINISTRATIVE = 0x98;

export const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 60 } };
export const ENTRY = { configure: '.*', read: '.*', write: '.*' };

/** Every test user's password is made from its name. */
export function as(username: string, options: ConnectOptions & { port?: number } = {}) {
  return { username, password: `${username.replace(/^.*:/, '')}-secret`, ...options };
}

export function pbkdf2Hash(password: string, rounds = 101): string {
  const salt = randomBytes(12);
  return `$7$${rounds}$${salt.toString('base64')}$${pbkdf2Sync(password, salt, rounds, 64, 'sha512').toString('base64')}`;
}

export function passwordFile(...names: string[]): string {
  return names.map((name) => `${name}:${pbkdf2Hash(as(name).password as string)}\n`).join('');
}

export async function loginCode(broker: TestBroker, options: ConnectOptions & { port?: number }) {
  return connackCode(await broker.tryConnect(options));
}

export async function topicsReceived(client: RawClient): Promise<string[]> {
  return (await client.drain()).flatMap((packet) => (packet.cmd === 'publish' ? [packet.topic] : []));
}

export async function reload(broker: TestBroker, files: Record<string, string | Buffer>) {
  const from = broker.logs.length;
  broker.writeFiles(files);
  broker.signal('SIGHUP');
  return broker.waitForLog('reload finished', from);
}

export async function openTls(port: number, options: object): Promise<RawClient> {
  const socket = connectTls({ host: '127.0.0.1', port, ...options });
  onTestFinished(() => void socket.destroy());
  await once(socket, 'secureConnect');
  return new RawClient(socket);
}

/** Sends `$CONTROL` commands and gives their responses. The client must be subscribed to the reply topic. */
export async function command(client: RawClient, topic: string, ...commands: object[]) {
  client.send(client.publishPacket(topic, JSON.stringify({ commands })));
  return JSON.parse(String((await client.take('publish')).payload)).responses;
}

/** A service on loopback. `answer` gives a status and perhaps a body, or undefined to hang. */
export async function startService(
  answer: (
    path: string,
    body: Record<string, unknown>,
  ) => Promise<number> | number | [number, object] | undefined,
  tls?: ServerOptions,
) {
  const requests: { path: string; body: Record<string, unknown> }[] = [];
  const listener: RequestListener = async (request, response) => {
    const asked = { path: request.url as string, body: JSON.parse((await text(request)) || '{}') };
    requests.push(asked);
    const [status, body] = [await answer(asked.path, asked.body)].flat() as [number?, object?];
    if (status) response.writeHead(status, { location: '/elsewhere' }).end(JSON.stringify(body));
  };
  const server = tls ? createSecureServer(tls, listener) : createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `${tls ? 'https' : 'http'}://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

export const ADMIN = { name: 'admin', password: 'admin-secret', tags: 'administrator' };

export async function groupsConfig(auth: object = {}, rest: Config = {}): Promise<Config> {
  return {
    auth: {
      enabled: true,
      permission_groups: { enabled: true, definitions_file: 'definitions.json' },
      ...auth,
    },
    management: { port: await freePort() },
    ...rest,
  };
}

export function definitionsFile(definitions: object = { users: [ADMIN] }) {
  return { 'definitions.json': JSON.stringify(definitions, undefined, 2) };
}

export function managementPort(broker: TestBroker): number {
  return broker.logs.find(({ msg }) => msg === 'serving the management API')?.port as number;
}

/** The HTTP API, as an administrator unless another login is given. */
export function apiOf(broker: TestBroker, login = 'admin:admin-secret') {
  const call = async (method: string, path: string, body?: unknown, headers = {}) => {
    const response = await fetch(`http://127.0.0.1:${managementPort(broker)}/api${path}`, {
      method,
      headers: { authorization: `Basic ${Buffer.from(login).toString('base64')}`, ...headers },
      body: typeof body === 'object' ? JSON.stringify(body) : (body as string | undefined),
    });
    return { status: response.status, body: JSON.parse((await response.text()) || 'null') };
  };
  const succeed = (method: string) => async (path: string, body?: unknown) => {
    const answer = await call(method, path, body);
    expect(answer.status, JSON.stringify(answer.body)).toBeLessThan(300);
    return answer.body;
  };
  const status = async (...args: Parameters<typeof call>) => (await call(...args)).status;
  return {
    call,
    status,
    get: succeed('GET'),
    put: succeed('PUT'),
    post: succeed('POST'),
    delete: succeed('DELETE'),
  };
}

export interface ScramOptions {
  username: string;
  password: string;
  method?: string;
  header?: string;
  binding?: Buffer;
  /** Authenticates again on an open connection. */
  again?: boolean;
}

const saltedPasswords = new Map<string, Buffer>();

/** The client's side of RFC 5802. Gives the last reason code, having checked the server's signature. */
export async function scram(client: RawClient, options: ScramOptions) {
  const { username, password, method = 'SCRAM-SHA-256', header = 'n,,', binding = Buffer.alloc(0) } = options;
  const hmac = (key: Buffer, data: string) => createHmac('sha256', key).update(data).digest();
  const carrying = (data: string) => ({
    authenticationMethod: method,
    authenticationData: Buffer.from(data),
  });
  const first = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${randomBytes(9).toString('hex')}`;
  const properties = carrying(header + first);
  client.send(options.again ? { cmd: 'auth', reasonCode: 0x19, properties } : connectPacket({ properties }));
  const challenge = await client.next<'auth'>();
  if (challenge.cmd !== 'auth') return { code: challenge.reasonCode };

  const serverFirst = String(challenge.properties?.authenticationData);
  const [, nonce, salt = '', rounds] = /^r=(.+),s=(.+),i=(\d+)$/.exec(serverFirst) ?? [];
  const salted =
    saltedPasswords.get(salt + password) ??
    pbkdf2Sync(password, Buffer.from(salt, 'base64'), Number(rounds), 32, 'sha256');
  saltedPasswords.set(salt + password, salted);
  const final = `c=${Buffer.concat([Buffer.from(header), binding]).toString('base64')},r=${nonce}`;
  const transcript = `${first},${serverFirst},${final}`;
  const clientKey = hmac(salted, 'Client Key');
  const signature = hmac(createHash('sha256').update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, index) => byte ^ (signature[index] as number)));
  client.send({
    cmd: 'auth',
    reasonCode: 0x18,
    properties: carrying(`${final},p=${proof.toString('base64')}`),
  });
  const last = await client.next<'auth'>();
  if (last.reasonCode === 0) {
    const expected = `v=${hmac(hmac(salted, 'Server Key'), transcript).toString('base64')}`;
    expect(String(last.properties?.authenticationData)).toBe(expected);
  }
  return { code: last.reasonCode, salt, rounds };
}
