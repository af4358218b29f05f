import { chmodSync, chownSync, existsSync, mkdirSync, statSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  freePort,
  MERCURIOCTL,
  MERCURIOD,
  type Owner,
  prepareBroker,
  run,
  runMercuriod,
  startBroker,
  tempDir,
} from '../support/index.js';
import { canUnshare, isRoot } from '../support/namespaces.js';
import { ctlOf, SOCKET } from './support.js';

const WITHOUT = 'running without the admin socket';

/** Prints CONNACK's code for a user with these ids, or the error of its connection. */
const PROBE = `
const [path, uid, gid, ...groups] = process.argv.slice(2);
process.setgroups(groups.map(Number)); process.setgid(+gid); process.setuid(+uid);
const socket = require('net').connect(path).on('error', ({ code }) => console.log(code));
socket.once('data', (connack) => { console.log(connack[3]); socket.destroy(); });
socket.write(Buffer.from('100e00044d5154540502003c00000161', 'hex'));`;

/** Runs a script where /run is an empty tmpfs of this mode, and nothing of this machine's can be reached. */
async function inNamespace(owner: Owner, runMode: string, config: string, script: string) {
  const cwd = tempDir({ 'config.toml': config, 'probe.cjs': PROBE }, owner);
  for (const path of [cwd, join(cwd, 'config.toml')]) chmodSync(path, 0o755);
  const prelude = `set -e
    mount -t tmpfs -o mode=${runMode} none /run
    ctl() { $AS "$NODE" "$CTL" "$@"; }
    start() { $AS "$NODE" "$DAEMON" -c config.toml "$@" >"log$#" & until grep -qs '"ready"' "log$#"; do kill -0 $!; sleep 0.05; done; }`;
  const env = { NODE: process.execPath, CTL: MERCURIOCTL, DAEMON: MERCURIOD };
  // With a process namespace too, the brokers end with the script.
  const args = ['--mount', '--net', '--pid', '--kill-child', 'bash', '-c', `${prelude}\n${script}`];
  const { code, stdout, stderr } = await run('unshare', args, { cwd, env });
  expect(code, stderr).toBe(0);
  return stdout;
}

describe.concurrent('the admin socket', () => {
  test('is private, needs no login, passes the limits set for devices, and goes with the broker', async (owner) => {
    const server = {
      ...{ max_connections: 1, max_publish_rate: 1, max_packet_size: 100, max_qos: 0 },
      ...{ clientid_prefixes: ['device-'], allow_zero_length_clientid: false },
      redirect: { server_reference: 'elsewhere' },
    };
    const broker = await startBroker(
      { admin: SOCKET, server, auth: { enabled: true, permission_groups: { enabled: true } } },
      { owner },
    );
    const ctl = ctlOf(broker);
    await broker.open();

    await ctl.text('pub -t a -l -r', { stdin: `${'x'.repeat(200)}\n`.repeat(100) });

    expect(await ctl.json('retained list')).toMatchObject({ messages: [{ topic: 'a', size: 200 }] });
    expect(await ctl.json('client list')).toEqual({ totalCount: 0, clients: [] });
    expect(statSync(broker.path(SOCKET.socket)).mode & 0o777).toBe(0o600);
    await broker.restart('SIGKILL');
    await ctl.text('broker info');
    await broker.stop();
    expect(existsSync(broker.path(SOCKET.socket))).toBe(false);
  });

  test('stops the start if another process serves it, or if a group that was asked for is missing', async (owner) => {
    const taken = await prepareBroker({ admin: SOCKET }, { owner });
    const other = createServer().listen(taken.path(SOCKET.socket));
    owner.onTestFinished(() => void other.close());
    const groupless = await prepareBroker({ admin: { ...SOCKET, group: 'no-such-group' } }, { owner });

    expect(await runMercuriod(['-c', taken.configFile])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('admin.socket: another process serves'),
    });
    expect(existsSync(taken.path(SOCKET.socket))).toBe(true);
    expect(await runMercuriod(['--check', '-c', groupless.configFile])).toMatchObject({
      code: 1,
      stderr: 'Error: admin.group: there is no group no-such-group\n',
    });
  });

  test.for([
    ['its directory is open to a group', 'open/admin.sock', 0o775],
    ['its directory is open to all, even if sticky', 'open/admin.sock', 0o1777],
    ['a directory above it is open to all', 'open/own/admin.sock', 0o777],
    ['a link leads through such a directory', 'link/admin.sock', 0o777],
  ] as const)('is left out, with a warning, when %s', async ([, socket, mode], owner) => {
    const broker = await prepareBroker({ admin: { socket, group: '' } }, { owner });
    mkdirSync(broker.path('open/own'), { recursive: true });
    symlinkSync('open/own', broker.path('link'));
    chmodSync(broker.path('open'), mode);

    await broker.start();

    expect(await broker.waitForLog(WITHOUT)).toMatchObject({
      cause: `other users may write to ${broker.path('open')}`,
    });
    expect(existsSync(broker.path(socket))).toBe(false);
  });

  test.runIf(isRoot)("is left out when its directory is another user's", async (owner) => {
    const broker = await prepareBroker({ admin: { socket: 'theirs/admin.sock', group: '' } }, { owner });
    mkdirSync(broker.path('theirs'));
    chownSync(broker.path('theirs'), 4242, 4242);

    await broker.start();

    expect((await broker.waitForLog(WITHOUT)).cause).toContain('belongs to another user');
  });

  test.runIf(canUnshare)(
    'admits the members that its group had at the start, and nobody else',
    async (owner) => {
      const printed = await inNamespace(
        owner,
        '755',
        '',
        `printf 'root:x:0:0::/:\\nearly:x:4001:4001::/:\\nlate:x:4002:4002::/:\\n' >passwd
      echo 'mercurio:x:4000:early' >group
      mount --bind passwd /etc/passwd; mount --bind group /etc/group
      start
      echo 'mercurio:x:4000:early,late' >group
      stat -c '%a %g' /run/mercurio/admin.sock
      probe() { "$NODE" probe.cjs /run/mercurio/admin.sock "$@"; }
      probe 4001 4001 4000; probe 4003 4000; probe 4002 4002 4000; probe 4004 4004
      chmod 666 /run/mercurio/admin.sock; probe 4004 4004`,
      );

      expect(printed.trim().split('\n')).toEqual(['660 4000', '0', '0', '135', 'EACCES', '135']);
    },
  );

  test.runIf(canUnshare)(
    'is found with no flags in a sticky /run, as in a pod, and is only a warning when busy',
    async (owner) => {
      const printed = await inNamespace(
        owner,
        '1777',
        '',
        `: >group; mount --bind group /etc/group
      AS='setpriv --reuid 4001 --regid 4001 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search'
      start; start -l 127.0.0.1:${await freePort()}
      stat -c '%a %u' /run/mercurio /run/mercurio/admin.sock
      ctl broker info | grep Role; ctl listener list | grep -o tcp:1883
      grep -h warn log0 log2 | grep -o '"cause":"[^"]*"'`,
      );

      expect(printed.trim().split(/\n/)).toEqual([
        ...['755 4001', '600 4001', expect.stringMatching(/^Role: +active$/), 'tcp:1883'],
        '"cause":"there is no group mercurio"',
        '"cause":"another process serves /run/mercurio/admin.sock"',
      ]);
    },
  );
});
