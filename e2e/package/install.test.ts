import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { connectMqttJs, freePort, run, tempDir, until } from '../support/index.js';

const SQLITE = resolve('node_modules/better-sqlite3');

async function succeed(command: string, args: string[], cwd: string, env = {}) {
  const result = await run(command, args, { cwd, env, timeoutMs: 800_000 });
  expect(result.code, `${command} ${args.join(' ')}\n${result.stdout}${result.stderr}`).toBe(0);
}

/** Offers better-sqlite3's installer the binary that this checkout has, to save compiling it again. */
async function npmEnvironment() {
  const dir = tempDir();
  const { version } = JSON.parse(readFileSync(join(SQLITE, 'package.json'), 'utf8'));
  const archive = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  await succeed('tar', ['czf', join(dir, archive), 'build/Release/better_sqlite3.node'], SQLITE);
  return { npm_config_better_sqlite3_local_prebuilds: dir, npm_config_prefer_offline: 'true' };
}

async function expectToServe(command: string, args: string[], cwd: string) {
  const port = await freePort();
  const managementPort = await freePort();
  const config = `admin.socket = ""\nmanagement.port = ${managementPort}`;
  const options = ['-c', join(tempDir({ 'config.toml': config }), 'config.toml'), '-l', `127.0.0.1:${port}`];
  // In a group of its own, so that a broker under npm ends with it.
  const child = spawn(command, [...args, ...options], {
    cwd,
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => {
    if (child.pid !== undefined && child.exitCode === null) process.kill(-child.pid, 'SIGKILL');
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  await until(() => output.includes('"msg":"ready"'));

  const { client, payloads } = await connectMqttJs(port);
  await client.subscribeAsync('greeting');
  await client.publishAsync('greeting', 'hello', { qos: 1 });
  expect(await payloads(1)).toEqual(['hello']);
  for (const file of ['', 'main.js', 'style.css']) {
    expect((await fetch(`http://127.0.0.1:${managementPort}/${file}`)).status, file).toBe(200);
  }
}

test('a fresh clone starts after npm ci, and its tarball installs and serves', async () => {
  const [clone, prefix, env] = [tempDir(), tempDir(), await npmEnvironment()];
  await succeed('git', ['clone', '--quiet', '.', clone], '.');

  await succeed('npm', ['ci'], clone, env);
  await expectToServe('npm', ['start', '--'], clone);

  await succeed('npm', ['pack', '--pack-destination', prefix], clone, env);
  await succeed(
    'npm',
    ['install', '--global', '--prefix', prefix, `./${readdirSync(prefix)[0]}`],
    prefix,
    env,
  );
  await expectToServe(join(prefix, 'bin/mercuriod'), [], prefix);
  expect(readdirSync(join(prefix, 'lib/node_modules/mercurio/dist'))).toEqual(['broker', 'operator']);
});

test('the package installs from a git URL and serves', async () => {
  const [project, env] = [tempDir({ 'package.json': '{}' }), await npmEnvironment()];
  const url = `git+${pathToFileURL('.')}`;

  // With --global, npm builds the clone in the very folder that it is unpacking the dependencies into.
  await succeed('npm', ['install', url], project, env);

  await expectToServe(join(project, 'node_modules/.bin/mercuriod'), [], project);
});
