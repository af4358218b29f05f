import {
  Agent as HttpAgent,
  request as httpRequest,
  type IncomingMessage,
  type RequestOptions,
} from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import { readCertificates, readKeyPairs } from '../../listeners/tls/secure-options.js';

export interface ClientTls {
  readonly ca_path?: string | undefined;
  readonly cert_path?: string | undefined;
  readonly key_path?: string | undefined;
}

export interface HttpAnswer {
  readonly status: number;
  readonly body: Buffer;
}

type Head = Pick<RequestOptions, 'method' | 'headers'>;

const POST: Head = { method: 'POST', headers: { 'content-type': 'application/json' } };
const MAX_BODY_BYTES = 1_048_576;
const IDLE_TIMEOUT_MS = 30_000;

export function tlsPaths({ ca_path, cert_path, key_path }: ClientTls): string[] {
  return [ca_path, cert_path, key_path].filter((path) => path !== undefined);
}

/** Calls the services that the configuration names, over kept connections. It follows no redirect. */
export class HttpClient {
  private readonly plain = new HttpAgent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
  private readonly secure: HttpsAgent;

  constructor({ ca_path, cert_path, key_path }: ClientTls) {
    const [pair] = cert_path && key_path ? readKeyPairs(cert_path, key_path) : [];
    this.secure = new HttpsAgent({
      keepAlive: true,
      timeout: IDLE_TIMEOUT_MS,
      ca: ca_path === undefined ? undefined : readCertificates(ca_path).map(String),
      cert: pair?.chain.join(''),
      key: pair?.keyPem,
    });
  }

  /** Unless `head` says otherwise, a POST when there is a body, else a GET. */
  async send(
    url: string,
    signal: AbortSignal,
    json?: string,
    head: Head = json === undefined ? {} : POST,
  ): Promise<HttpAnswer> {
    const response = await this.open(new URL(url), signal, json, head);
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) throw new Error(`the answer is over ${MAX_BODY_BYTES} bytes`);
      chunks.push(chunk);
    }
    return { status: response.statusCode ?? 0, body: Buffer.concat(chunks) };
  }

  private open(
    url: URL,
    signal: AbortSignal,
    json: string | undefined,
    head: Head,
  ): Promise<IncomingMessage> {
    const [send, agent] = url.protocol === 'https:' ? [httpsRequest, this.secure] : [httpRequest, this.plain];
    return new Promise((resolve, reject) => {
      const request = send(url, { agent, signal, ...head }, (response) => {
        isAnswered = true;
        resolve(response);
      });
      let isAnswered = false;
      request.on('error', (error: NodeJS.ErrnoException) => {
        // The server may close an idle connection just as we reuse it.
        if (request.reusedSocket && error.code === 'ECONNRESET' && !isAnswered)
          resolve(this.open(url, signal, json, head));
        else reject(signal.aborted ? new Error(`no answer from ${url.host} in time`) : error);
      });
      request.end(json);
    });
  }
}
