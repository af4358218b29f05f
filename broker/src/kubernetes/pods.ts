import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { parse } from 'jsonc-parser';
import { HttpClient } from '../access/http/client.js';
import { readText } from '../config/read-text.js';

const ROLE_LABEL = 'mercurio.dev/role';
const REQUEST_TIMEOUT_MS = 3000;
const METADATA_ONLY = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
const NOT_FOUND = 404;
const CONFLICT = 409;

export interface Pod {
  readonly name: string;
  readonly version: string;
  readonly isLabelled: boolean;
}

/** The role label of the pods in our namespace. */
export interface Pods {
  /** Undefined if there is no such pod. */
  read(name: string): Promise<Pod | undefined>;
  /** False, with nothing written, if the pod has changed or gone since it was read. */
  label(pod: Pod, isActive: boolean): Promise<boolean>;
}

interface Answer {
  readonly metadata: { readonly resourceVersion: string; readonly labels?: Record<string, string> };
}

function apiServer({
  KUBERNETES_SERVICE_HOST: host,
  KUBERNETES_SERVICE_PORT: port,
}: NodeJS.ProcessEnv): string {
  if (!host || !port) {
    throw new Error(
      '[kubernetes] works only in a pod: KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set',
    );
  }
  return `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Two requests of the API, made by hand because the Kubernetes client would double the broker's memory. */
export class PodApi implements Pods {
  private readonly directory: string;
  private readonly url: string;
  private client: HttpClient | undefined;

  /** Reads the service account's files, and contacts nothing. */
  constructor(serviceAccountDirectory: string, environment: NodeJS.ProcessEnv) {
    this.directory = serviceAccountDirectory;
    this.url = `${apiServer(environment)}/api/v1/namespaces/${encodeURIComponent(this.file('namespace'))}/pods`;
    this.file('token');
    this.connect();
  }

  async read(name: string): Promise<Pod | undefined> {
    const answer = await this.request('GET', name);
    if (answer === undefined) return undefined;
    const { resourceVersion, labels } = answer.metadata;
    return { name, version: resourceVersion, isLabelled: labels?.[ROLE_LABEL] === 'active' };
  }

  async label({ name, version }: Pod, isActive: boolean): Promise<boolean> {
    const metadata = { resourceVersion: version, labels: { [ROLE_LABEL]: isActive ? 'active' : null } };
    return (await this.request('PATCH', name, JSON.stringify({ metadata }))) !== undefined;
  }

  private file(name: string): string {
    return readText(join(this.directory, name)).trim();
  }

  private connect(): HttpClient {
    this.client ??= new HttpClient({ ca_path: join(this.directory, 'ca.crt') });
    return this.client;
  }

  private async request(method: string, name: string, patch?: string): Promise<Answer | undefined> {
    const headers = {
      // The kubelet replaces the token every hour or so.
      authorization: `Bearer ${this.file('token')}`,
      accept: METADATA_ONLY,
      'content-type': 'application/merge-patch+json',
    };
    const { status, body } = await this.connect()
      .send(`${this.url}/${name}`, AbortSignal.timeout(REQUEST_TIMEOUT_MS), patch, { method, headers })
      .catch((error: unknown) => {
        // The cluster's CA may have been replaced.
        this.client = undefined;
        throw error;
      });
    if (status === NOT_FOUND || status === CONFLICT) return undefined;
    if (status === 200) return JSON.parse(body.toString());
    // This parser does not throw at a proxy's error page.
    throw new Error(`the API server answered ${status}: ${parse(body.toString())?.message ?? 'no message'}`);
  }
}
