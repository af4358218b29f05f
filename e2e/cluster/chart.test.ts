import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { ALERTS } from '../kubernetes/alerts.js';
import { ROLE } from '../kubernetes/api-server.js';
import { until } from '../support/index.js';
import { CHART, helm, helmValues, IMAGE } from './support/cluster.js';
import { podOf, restrictedNamespace } from './support/namespace.js';

async function render(values: object = {}) {
  const documents = parseAllDocuments(await helm('template', 'mercurio', CHART, ...helmValues(values)));
  const objects = documents.map((document) => document.toJS());
  return (kind: string) => objects.filter((object) => object?.kind === kind);
}

describe('rendering', () => {
  test('the CRDs are those of crds/, and are kept on uninstall', async () => {
    const crds = (await render())('CustomResourceDefinition');

    expect(crds).toHaveLength(4);
    for (const { metadata, spec } of crds) {
      expect(metadata.annotations).toEqual({ 'helm.sh/resource-policy': 'keep' });
      expect(spec).toEqual(
        parseAllDocuments(readFileSync(`crds/${spec.names.plural}.yaml`, 'utf8'))[0]?.toJS().spec,
      );
    }
  });

  test('monitoring is off until asked for, and then holds the files as they are', async () => {
    const kinds = ['PodMonitor', 'PrometheusRule', 'ConfigMap'];
    const asked = { enabled: true, labels: { release: 'metrics' } };
    const disabled = ['MercurioBridgeDown'];
    const ofKind = await render({ podMonitor: asked, alerts: { ...asked, disabled }, dashboard: asked });

    expect(kinds.flatMap(await render())).toEqual([]);
    expect(kinds.flatMap(ofKind).map(({ metadata }) => metadata.labels.release)).toEqual(
      Array(4).fill('metrics'),
    );
    expect(ofKind('ConfigMap')[0].data['mercurio.json']).toBe(
      readFileSync(`${CHART}/files/dashboard.json`, 'utf8'),
    );
    expect(ofKind('PrometheusRule')[0].spec.groups).toEqual(
      ALERTS.map(({ name, rules }) => ({
        name,
        rules: rules.filter(({ alert }) => !disabled.includes(alert)),
      })),
    );
  });

  test("the pod's settings reach the Deployment, and cannot change what it selects", async () => {
    const scheduling = {
      nodeSelector: { zone: 'a' },
      tolerations: [{ operator: 'Exists' }],
      priorityClassName: 'high',
    };
    const env = [{ name: 'OTEL_SERVICE_NAME', value: 'operator' }];
    const podLabels = { team: 'iot', 'app.kubernetes.io/name': 'other' };
    const ofKind = await render({ ...scheduling, env, podLabels, imagePullSecrets: ['one', 'two'] });

    const { selector, template } = ofKind('Deployment')[0].spec;

    expect(template.metadata.labels).toMatchObject({ team: 'iot', ...selector.matchLabels });
    expect(template.spec).toMatchObject({
      ...scheduling,
      imagePullSecrets: [{ name: 'one' }, { name: 'two' }],
    });
    expect(template.spec.containers[0].env).toEqual(
      expect.arrayContaining([...env, { name: 'MERCURIO_BROKER_IMAGE_PULL_SECRETS', value: 'one,two' }]),
    );
  });

  test.for([
    [{ namespace: ['a'] }, /namespace.* not allowed/],
    [{ namespaces: ['a,b'] }, /namespaces.0/],
    [{ image: { tag: '1' } }, /image.*string/],
    [{ alerts: { enabled: true, disabled: ['Typo'] } }, /there is no alert Typo/],
  ] as const)('%j is refused', ([values, message]) => expect(render(values)).rejects.toThrow(message));
});

describe('a release for one namespace', () => {
  const home = restrictedNamespace('chart');
  const served = restrictedNamespace('served');
  const policy = `mercurio-operator.${home.name}`;

  beforeAll(async () => {
    const values = { image: IMAGE, namespaces: [served.name], 'crds.enabled': false };
    await helm('install', 'mercurio', CHART, '--namespace', home.name, ...helmValues(values));
  });
  afterAll(() =>
    home.kubectl('delete', 'validatingadmissionpolicy,validatingadmissionpolicybinding', policy),
  );

  test('may work there and nowhere else, and may delete no data', async () => {
    const account = `--as=system:serviceaccount:${home.name}:mercurio-operator`;
    const may = ({ kubectl }: typeof home, request: string) =>
      kubectl('auth', 'can-i', account, ...request.split(' ')).catch(({ stdout }) => stdout.trim());

    expect(await may(served, 'list secrets')).toBe('yes');
    expect(await may(home, 'update leases/mercurio-operator')).toBe('yes');
    for (const request of ['get secrets', 'list secrets --all-namespaces', 'update leases/other']) {
      expect(await may(home, request), request).toBe('no');
    }
    for (const request of [
      'delete pvc',
      'delete secrets',
      'create pods --subresource=exec',
      'escalate roles',
    ]) {
      expect(await may(served, request), request).toBe('no');
    }
  });

  test("lets a pair's account change the role label and nothing else, even after an uninstall", async () => {
    const { kubectl, create } = served;
    const labels = { 'app.kubernetes.io/name': 'mercurio', team: 'iot' };
    await kubectl('create', 'serviceaccount', 'pair');
    await kubectl('create', 'role', 'pair', '--verb=get,patch', '--resource=pods');
    await kubectl('create', 'rolebinding', 'pair', '--role=pair', `--serviceaccount=${served.name}:pair`);
    await create(
      podOf({ name: 'pair-0', labels }, {}, { serviceAccountName: 'pair', schedulerName: 'none' }),
    );
    const patch = (change: object, ...args: string[]) =>
      kubectl('patch', 'pod', 'pair-0', `--patch=${JSON.stringify(change)}`, ...args);
    const asPair = `--as=system:serviceaccount:${served.name}:pair`;
    const refusal = (change: object) => patch(change, asPair, '--dry-run=server').then(() => '', String);
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'x', uid: 'x' };
    const forbidden = [
      { spec: { containers: [{ name: 'broker', image: 'another' }] } },
      { spec: { activeDeadlineSeconds: 1 } },
      { metadata: { annotations: { a: 'b' } } },
      { metadata: { finalizers: ['mercurio.dev/stay'] } },
      { metadata: { ownerReferences: [owner] } },
      { metadata: { labels: { [ROLE]: 'active', added: 'x' } } },
      { metadata: { labels: { team: 'another' } } },
      { metadata: { labels: { 'app.kubernetes.io/name': null } } },
      { metadata: { labels: null } },
    ];
    await helm('uninstall', 'mercurio', '--namespace', home.name);
    await until(() => refusal({ metadata: { labels: { added: 'x' } } }));

    for (const change of forbidden) {
      expect(await refusal(change), JSON.stringify(change)).toContain('may change only the label');
    }
    expect(await refusal({ metadata: { labels: { [ROLE]: 'other' } } })).toContain(
      'either "active" or absent',
    );
    for (const role of ['active', null]) {
      expect(await patch({ metadata: { labels: { [ROLE]: role } } }, asPair)).toBe('pod/pair-0 patched');
    }
    expect(await patch({ metadata: { annotations: { by: 'administrator' } } })).toBe('pod/pair-0 patched');
    expect(
      await kubectl('get', 'validatingadmissionpolicy', policy, '-ojsonpath={.status.typeChecking}'),
    ).toBe('{}');
  });
});
