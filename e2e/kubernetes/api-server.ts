import { once } from 'node:events';
import { type IncomingMessage, STATUS_CODES } from 'node:http';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Authority } from '../support/certificates.js';
import type { Owner } from '../support/index.js';

export const ROLE = 'mercurio.dev/role';

type Metadata = { resourceVersion: string; labels: Record<string, string> };
export type Request = { method: string; pod: string; token: string; status?: number };

const authority = new Authority();
const credentials = authority.issue();

/** The two requests of the Kubernetes API that a broker makes, on loopback, for the namespace `fleet`. */
export class MockApiServer {
  readonly pods = new Map<string, Metadata>();
  readonly requests: Request[] = [];
  /** Whether a token is good. */
  accepts = (_token: string) => true;
  /** Runs before a request takes effect, and can delay it. */
  before = async (_request: Request) => {};
  private version = 0;
  private readonly server = createServer(credentials, async (incoming, response) => {
    const [status, body] = await this.answer(incoming);
    response.writeHead(status).end(JSON.stringify(body));
  });

  async start(owner: Owner): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    owner.onTestFinished(() => this.server.close().closeAllConnections());
    return this;
  }

  get env() {
    const { port } = this.server.address() as AddressInfo;
    return { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: `${port}` };
  }

  /** What the kubelet would mount at `account`. */
  files(token: string) {
    return { 'account/token': token, 'account/namespace': 'fleet', 'account/ca.crt': authority.cert };
  }

  put(pod: string, labels: Record<string, string>): void {
    this.pods.set(pod, { resourceVersion: `${++this.version}`, labels });
  }

  /** The pods that the Service would select. */
  get active(): string {
    return [...this.pods].flatMap(([name, { labels }]) => (labels[ROLE] === 'active' ? [name] : [])).join();
  }

  private async answer(incoming: IncomingMessage): Promise<[number, object]> {
    const pod = incoming.url?.replace('/api/v1/namespaces/fleet/pods/', '') ?? '';
    const token = incoming.headers.authorization?.replace('Bearer ', '') ?? '';
    const request: Request = { method: incoming.method ?? '', pod, token };
    const body = await text(incoming);
    this.requests.push(request);
    await this.before(request);
    request.status = this.apply(request, body, incoming.headers['content-type']);
    return [
      request.status,
      request.status === 200 ? { metadata: this.pods.get(pod) } : { message: STATUS_CODES[request.status] },
    ];
  }

  private apply({ method, pod, token }: Request, body: string, type: string | undefined): number {
    const current = this.pods.get(pod);
    if (!this.accepts(token)) return 401;
    if (current === undefined) return 404;
    if (method === 'GET') return 200;
    if (method !== 'PATCH' || type !== 'application/merge-patch+json') return 415;
    const { resourceVersion = current.resourceVersion, labels } = JSON.parse(body).metadata;
    if (resourceVersion !== current.resourceVersion) return 409;
    const merged = Object.entries<string>({ ...current.labels, ...labels });
    this.put(pod, Object.fromEntries(merged.filter(([, value]) => value !== null)));
    return 200;
  }
}
