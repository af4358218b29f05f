import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { freePort, prepareBroker, run, runMercuriod, startBroker, tempDir } from '../support/index.js';
import { canUnshare, mercuriodSeeing } from '../support/namespaces.js';

describe.concurrent('mercuriod', () => {
  test('-V prints the version of the package', async () => {
    const { version } = JSON.parse(readFileSync('package.json', 'utf8'));

    expect(await runMercuriod(['-V'])).toEqual({ code: 0, stdout: `mercuriod ${version}\n`, stderr: '' });
  });

  test('--check warns on standard error and creates nothing', async (owner) => {
    const cwd = tempDir({ 'a.toml': '[logging]\nlevel = "loud"\nfile = "broker.log"' }, owner);

    const result = await runMercuriod(['--check', '-c', 'a.toml'], { cwd });

    expect(result).toMatchObject({ code: 0, stdout: 'a.toml: the configuration is valid\n' });
    expect(result.stderr).toContain('logging.level is invalid');
    expect(existsSync(join(cwd, 'broker.log'))).toBe(false);
  });

  test.for([
    [['-c', 'absent.toml'], /^Error: absent.toml: .*ENOENT.*\n$/],
    [
      ['-c', 'typo.toml'],
      /^Error: typo.toml: server.prot: .* port\?\nError: typo.toml: server.max_qos: .*\n$/,
    ],
    [['--check', '-c', 'log.toml'], /^Error: .*no\/x.log: cannot write logging.file: ENOENT.*\n$/],
    [['-c', 'log.toml', '-l', 'localhost:70000'], /^Error: --listen: server.port: must be at most 65535\n$/],
    [['-l', '1883'], /^Error: .*Write it like 0.0.0.0:1883.*\n$/],
  ] as const)('%j exits with 1 and no stack trace', async ([args, stderr], owner) => {
    const files = { 'typo.toml': '[server]\nprot = 1\nmax_qos = 3', 'log.toml': 'logging.file = "no/x.log"' };

    const result = await runMercuriod([...args], { cwd: tempDir(files, owner) });

    expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(stderr) });
  });

  const jwt = { secret_file: 'short', algorithms: ['HS256'] };
  const onListener = (auth: object) => ({ listeners: [{ port: 1, auth: { enabled: true, ...auth } }] });
  test.for([
    [{ auth: { acl_file: 'absent' } }, 'absent: '],
    [{ auth: { enabled: true, dynamic_security: 'short' } }, 'short: '],
    [onListener({ password_file: 'absent' }), 'absent: '],
    [onListener({ jwt }), 'short: a JWT secret needs 32 bytes, and this has 31'],
    [{ bridges: [{ name: 'b', host: '127.0.0.1', tls: { ca_path: 'absent' } }] }, 'absent: '],
  ] as const)('--check gives the error that a start does for %j', async ([config, problem], owner) => {
    const broker = await prepareBroker(config, { owner, files: { short: 'x'.repeat(31) } });

    const check = await runMercuriod(['--check', '-c', broker.configFile]);

    expect(check).toMatchObject({ code: 1, stderr: expect.stringContaining(broker.path(problem)) });
    expect(await runMercuriod(['-c', broker.configFile])).toMatchObject({ code: 1, stderr: check.stderr });
  });

  test('--check does not connect to PostgreSQL', async (owner) => {
    const storage = { backend: 'postgres', url: `postgres://broker@127.0.0.1:${await freePort()}/nowhere` };
    const { configFile } = await prepareBroker({ storage }, { owner });

    expect(await runMercuriod(['--check', '-c', configFile])).toMatchObject({ code: 0, stderr: '' });
    expect((await runMercuriod(['-c', configFile])).stderr).toContain('ECONNREFUSED');
  });

  test.runIf(canUnshare)('without -c, reads /etc/mercurio/config.toml', async (owner) => {
    const etc = tempDir({ 'mercurio/config.toml': '[server]\nmax_qos = 3' }, owner);

    const { stderr } = await run('unshare', mercuriodSeeing(etc, '/etc', ['--check']));

    expect(stderr).toContain('Error: /etc/mercurio/config.toml: server.max_qos: must be at most 2\n');
  });

  test('-l moves the main listener and -v turns on debug', async (owner) => {
    const port = await freePort();
    const args = ['-l', `127.0.0.1:${port}`, '-v'];
    const broker = await startBroker({ logging: { level: 'error' } }, { args, owner });

    await broker.connect({ port });

    await expect(broker.open()).rejects.toThrow('ECONNREFUSED');
    expect(await broker.waitForLog('starting')).toMatchObject({ level: 'debug' });
  });

  test('a busy port fails a start, but not --check', async (owner) => {
    const first = await startBroker({}, { owner });
    const second = await prepareBroker({ server: { port: first.port } }, { owner });

    const [check, mqtt, monitoring] = await Promise.all([
      runMercuriod(['--check', '-c', first.configFile]),
      runMercuriod(['-c', second.configFile]),
      runMercuriod(['-c', first.configFile]),
    ]);

    expect([check.code, mqtt.code, monitoring.code]).toEqual([0, 1, 1]);
    expect(mqtt.stderr).toMatch(new RegExp(`^Error: .*${first.port}.*\n$`));
    expect(monitoring.stderr).toMatch(/^Error: cannot open the \[monitoring\] port: .*EADDRINUSE.*\n$/);
  });
});
