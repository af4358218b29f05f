import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { passThroughPlugin } from '../plugins/components.js';
import { until } from '../support/index.js';
import { podOf, restrictedNamespace } from './support/namespace.js';

const MIB = 2 ** 20;
const { version, bin, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const { kubectl, create } = restrictedNamespace('image');

const exec = (pod: string, ...command: string[]) => kubectl('exec', pod, '--', ...command);
const field = (pod: string, path: string) => kubectl('get', 'pod', pod, `-ojsonpath={${path}}`);
/** From another pod, as a published port would be reached. */
const mercurioctl = async (pod: string, ...args: string[]) =>
  exec('client', 'mercurioctl', ...args, '--host', await field(pod, '.status.podIP'));

async function startPod(name: string, container?: object, spec?: object) {
  await create(podOf({ name }, container, spec));
  await kubectl('wait', '--for=condition=Ready', `pod/${name}`, '--timeout=2m');
  await until(async () => (await kubectl('logs', name)).includes('"msg":"ready"'));
}

beforeAll(() => startPod('client'));

test('the image has every command and its native modules, and no development package', async () => {
  const root = '/usr/local/lib/node_modules/mercurio';
  for (const command of Object.keys(bin))
    expect(await exec('client', command, '--version')).toContain(version);
  // The lock file knows which of them a production package needs too.
  const { packages } = JSON.parse(readFileSync('package-lock.json', 'utf8'));
  const unwanted = Object.keys(devDependencies).filter((name) => packages[`node_modules/${name}`].dev);
  expect(unwanted).toContain('vitest');
  const load = `for (const name of ['koffi', 'bufferutil', '@node-rs/argon2', '@node-rs/bcrypt'])
    require(require.resolve(name, { paths: ['${root}'] }));
    console.log(JSON.stringify(${JSON.stringify(unwanted)}
      .filter((name) => fs.existsSync('${root}/node_modules/' + name))))`;

  expect(JSON.parse(await exec('client', 'node', '-e', load))).toEqual([]);
});

test('with no configuration, only the container itself can connect', async () => {
  await exec('client', 'mercurioctl', 'pub', '--host', '127.0.0.1', '-t', 'a', '-m', 'b');

  await expect(mercurioctl('client', 'pub', '-t', 'a', '-m', 'b')).rejects.toThrow(/refused/i);
});

test.concurrent.for([256, 2048])(
  '--listen opens it, and %i MiB size the heap and the budget',
  async (limit) => {
    const pod = `limit-${limit}`;
    const resources = { requests: { memory: '64Mi' }, limits: { memory: `${limit}Mi` } };
    await startPod(pod, { args: ['mercuriod', '--listen', '0.0.0.0:1883'], resources });

    const budget = await mercurioctl(pod, 'sub', '-t', '$SYS/broker/memory/limit', '-C', '1');
    const heap = Number(await exec(pod, 'node', '-p', 'v8.getHeapStatistics().heap_size_limit'));

    expect(Number(budget)).toBe((limit * MIB) / 4);
    expect(heap / MIB / limit).toBeGreaterThanOrEqual(0.6);
    expect(heap / MIB / limit).toBeLessThanOrEqual(0.75);
  },
);

test.concurrent('a mounted configuration gives logins, storage and the admin socket, and SIGTERM a clean stop', async () => {
  await kubectl('create', 'configmap', 'config', '--from-file=examples/container/config.toml');
  const volumeMounts = [
    { name: 'config', mountPath: '/etc/mercurio', readOnly: true },
    { name: 'data', mountPath: '/var/lib/mercurio' },
    { name: 'run', mountPath: '/run' },
  ];
  const addUser = ['sh', '-c', 'echo s3cret | mercuriod passwd -f passwd -u alice'];
  await startPod(
    'configured',
    { volumeMounts },
    {
      restartPolicy: 'Always',
      initContainers: podOf({}, { name: 'passwd', args: addUser, volumeMounts }).spec.containers,
      volumes: [
        { name: 'config', configMap: { name: 'config' } },
        { name: 'data', emptyDir: {} },
        { name: 'run', emptyDir: { medium: 'Memory' } },
      ],
    },
  );
  const login = ['-u', 'alice', '-P', 's3cret', '-t', 'a'];
  await expect(mercurioctl('configured', 'pub', '-t', 'a', '-m', 'b')).rejects.toThrow(
    /authori[sz]ed|password/i,
  );
  await mercurioctl('configured', 'pub', ...login, '-m', 'kept', '--retain');
  expect(await exec('configured', 'mercurioctl', 'broker', 'info')).toContain(version);

  // The container's end may take this command with it.
  await exec('configured', 'sh', '-c', 'kill -TERM 1').catch(() => {});

  expect(
    await until(() => field('configured', '.status.containerStatuses[0].lastState.terminated.exitCode')),
  ).toBe('0');
  expect(await kubectl('logs', 'configured', '--previous')).toContain('"msg":"stopped"');
  expect(await until(() => mercurioctl('configured', 'sub', ...login, '-C', '1', '-W', '5'))).toBe('kept');
});

test.concurrent('a plugin loads with nothing writable and a small memory limit', async () => {
  await create({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'plugin' },
    data: { 'config.toml': '[server]\nhost = "0.0.0.0"\n[[plugins]]\npath = "pass.wasm"' },
    binaryData: { 'pass.wasm': (await passThroughPlugin()).toString('base64') },
  });
  await startPod(
    'plugin',
    {
      volumeMounts: [{ name: 'config', mountPath: '/etc/mercurio' }],
      resources: { limits: { memory: '512Mi' } },
    },
    { volumes: [{ name: 'config', configMap: { name: 'plugin' } }] },
  );

  await mercurioctl('plugin', 'pub', '-t', 'a', '-m', 'passed', '--retain');

  expect(await mercurioctl('plugin', 'sub', '-t', 'a', '-C', '1')).toBe('passed');
});
