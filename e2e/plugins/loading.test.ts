import { availableParallelism } from 'node:os';
import { parse } from '@bytecodealliance/jco-transpile/wasm-tools';
import { expect, test } from 'vitest';
import { numbers, offlineSubscriber, persistent, publishAll, subscriber } from '../protocol/helpers.js';
import { forbiddingModules } from '../support/forbidden-modules.js';
import {
  type Config,
  type Owner,
  prepareBroker,
  runMercuriod,
  startBroker,
  type TestBroker,
} from '../support/index.js';
import {
  buildComponent,
  guestFile,
  HOOK,
  PLUGIN_WIT,
  passThroughPlugin,
  scriptedPlugin,
} from './components.js';
import {
  CONTROL,
  codesFor,
  controller,
  DROPPED,
  entry,
  hear,
  listPlugins,
  NOT_AUTHORIZED,
  said,
} from './support.js';

const script = await scriptedPlugin();
const passing = guestFile('pass-through.wat').replace('HOOKS', '0');
const NOT_A_PLUGIN = 'it is not a WebAssembly component of the world mercurio:plugin@0.2.0';

async function check(file: Uint8Array | string, settings: Config, owner: Owner, server = {}) {
  const files = { 'my.wasm': Buffer.from(file) };
  const broker = await prepareBroker(
    { server, plugins: [{ path: 'my.wasm', instances: 1, ...settings }] },
    { files, owner },
  );
  return { path: broker.path('my.wasm'), ...(await runMercuriod(['--check', '-c', broker.configFile])) };
}

test.concurrent('--check compiles and initialises a plugin', async (context) => {
  expect(await check(script, {}, context)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is valid'),
  });
});

test.concurrent.for([
  ['text', 'hello', {}, `${NOT_A_PLUGIN}: it is not WebAssembly at all`],
  ['a core module', await parse('(module)'), {}, `${NOT_A_PLUGIN}: it is a core module`],
  ['half a file', script.subarray(0, 3000), {}, NOT_A_PLUGIN],
  [
    'another world',
    await parse('(component)'),
    {},
    `${NOT_A_PLUGIN}: it does not export mercurio:plugin/guest`,
  ],
  [
    'version 0.1',
    await buildComponent(passing, PLUGIN_WIT.replace('@0.2.0', '@0.1.0')),
    {},
    'it is built for mercurio:plugin@0.1, which does not load',
  ],
  [
    'an unknown import',
    await buildComponent(
      `(import "$root" "beep" (func)) ${passing}`,
      PLUGIN_WIT.replace('import host;', 'import beep: func();'),
    ),
    {},
    'it imports beep, which the broker does not provide',
  ],
  [
    'too much memory',
    await passThroughPlugin(),
    { memory_mb: 3 },
    'it starts with 4 MiB of memory, which is over memory_mb',
  ],
  ['an error from init', script, { config: { error: 'no key' } }, 'init failed: no key'],
  ['an endless init', script, { config: { init: 'spin' }, timeout_ms: 100 }, 'init took over 100 ms'],
] as const)('--check says what is wrong with %s', async ([, file, settings, problem], context) => {
  const { code, stderr, path } = await check(file, settings, context);
  expect(code).toBe(1);
  expect(stderr).toContain(`Error: ${path}: cannot load the plugin "my": ${problem}`);
});

test.concurrent('without timeout_ms, a plugin has plugin_timeout', async (context) => {
  const { stderr } = await check(script, { config: { init: 'spin' } }, context, { plugin_timeout: 1 });

  expect(stderr).toContain('init took over 1000 ms');
});

test.concurrent('plugin_tick_interval sets the pace of on-tick', async (owner) => {
  const options = { files: { 'script.wasm': script }, owner };
  const start = (server = {}) => startBroker({ server, plugins: [entry('clock', HOOK.onTick)] }, options);
  const drowsy = await start({ plugin_tick_interval: 600 });

  await hear(await start(), 'tick');

  expect(said(drowsy)).not.toContain('tick');
});

test.concurrent('without instances, a plugin starts with two copies if there are two CPUs', async (owner) => {
  const config = { admin: { socket: 'admin.sock' }, plugins: [{ path: 'script.wasm' }] };
  const broker = await startBroker(config, { files: { 'script.wasm': script }, owner });

  expect(await listPlugins(broker)).toMatchObject([{ instances: Math.min(2, availableParallelism()) }]);
});

async function reload(broker: TestBroker, file: Buffer | string) {
  const from = broker.logs.length;
  broker.writeFiles({ 'script.wasm': file });
  broker.signal('SIGHUP');
  return (await broker.waitForLog('reload finished', from)).failed;
}

test('SIGHUP swaps the file under traffic and keeps the store; a broken one leaves the old in force', async () => {
  const broker = await startBroker(
    { server: { watch_files: false }, plugins: [{ path: 'script.wasm', instances: 2 }] },
    { files: { 'script.wasm': await scriptedPlugin({ hooks: HOOK.onMessage | CONTROL }) } },
  );
  const control = await controller(broker, 'script');
  const reader = await subscriber(broker, 't');
  const writer = await broker.connect();
  const fates = () =>
    codesFor(writer, [
      ['x', 'drop'],
      ['no-write', ''],
    ]);
  await control('set/key', 'kept');
  expect(await fates()).toEqual([DROPPED, 0x10]);

  const dropped = await broker.dropped('plugin');
  expect(await reload(broker, 'broken')).toBe(1);
  await control('set/sick');
  const next = await scriptedPlugin({ hooks: HOOK.authorize | CONTROL });
  expect(await reload(broker, next)).toBe(1);
  expect(await fates()).toEqual([DROPPED, 0x10]);
  expect(await broker.dropped('plugin')).toBe(dropped + 1);

  let failed: unknown;
  void reload(broker, next).then((count) => {
    failed = count;
  });
  for (let sent = 0; failed === undefined; sent += 50) {
    await publishAll(writer, 't', numbers(50, sent), { qos: 1 });
    expect(await reader.receivePayloads(50)).toEqual(numbers(50, sent));
  }
  expect(failed).toBe(0);
  // The new hook applies to a client that was already connected, and the old one is gone.
  expect(await fates()).toEqual([0x10, NOT_AUTHORIZED]);
  expect(await broker.dropped('plugin')).toBe(dropped + 1);
  expect(await control('get/key')).toBe('kept');
});

test('what was acknowledged is stored as the plugins left it, and a stop tells them of each client', async () => {
  const broker = await startBroker(
    {
      storage: { backend: 'sqlite', path: 'state.db' },
      auth: { acl_file: 'acl' },
      plugins: [entry('tagger', HOOK.onMessage | HOOK.onEvent, { tag: '!' })],
    },
    { files: { 'script.wasm': script, acl: 'topic t\ntopic read archive\n' } },
  );
  const session = await offlineSubscriber(broker, 't', { qos: 2 });
  const writer = await broker.connect(persistent());
  await writer.publish('t', 'move archive', { qos: 1, retain: true });
  await writer.publish('t', 'tag', { qos: 2 });
  await publishAll(
    writer,
    't',
    numbers(600).map((index) => `tag${index}`),
    { qos: 1 },
  );
  await broker.restart('SIGKILL');

  const reader = await broker.connect(session);
  expect(await reader.receivePayloads(1)).toEqual(['tag!']);
  expect(await reader.receivePayloads(600)).toEqual(numbers(600).map((index) => `tag${index}!`));
  // Its publisher may not write there, but the plugin put it there.
  expect(await (await subscriber(broker, 'archive')).receive()).toMatchObject({ retain: true });
  expect(await broker.stop()).toBe(0);
  expect(said(broker)).toContainEqual(
    expect.stringMatching(new RegExp(`^event 1 ${reader.clientId} .* ${0x8b}$`)),
  );
});

test('a broker without plugins loads none of their code', async () => {
  const options = forbiddingModules(/src\/plugins\/|bytecodealliance/);
  const broker = await startBroker({}, options);
  const client = await subscriber(broker, 't');
  await client.publish('t', 'through');
  expect(await client.receivePayloads(1)).toEqual(['through']);
  await expect(startBroker({ plugins: [{ path: 'any.wasm' }] }, options)).rejects.toThrow(
    /forbidden module .*src\/plugins/,
  );
});
