import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { KubeConfig } from '@kubernetes/client-node';
import { Api } from '../../../operator/src/kube/api.js';

export const IMAGE = process.env.MERCURIO_E2E_IMAGE ?? 'mercurio:dev';
/** For a change of image. By default the same one, under the name that a runtime completes it to. */
export const OTHER_IMAGE = process.env.MERCURIO_E2E_OTHER_IMAGE ?? `docker.io/library/${IMAGE}`;
export const CHART = 'charts/mercurio-operator';
export const OPERATOR_NAMESPACE = 'mercurio-e2e';

const KUBECONFIG = process.env.MERCURIO_E2E_KUBECONFIG;
if (!KUBECONFIG) throw new Error('set MERCURIO_E2E_KUBECONFIG to the kubeconfig of a cluster made for tests');

export const environment = { ...process.env, KUBECONFIG };

const config = new KubeConfig();
config.loadFromFile(KUBECONFIG);
export const api = new Api(config, () => {});

export async function run(program: string, args: string[], input = ''): Promise<string> {
  const running = promisify(execFile)(program, args, { env: environment, maxBuffer: 2 ** 26 });
  running.child.stdin?.on('error', () => {}).end(input);
  return (await running).stdout.trim();
}

export const kubectl = (...args: string[]) => run('kubectl', args);
export const helm = (...args: string[]) => run('helm', args);

export const helmValues = (values: object) =>
  Object.entries(values).map(([name, value]) => `--set-json=${name}=${JSON.stringify(value)}`);

/** Installs or upgrades the release that all tests share. */
export function installOperator(values: object = {}, chart = CHART) {
  const place = ['--namespace', OPERATOR_NAMESPACE, '--create-namespace'];
  const settings = helmValues({ image: IMAGE, ...values });
  return helm('upgrade', '--install', 'mercurio', chart, ...place, '--reset-values', '--wait', ...settings);
}

export const uninstallOperator = () =>
  helm('uninstall', 'mercurio', '--namespace', OPERATOR_NAMESPACE, '--wait', '--cascade=foreground');
