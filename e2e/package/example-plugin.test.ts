import { once } from 'node:events';
import { cpSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parse } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { codesFor, DROPPED } from '../plugins/support.js';
import { subscriber } from '../protocol/helpers.js';
import { connackCode, run, startBroker, tempDir, writeFiles } from '../support/index.js';

const EXAMPLE = 'examples/plugins/json-validator';

/** Takes the password for an address, and lets in whoever names one that answers. */
const FETCHING = `export const guest = {
  init: () => ({ hooks: { authenticate: true }, authMethods: [] }),
  async authenticate(_client, _username, password) {
    const response = await fetch(new TextDecoder().decode(password)).catch(() => undefined);
    return (await response?.text()) === 'welcome' ? 'allow' : 'deny';
  },
  authStep() {}, authorize() {}, authorizeControl() {}, onMessage() {}, onEvent() {}, onTick() {}, onControl() {},
};`;

async function serveWelcome() {
  const server = createServer((_, response) => response.end('welcome')).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

test('the example builds and validates, and fetch in a JavaScript plugin keeps to allow_http', async () => {
  const root = tempDir();
  const cwd = join(root, EXAMPLE);
  cpSync('wit', join(root, 'wit'), { recursive: true });
  cpSync(EXAMPLE, cwd, { recursive: true, filter: (path) => !path.includes('node_modules') });
  writeFiles(cwd, { 'fetching.js': FETCHING });
  for (const line of [
    'ci --prefer-offline',
    'run build',
    'exec -- jco componentize fetching.js --wit ../../../wit --out fetching.wasm',
  ]) {
    const { code, stdout, stderr } = await run('npm', line.split(' '), { cwd, timeoutMs: 400_000 });
    expect(code, stdout + stderr).toBe(0);
  }
  const [allowed, forbidden] = [await serveWelcome(), await serveWelcome()];
  const [validator] = parse(readFileSync(join(cwd, 'mercurio.toml'), 'utf8')).plugins as object[];
  const broker = await startBroker({
    plugins: [
      { ...validator, path: join(cwd, 'json-validator.wasm') },
      { path: join(cwd, 'fetching.wasm'), allow_http: [allowed] },
    ],
  });

  const reader = await subscriber(broker, 'sensors/#');
  const reports = await subscriber(broker, 'rejected/#');
  const payloads = ['{"celsius":900}', 'warm', '{"celsius":21.5}'];
  const writer = await broker.connect({ clientId: 's1' });
  const codes = await codesFor(
    writer,
    payloads.map((payload) => ['sensors/1/temperature', payload]),
  );
  expect(codes).toEqual([DROPPED, DROPPED, 0]);
  expect(await reader.receivePayloads(1)).toEqual(['{"celsius":21.5}']);
  expect((await reports.receivePayloads(2)).map((text) => JSON.parse(text))).toEqual([
    { clientId: 's1', problem: expect.stringMatching(/celsius.*150/) },
    { clientId: 's1', problem: 'The payload is not JSON.' },
  ]);

  const loginCode = async (host: string) =>
    connackCode(await broker.tryConnect({ username: 'u', password: `http://${host}/` }));
  expect([await loginCode(allowed), await loginCode(forbidden)]).toEqual([0, 0x86]);
  expect(await broker.metric('plugin_failures_total')).toBe(0);
});
