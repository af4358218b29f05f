import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';

export const IMAGE = process.env.MERCURIO_E2E_IMAGE ?? 'mercurio:dev';
export const CHART = 'charts/mercurio-operator';

async function run(program: string, args: string[], input = ''): Promise<string> {
  const KUBECONFIG = process.env.MERCURIO_E2E_KUBECONFIG;
  if (!KUBECONFIG) throw new Error('set MERCURIO_E2E_KUBECONFIG');
  const running = promisify(execFile)(program, args, {
    env: { ...process.env, KUBECONFIG },
    maxBuffer: 2 ** 24,
  });
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

export const helm = (...args: string[]) => run('helm', args);

/** A namespace at the `restricted` Pod Security level, for the tests of one file. */
export function restrictedNamespace() {
  const name = `${process.env.MERCURIO_E2E_NAMESPACE_PREFIX ?? 'chart'}-${randomBytes(3).toString('hex')}`;
  const kubectl = (...args: string[]) => run('kubectl', ['--namespace', name, ...args]);
  const create = (object: object) =>
    run('kubectl', ['--namespace', name, 'create', '-f-'], JSON.stringify(object));
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  beforeAll(async () => {
    await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
    await kubectl('wait', '--for=create', 'serviceaccount/default');
  });
  afterAll(() => kubectl('delete', 'namespace', name, '--wait=false'));
  return { name, kubectl, create };
}

/** A pod of the image, with a read-only root file system. */
export function podOf(metadata: object, container: object = {}, spec: object = {}) {
  const securityContext = {
    runAsNonRoot: true,
    readOnlyRootFilesystem: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const containers = [
    { name: 'broker', image: IMAGE, imagePullPolicy: 'IfNotPresent', securityContext, ...container },
  ];
  return { apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers, restartPolicy: 'Never', ...spec } };
}
