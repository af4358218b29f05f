import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { afterAll, expect, test } from 'vitest';
import { numbers, subscriber } from '../protocol/helpers.js';
import { freePort, MERCURIOCTL, run, sharedBroker, unique, until } from '../support/index.js';
import { HOOK, scriptedPlugin } from './components.js';
import {
  CONTROL,
  codesFor,
  controller,
  entry,
  failures,
  hear,
  listPlugins,
  NOT_AUTHORIZED,
  PLUGIN_FAILED,
  said,
} from './support.js';

async function serve(server: Server) {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  afterAll(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { port: (server.address() as AddressInfo).port, sockets };
}

const forbidden = await serve(createHttpServer((_, response) => response.end()));
const redirect = { location: `http://127.0.0.1:${forbidden.port}/` };
const web = await serve(createHttpServer((_, response) => response.writeHead(302, redirect).end()));
const silent = await serve(createServer((socket) => socket.resume()));
const listening = await serve(createServer());
const [patient, hasty] = [await freePort(), await freePort()];
const MESSAGES = HOOK.onMessage | CONTROL;

const broker = sharedBroker(
  {
    server: { plugin_timeout: 600 },
    admin: { socket: 'admin.sock' },
    plugins: [
      entry(
        'boxed',
        CONTROL,
        {},
        {
          allow_http: [`127.0.0.1:${web.port}`, '127.0.0.1'],
          allow_sockets: [`127.0.0.1:${listening.port}`],
          memory_mb: 8,
        },
      ),
      entry('patient', MESSAGES, {}, { instances: 2 }),
      entry('hasty', MESSAGES, {}, { timeout_ms: 2000, allow_http: [`127.0.0.1:${silent.port}`] }),
    ],
    listeners: [
      { port: patient, plugins: ['patient'] },
      { port: hasty, plugins: ['hasty'] },
    ],
  },
  { files: { 'script.wasm': await scriptedPlugin({ wasi: true }) }, env: { SECRET: 'x' } },
);

test('a plugin has no environment, arguments, files or standard streams', async () => {
  const control = await controller(broker, 'boxed');
  expect(await control('surroundings')).toBe('0 0 0 - denied');
  expect([await control('random/32'), await control('sleep')]).toEqual(['32', '']);
  expect(JSON.stringify(broker.logs) + broker.stderr).not.toMatch(/to std/);
});

test('HTTP goes only to allow_http, and follows no redirect', async () => {
  const control = await controller(broker, 'boxed');
  expect(await control(`http/127.0.0.1:${web.port}`)).toBe('302');
  for (const authority of [
    `127.0.0.1:${forbidden.port}`,
    `localhost:${web.port}`,
    `127.0.0.1:${listening.port}`,
  ])
    expect(await control(`http/${authority}`)).toBe('denied');
  expect(await (await controller(broker, 'patient'))(`http/127.0.0.1:${web.port}`)).toBe('denied');
  expect([web.sockets.length, forbidden.sockets.length]).toEqual([1, 0]);
});

test('sockets go only to allow_sockets, and nothing binds, listens or resolves a name', async () => {
  const control = await controller(broker, 'boxed');
  expect(await control(`tcp/${listening.port}`)).toBe('sent');
  expect(String(await until(() => listening.sockets[0]?.read()))).toBe('hello');
  expect([await control(`tcp/${forbidden.port}`), await control(`tcp/${web.port}`)]).toEqual([
    'denied',
    'denied',
  ]);
  expect(await control('listen')).toBe('denied denied denied denied');
  expect(forbidden.sockets).toEqual([]);
});

test('memory grows to exactly memory_mb, and a table to its limit', async () => {
  expect(await (await controller(broker, 'boxed'))('grow')).toBe(`${8 * 16} 1`);
});

test('mercurioctl lists the plugins, and reaches $CONTROL/<name> through the admin socket', async () => {
  const ctl = (...args: string[]) =>
    run(process.execPath, [MERCURIOCTL, '--unix', broker.path('admin.sock'), ...args]);
  expect((await ctl('plugin', 'list')).stdout).toMatch(
    /^patient +wasm +on-message, authorize-control, auth-step, on-control +mercurio:plugin@0.2.0 +2 +0/m,
  );
  expect(await ctl('pub', '-t', '$CONTROL/boxed/set/by', '-m', 'root', '-q', '1')).toMatchObject({ code: 0 });
  expect(await (await controller(broker, 'boxed'))('get/by')).toBe('root');
});

test.each([
  ['hoard/4097', /handle table full/],
  ['random/2000000', /random bytes/],
  ['exit', /it called exit/],
  ['panic', /unreachable.*it printed: index out of range/],
])('%s traps, and a new instance takes the next call', async (path, error) => {
  const control = await controller(broker, 'boxed');
  const before = await failures(broker, 'boxed', 'trap');
  expect(await control(path)).toBe(NOT_AUTHORIZED);
  expect(await failures(broker, 'boxed', 'trap')).toBe(before + 1);
  expect((await listPlugins(broker))[0]).toMatchObject({
    failures: before + 1,
    lastError: expect.stringMatching(error),
  });
  expect(await control('hoard/4000')).toBe('');
});

test('the store is shared by instances, outlives them, and holds 16 MiB', async () => {
  const control = await controller(broker, 'patient');
  for (const key of ['b/2', 'a', 'b/1', 'c']) await control(`set/${key}`, key);
  await Promise.all([control('trap'), (await controller(broker, 'patient'))('trap')]);
  await control('delete/a');
  expect([
    await control('list/b/'),
    await control('list/'),
    await control('get/c'),
    await control('get/a'),
  ]).toEqual(['b/1 b/2', 'b/1 b/2 c', 'c', '-']);
  expect(await (await controller(broker, 'hasty'))('get/c')).toBe('-');

  const value = Buffer.alloc(1_000_000);
  for (const key of numbers(16)) expect(await control(`set/${key}`, value)).toBe('-');
  expect(await control('set/16', value)).toBe('the key-value store is full: it holds 16777216 bytes');
  await control('delete/0');
  expect(await control('set/16', value)).toBe('-');
});

test("log keeps to the broker's level, and cuts at 4 KiB between characters", async () => {
  const control = await controller(broker, 'patient');
  await control('log/1', 'too quiet');
  await control('log/3', `x${'é'.repeat(3000)}`);
  expect(await broker.waitForLog(/xéé/)).toMatchObject({
    level: 'warn',
    plugin: 'patient',
    text: `x${'é'.repeat(2047)}`,
  });
  expect(said(broker)).not.toContain('too quiet');
});

test('a trap or an endless loop drops that message alone, and none is shown to the plugin twice', async () => {
  const topic = unique();
  const from = broker.logs.length;
  const reader = await subscriber(broker, topic);
  const [culprit, bystander] = [await broker.connect({ port: hasty }), await broker.connect({ port: hasty })];
  const [codes, others] = await Promise.all([
    codesFor(
      culprit,
      ['note a', 'trap', 'note b', 'spin', 'note c'].map((payload) => [topic, payload]),
    ),
    codesFor(
      bystander,
      numbers(300).map((payload) => [`${topic}/other`, payload]),
    ),
  ]);
  expect(codes).toEqual([0, PLUGIN_FAILED, 0, PLUGIN_FAILED, 0]);
  expect(new Set(others)).toEqual(new Set([0x10]));
  expect(await reader.receivePayloads(3)).toEqual(['note a', 'note b', 'note c']);
  await hear(broker, 'c', from);
  expect(said(broker, from)).toEqual(['a', 'b', 'spinning', 'c']);
  expect([await failures(broker, 'hasty', 'trap'), await failures(broker, 'hasty', 'timeout')]).toEqual([
    1, 1,
  ]);
});

test('a request that is never answered times out, and its connection is closed', async () => {
  const control = await controller(broker, 'hasty');
  expect(await control(`http/127.0.0.1:${silent.port}`)).toBe(NOT_AUTHORIZED);
  await until(() => silent.sockets[0]?.closed);
  expect(await control('sleep')).toBe('');
});

test('while no instance can start, calls fail at once, until one can', async () => {
  const control = await controller(broker, 'hasty');
  const writer = await broker.connect({ port: hasty });
  await control('set/sick');
  expect(
    await codesFor(writer, [
      ['t', 'trap'],
      ['t', 'fine'],
    ]),
  ).toEqual([PLUGIN_FAILED, PLUGIN_FAILED]);
  expect(await failures(broker, 'hasty', 'unavailable')).toBeGreaterThanOrEqual(2);
  await until(async () => (await writer.publish('t', 'fine', { qos: 1 })) === 0x10);
});

// This comes last, since its loop runs until the broker ends.
test('while one call hangs, the calls that shared its batch, and later ones, go to another instance', async () => {
  const topic = unique();
  const reader = await subscriber(broker, topic);
  const [culprit, bystander] = [
    await broker.connect({ port: patient }),
    await broker.connect({ port: patient }),
  ];
  // A stopped broker finds both clients' packets in one turn, and so puts them in one batch.
  broker.signal('SIGSTOP');
  culprit.send(...['before', 'spin', 'after'].map((payload) => culprit.publishPacket(topic, payload)));
  const codes = codesFor(bystander, [[topic, 'beside']]);
  broker.signal('SIGCONT');
  expect(await codes).toEqual([0]);
  expect((await reader.receivePayloads(2)).sort()).toEqual(['before', 'beside']);
  expect(await codesFor(bystander, [[topic, 'later']])).toEqual([0]);
  expect(await reader.receivePayloads(1)).toEqual(['later']);
  await culprit.ping();
  expect(await failures(broker, 'patient', 'timeout')).toBe(0);
  expect(await broker.stop()).toBe(0);
});
