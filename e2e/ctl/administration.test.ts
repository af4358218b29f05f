import { readFileSync, statSync } from 'node:fs';
import { parse } from 'smol-toml';
import { describe, expect, test } from 'vitest';
import { CHANGES } from '../../broker/src/access/dynsec/changes.js';
import { QUERIES } from '../../broker/src/access/dynsec/queries.js';
import { apiOf, as, loginCode, PERSISTENT, passwordFile } from '../access/support.js';
import { ADMIN_FILES, adminConfig, ctlOf, runCtl, SOCKET } from '../admin/support.js';
import {
  freePort,
  MERCURIOCTL,
  run,
  runMercuriod,
  sharedBroker,
  startBroker,
  tempDir,
} from '../support/index.js';
import { needProgram } from '../support/programs.js';

const HOSTILE = 'a\u001b[2J\u009b\nb\u202e';
const HARMLESS = 'a\\u001b[2J\\u009b\\u000ab\\u202e';

const broker = sharedBroker(() => adminConfig(), { files: ADMIN_FILES });
const ctl = ctlOf(broker);

describe.concurrent('mercurioctl', () => {
  test('prints tables for people, in which the text of strangers cannot drive a terminal', async () => {
    const device = await broker.connect({ clientId: HOSTILE });
    await broker.connect({ clientId: '温度計' });
    await device.subscribe(HOSTILE);
    await device.publish(HOSTILE, HOSTILE, { qos: 1, retain: true });
    const lines = [
      ...[
        ['client', 'list'],
        ['client', 'show', HOSTILE],
        ['--json', 'client', 'list'],
        ['subscription', 'list'],
      ],
      ...[
        ['subscription', 'subscribers', HOSTILE],
        ['retained', 'list'],
        ['retained', 'show', HOSTILE],
        ['topic', 'list'],
      ],
    ];

    const outputs = await Promise.all(lines.map((args) => ctl.text(args)));

    for (const output of outputs) {
      expect(output.replace('\\n', '\\u000a')).toContain(HARMLESS);
      expect(output.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
    }
    const [header = '', ...rows] = outputs[0]?.split('\n') ?? [];
    expect(header).toMatch(/^CLIENT ID +USER +STATE +SINCE +ADDRESS +MQTT +SUBS +QUEUED/);
    expect(rows.find((row) => row.startsWith('温度計'))?.indexOf('connected')).toBe(
      header.indexOf('STATE') - 3,
    );
    expect((await ctl('client list --count 1')).stderr).toMatch(/more of \d+; go on with --offset 1\n$/);
    expect(await broker.waitForLog(({ client }) => client === HOSTILE)).toBeDefined();
  });

  test.for([
    ['broker info', /^Version: +\d.*\nUptime: .*\nRole: +active\n.*\nclients\/connected +\d/s],
    ['listener list', /^NAME +ADDRESS.*\ntcp:\d+ +127.0.0.1:\d+ +mqtt +no/],
    ['user list', /\nadmin +administrator +- +definitions_file\n/],
    ['group show open', /Members: +\$anonymous\n\nRULE +PATTERN +READ +WRITE\nall +# +yes +yes\n$/],
    ['explain --user admin write a', /^denied: the user has no permission entry for the vhost\n$/],
  ] as const)('%s', async ([line, output]) => {
    expect(await ctl.text(line)).toMatch(output);
  });

  test('broker config prints TOML', async () => {
    expect(parse(await ctl.text('broker config'))).toMatchObject({ server: { port: broker.port } });
  });

  test.for([
    ['client show nobody', 1, /^Error: there is no client "nobody"\n$/],
    ['dynsec list-roles', 1, /dynamic_security must be configured/],
    ['--unix absent.sock broker info', 2, /ENOENT/],
    ['client delete-session a', 3, /add --yes/],
    ['retained delete a/+', 3, /add --yes/],
    ['vhost delete a', 3, /add --yes/],
    ['user add a', 3, /--password-stdin/],
    ['client list --connected --offline', 3, /cannot be used with/],
    ['client list --count 1001', 3, /0 to 1000/],
    ['definitions import config.toml', 3, /config.toml is not valid JSON/],
    ['client', 3, /^Usage: mercurioctl client/],
  ] as const)('%s exits with %i', async ([line, code, stderr]) => {
    expect(await ctl(line)).toEqual({ code, stdout: '', stderr: expect.stringMatching(stderr) });
  });

  test('says what a client without rights needs', async () => {
    const { code, stderr } = await runCtl(`-H 127.0.0.1 -p ${broker.port} broker info`);

    expect([code, stderr]).toEqual([1, expect.stringContaining('may write to $CONTROL/broker/v1')]);
  });

  test('asks on a terminal before it deletes', async () => {
    await (await broker.connect({ clientId: 'asked', ...PERSISTENT })).disconnect();
    const line = `"$NODE" "$CTL" --unix ${SOCKET.socket} client delete-session asked`;
    const env = { NODE: process.execPath, CTL: MERCURIOCTL };
    const answer = (stdin: string) =>
      run(needProgram('script', 'bsdutils'), ['-qec', line, '/dev/null'], { cwd: broker.dir, env, stdin });

    expect(await answer('n\n')).toMatchObject({
      code: 3,
      stdout: expect.stringContaining('session of "asked"?'),
    });
    expect((await answer('y\n')).code).toBe(0);
    expect((await ctl('client show asked')).code).toBe(1);
  });

  test('exports definitions to a private file, and imports one as an editor saves it', async () => {
    await ctl.text('definitions export out.json');
    const exported = {
      ...JSON.parse(readFileSync(broker.path('out.json'), 'utf8')),
      vhosts: [{ name: 'é' }],
    };
    broker.writeFiles({
      'in.json': `\ufeff${JSON.stringify(exported, undefined, 1).replaceAll('\n', '\r\n')}`,
    });

    await ctl.text('definitions import in.json');

    expect(statSync(broker.path('out.json')).mode & 0o777).toBe(0o600);
    expect(await ctl.text('vhost list')).toContain('\né ');
  });

  test('explains an ACL file, and exits with 1 when a reload fails', async (owner) => {
    const files = { passwd: passwordFile('u'), acl: 'pattern d/%c/#\npattern deny d/%c/key\n' };
    const auth = { enabled: true, password_file: 'passwd', acl_file: 'acl' };
    const own = await startBroker({ admin: SOCKET, auth, server: { watch_files: false } }, { files, owner });
    own.writeFiles({ acl: 'nonsense' });

    expect(await ctlOf(own)('broker reload')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/password-file .* ok\n/),
    });
    expect(await ctlOf(own).text('explain --user u --client-id c read d/c/x')).toMatch(
      /^allowed: .*d\/%c\/#/,
    );
    expect(await ctlOf(own).text('explain --user u --client-id c read d/c/key')).toMatch(
      /^denied: .*d\/%c\/key/,
    );
  });

  test("bash's completion script completes", async (owner) => {
    const bin = tempDir({}, owner);
    const script = `mercurioctl() { "$NODE" "$CTL" "$@"; }; source <(mercurioctl completions bash)
      COMP_WORDS=(mercurioctl -p 1 client di); COMP_CWORD=4; _mercurioctl; echo "\${COMPREPLY[@]}"`;

    const { stdout } = await run('bash', ['-c', script], {
      cwd: bin,
      env: { NODE: process.execPath, CTL: MERCURIOCTL },
    });

    expect(stdout).toBe('disconnects disconnect\n');
  });

  test('runs every command of dynamic security', { timeout: 300_000 }, async (owner) => {
    const own = await startBroker(
      async (dir) => {
        await runMercuriod(['dynsec-init', '-f', 'state.json'], { cwd: dir, stdin: 'admin-secret\n' });
        return {
          admin: SOCKET,
          management: { port: await freePort() },
          auth: { enabled: true, dynamic_security: 'state.json' },
        };
      },
      { owner, files: { secret: 'dev-secret\r\n' } },
    );
    const used = new Set<string>();
    const dynsec = (line: string) => {
      used.add(line.split(' ')[0]?.replaceAll('-', '') ?? '');
      return ctlOf(own).text(`dynsec ${line}`);
    };
    const all = async (...lines: string[]) => {
      for (const line of lines) await dynsec(line);
    };

    await all(
      'create-role r',
      'modify-role r --acl publishClientSend a/# allow 1 --acl publishClientSend a/x deny -2',
    );
    await all('add-role-acl r publishClientSend a/key deny 5', 'remove-role-acl r publishClientSend a/x');
    await all(
      'create-group g',
      'modify-group g --text-name Fleet',
      'add-group-role g r',
      'create-client dev --role r',
    );
    await all(
      'set-client-password dev --password-file secret',
      'add-group-client g dev 3',
      'remove-client-role dev r',
    );
    await all('modify-client dev --text-name Pump', 'set-client-id dev d1', 'disable-client dev');
    expect(await loginCode(own, as('dev', { clientId: 'd1' }))).toBe(0x87);
    await all('enable-client dev', 'set-default-acl-access subscribe allow', 'set-anonymous-group g');
    expect(await loginCode(own, as('dev', { clientId: 'd1' }))).toBe(0);
    const shown = {
      'get-role r': /a\/key +deny +5\npublishClientSend +a\/# +allow +1\n$/,
      'get-client dev': /clientid: +d1\ntextname: +Pump\nroles: +-\ngroups: +g \(3\)\n$/,
      'get-group g': /Fleet\nclients: +dev\nroles: +r\n$/,
      'get-anonymous-group': /^groupname: +g\n$/,
      'get-default-acl-access': /\nsubscribe +allow\n/,
      'list-clients': /^admin\ndev\n$/,
      'list-roles --offset 1': /^r\n$/,
      'list-groups --verbose': /^groupname: +g\n/,
      'get-details': /^clientCount: +2\n/,
    };
    for (const [line, output] of Object.entries(shown)) expect(await dynsec(line)).toMatch(output);
    expect(await ctlOf(own).text('explain --user dev write a/key')).toMatch(/^denied: .*a\/key/);
    await all('add-client-role dev r', 'remove-group-role g r', 'remove-group-client g dev', 'delete-role r');
    await apiOf(own).post('/dynsec/createGroup', { groupname: 'spare' });
    await all('delete-group spare', 'delete-client dev');

    expect(await apiOf(own).post('/dynsec/getDetails')).toMatchObject({
      clientCount: 1,
      groupCount: 1,
      roleCount: 1,
    });
    expect(await apiOf(own).status('POST', '/dynsec/getClient', { username: 'dev' })).toBe(404);
    const overNetwork = `-H 127.0.0.1 -p ${own.port} -u admin -P admin-secret dynsec create-client late --password late-secret`;
    expect((await runCtl(overNetwork)).code).toBe(0);
    expect(await loginCode(own, as('late'))).toBe(0);
    expect([...used].sort()).toEqual(
      Object.keys({ ...QUERIES, ...CHANGES })
        .map((name) => name.toLowerCase())
        .sort(),
    );
  });
});
