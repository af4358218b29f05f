import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { syslog } from '../../broker/src/telemetry/log-destinations.js';
import { asText } from '../../broker/src/telemetry/log-format.js';
import { Logging } from '../../broker/src/telemetry/logging.js';
import {
  MERCURIOD,
  prepareBroker,
  run,
  startBroker,
  type TestBroker,
  tempDir,
  until,
} from '../support/index.js';
import { canUnshare, mercuriodSeeing } from '../support/namespaces.js';
import { datagramReceiver } from './datagrams.js';

const untilReady = (broker: TestBroker) => until(async () => (await broker.get('/healthz?ready')).ok);

test('the log file is appended to, and opened anew on SIGHUP', async () => {
  const logging = { file: 'log', format: 'text' };
  const broker = await startBroker({ logging }, { files: { log: 'earlier\n' }, waitForReady: false });
  const read = (name: string) => readFileSync(broker.path(name), 'utf8');
  await until(() => read('log').includes('ready'));

  renameSync(broker.path('log'), broker.path('log.1'));
  broker.signal('SIGHUP');
  await until(() => read('log').includes('reload finished'));
  await broker.connect({ clientId: 'küche "1"' });
  await broker.stop();

  expect(read('log.1')).toMatch(/^earlier\n.* INFO {2}broker: ready /s);
  expect(read('log')).toMatch(/ INFO {2}connections: .*="küche \\"1\\""/);
  expect(broker.logs).toEqual([]);
});

test('on a terminal the log is text by default', async () => {
  // The level is warned of, and then the missing file ends the start.
  const { configFile } = await prepareBroker({ logging: { level: 'loud' }, auth: { acl_file: 'absent' } });
  const onTerminal = ['-c', 'import pty, sys; pty.spawn(sys.argv[1:])'];

  const { stdout } = await run('python3', [...onTerminal, process.execPath, MERCURIOD, '-c', configFile]);

  expect(stdout).toMatch(/^\S+ WARN {2}broker: logging.level is invalid/m);
});

test('connection_messages = false leaves clients out of the log', async () => {
  const broker = await startBroker({ logging: { connection_messages: false } });

  await broker.connect({ clientId: 'quiet-one' });
  await broker.stop();

  expect(JSON.stringify(broker.logs)).not.toContain('quiet-one');
});

test('a full disk costs log lines and nothing else', async () => {
  const broker = await startBroker({ logging: { file: '/dev/full' } }, { waitForReady: false });
  await untilReady(broker);

  await (await broker.connect()).ping();

  await until(() => broker.metric('log_lines_dropped_total'));
  expect(await broker.stop()).toBe(0);
});

test.each(['stalled', 'closed'])('the broker serves and stops with its output %s', async (state) => {
  const broker = await prepareBroker();
  const child = spawn(process.execPath, [MERCURIOD, '-c', broker.configFile]);
  onTestFinished(() => void child.kill('SIGKILL'));
  if (state === 'closed') child.stdout.destroy();
  await untilReady(broker);

  await until(async () => {
    for (let index = 0; index < 100; index++) (await broker.connect({ clientId: 'x'.repeat(30_000) })).drop();
    return broker.metric('log_lines_dropped_total');
  });

  await (await broker.connect()).ping();
  child.kill();
  expect(await once(child, 'exit')).toEqual([0, null]);
});

test('syslog gets each line with its priority, in order, also after a stall', async () => {
  const path = join(tempDir(), 'log');
  const daemon = await datagramReceiver(path);
  const log = new Logging({ level: 'info', connection_messages: true }, [syslog(path, asText)]).logs(
    'session',
  );

  for (let index = 0; index < 1000; index++) log.info({ index }, 'line');
  log.error({ long: 'x'.repeat(500_000) }, 'last');
  await new Promise((resolve) => setTimeout(resolve, 50));
  daemon.read();

  await until(() => daemon.messages.length === 1001);
  expect(daemon.messages.pop()).toMatch(/^(?=.{8192}$)<27>mercuriod\[\d+\]: .* last long="x+$/);
  const indexes = daemon.messages.map((message) => Number(/^<30>.* index=(\d+)$/.exec(message)?.[1]));
  expect(indexes).toEqual([...indexes.keys()]);
});

test.runIf(canUnshare)('syslog = true logs to /dev/log instead of standard output', async () => {
  const dev = tempDir();
  const daemon = await datagramReceiver(join(dev, 'log'));
  daemon.read();
  const { configFile } = await prepareBroker({ logging: { syslog: true } });
  const child = spawn('unshare', mercuriodSeeing(dev, '/dev', ['-c', configFile]));
  onTestFinished(() => void child.kill('SIGKILL'));

  await until(() => daemon.messages.some((message) => /^<30>mercuriod.*"msg":"ready"/.test(message)));

  child.kill();
  expect(await text(child.stdout)).toBe('');
});
