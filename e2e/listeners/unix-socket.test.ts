import { existsSync, readFileSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { prepareBroker, run, runMercuriod, startBroker } from '../support/index.js';
import { isServed, openSocket } from './clients.js';

async function failureOf(listener: object, args: string[] = []) {
  const broker = await prepareBroker({ listeners: [listener] }, { files: { precious: 'kept' } });
  const { code, stderr } = await runMercuriod([...args, '-c', broker.configFile]);
  expect(code).toBe(1);
  expect(readFileSync(broker.path('precious'), 'utf8')).toBe('kept');
  return stderr;
}

test('a socket serves mosquitto_pub, is replaced after a crash, guarded while served and removed at exit', async () => {
  const broker = await startBroker({ listeners: [{ path: 'mqtt.sock' }] });
  const path = broker.path('mqtt.sock');
  await broker.restart('SIGKILL');
  expect(await failureOf({ path })).toContain(`another process serves ${path}`);
  const subscriber = await broker.connect();
  await subscriber.subscribe('local');
  await run('mosquitto_pub', ['--unix', path, '-t', 'local', '-m', 'hi']);
  expect(await subscriber.receivePayloads(1)).toEqual(['hi']);
  await broker.stop();
  expect(existsSync(path)).toBe(false);
});

test.runIf(process.platform === 'linux')('group and mode set who may connect', async () => {
  // Root may give a file to any group; others, to one of their own.
  const gid = process.getuid?.() === 0 ? 1 : process.getgroups?.().at(-1);
  const [group] = (await run('getent', ['group', `${gid}`])).stdout.split(':');
  const broker = await startBroker({
    listeners: [{ path: 'own' }, { path: 'shared', group }, { path: 'open', mode: '0666' }],
  });
  const modes = ['own', 'shared', 'open'].map((name) => statSync(broker.path(name)).mode & 0o777);
  expect(modes).toEqual([0o600, 0o660, 0o666]);
  expect(statSync(broker.path('shared')).gid).toBe(gid);
  expect(await isServed(openSocket(broker.path('shared')))).toBe(true);
  expect(await failureOf({ path: 's', group: 'no-such-group' }, ['--check'])).toContain('there is no group');
});

test('a path that is too long, or holds another file, is an error', async () => {
  expect(await failureOf({ path: 'x'.repeat(108) }, ['--check'])).toContain('is longer than');
  expect(await failureOf({ path: 'precious' })).toContain('is not a socket');
});
