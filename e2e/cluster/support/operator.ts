import { expect } from 'vitest';
import { api, kubectl, OPERATOR_NAMESPACE } from './cluster.js';
import { eventually } from './eventually.js';

const PODS = `/api/v1/namespaces/${OPERATOR_NAMESPACE}/pods`;
const LEASE = `/apis/coordination.k8s.io/v1/namespaces/${OPERATOR_NAMESPACE}/leases/mercurio-operator`;

export const inOperatorNamespace = (...args: string[]) => kubectl('--namespace', OPERATOR_NAMESPACE, ...args);

export async function operatorPods(): Promise<string[]> {
  return (await api.call('GET', PODS)).items.map(({ metadata }) => metadata.name);
}

export function leader(): Promise<string> {
  return eventually(async () => {
    const { holderIdentity } = (await api.call('GET', LEASE)).spec;
    expect(await api.call('GET', `${PODS}/${holderIdentity}:8080/proxy/healthz`)).toMatchObject({
      role: 'leader',
    });
    return holderIdentity;
  });
}

export async function scaleOperator(replicas: number) {
  await inOperatorNamespace('scale', 'deployment/mercurio-operator', `--replicas=${replicas}`);
  await eventually(async () => expect(await operatorPods()).toHaveLength(replicas));
  if (replicas > 0) await leader();
}

/** The leader's metrics. The result adds up the samples whose name and labels match. */
export async function operatorMetrics(): Promise<(pattern: RegExp) => number> {
  const lines = (await kubectl('get', '--raw', `${PODS}/${await leader()}:8080/proxy/metrics`)).split('\n');
  return (pattern) =>
    lines
      .filter((line) => !line.startsWith('#') && pattern.test(line))
      .reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

export const READS = /api_requests_total\{method="GET"/;
/** The lease is renewed with PUT, which nothing else uses. */
export const WRITES = /api_requests_total\{method="(POST|PATCH|DELETE)"/;
