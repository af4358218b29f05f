import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, beforeEach, expect } from 'vitest';
import { ignoring } from '../../../operator/src/kube/api.js';
import * as objects from '../../../operator/src/kube/objects.js';
import { CUSTOM_KINDS } from '../../../operator/src/resources/kinds.js';
import { api, IMAGE, kubectl, run } from './cluster.js';
import { eventually } from './eventually.js';

const KINDS = [...CUSTOM_KINDS, ...Object.values(objects)] as objects.Kind[];

export const resource = (kind: string, name: string, spec: object, metadata: object = {}) => ({
  apiVersion: 'mercurio.dev/v1alpha1',
  kind,
  metadata: { name, ...metadata },
  spec,
});

/** On memory storage unless the spec says otherwise, which spares the cluster's volumes. */
export const broker = (name: string, spec: object = {}, metadata: object = {}) =>
  resource('MercurioBroker', name, { storage: { backend: 'memory' }, ...spec }, metadata);

export const secret = (name: string, stringData: Record<string, string>) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name },
  data: Object.fromEntries(
    Object.entries(stringData).map(([key, text]) => [key, Buffer.from(text).toString('base64')]),
  ),
});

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

export class Namespace {
  readonly name: string;

  constructor(purpose: string) {
    this.name = `${purpose}-${randomBytes(3).toString('hex')}`;
  }

  readonly kubectl = (...args: string[]) => kubectl('--namespace', this.name, ...args);

  readonly create = (object: object) =>
    run('kubectl', ['--namespace', this.name, 'create', '-f-'], JSON.stringify(object));

  path(kind: string, name?: string) {
    return objects.pathOf(KINDS.find((each) => each.kind === kind) as objects.Kind, this.name, name);
  }

  async apply(...wanted) {
    for (const body of wanted) {
      const path = `${this.path(body.kind, body.metadata.name)}?fieldManager=test&force=true`;
      await api.call('PATCH', path, { body, contentType: 'application/apply-patch+yaml' });
    }
  }

  patch(kind: string, name: string, body: object) {
    return api.call('PATCH', this.path(kind, name), { body, contentType: 'application/merge-patch+json' });
  }

  get(kind: string, name: string) {
    return api.call('GET', this.path(kind, name)).catch(ignoring(404));
  }

  async list(kind: string) {
    return (await api.call('GET', this.path(kind))).items;
  }

  delete(kind: string, name: string) {
    return api.call('DELETE', this.path(kind, name));
  }

  async uid(kind: string, name: string): Promise<string> {
    return (await this.get(kind, name)).metadata.uid;
  }

  health(pod: string) {
    return api.call('GET', `${this.path('Pod', pod)}:9090/proxy/healthz`);
  }

  /** Waits until the present generation has conditions with these reasons, and gives its status. */
  reaches(kind: string, name: string, reasons: Record<string, string>) {
    return eventually(async () => {
      const { metadata, status } = await this.get(kind, name);
      const conditions = (status?.conditions ?? []).filter(
        (each) => each.observedGeneration === metadata.generation,
      );
      const byType = (field: string) =>
        Object.fromEntries(conditions.map((each) => [each.type, each[field]]));
      expect(byType('reason'), `${name}: ${JSON.stringify(byType('message'))}`).toMatchObject(reasons);
      return { ...status, messages: byType('message') };
    });
  }

  settled(name: string) {
    return this.reaches('MercurioBroker', name, {
      Ready: 'Serving',
      Progressing: 'Settled',
      Degraded: 'Healthy',
    });
  }

  /** Gives the message of the condition. */
  async degraded(name: string, reason: string): Promise<string> {
    return (await this.reaches('MercurioBroker', name, { Degraded: reason })).messages.Degraded;
  }

  loaded(kind: 'MercurioUser' | 'MercurioPermissionGroup', name: string) {
    return this.reaches(kind, name, { Ready: 'Loaded' });
  }

  async secretData(name: string): Promise<Record<string, string>> {
    const { data = {} } = await this.get('Secret', name);
    return Object.fromEntries(
      Object.keys(data).map((key) => [key, Buffer.from(data[key], 'base64').toString()]),
    );
  }
}

/** A namespace at the `restricted` Pod Security level, for the tests of one file. A failure prints its state. */
export function restrictedNamespace(purpose: string): Namespace {
  const namespace = new Namespace(purpose);
  const { name } = namespace;
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  beforeAll(async () => {
    await api.call('POST', '/api/v1/namespaces', { body: { metadata: { name, labels } } });
    await eventually(async () => expect(await namespace.get('ServiceAccount', 'default')).toBeDefined());
  });
  beforeEach(({ onTestFailed }) =>
    onTestFailed(async () => console.log(await namespace.kubectl('get', 'mercurio,pods'))),
  );
  afterAll(() => api.call('DELETE', `/api/v1/namespaces/${name}`));
  return namespace;
}
