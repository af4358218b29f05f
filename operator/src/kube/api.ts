import { once } from 'node:events';
import { type Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeConfig } from '@kubernetes/client-node';

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  override readonly name = 'ApiError';
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

/** For `catch`: an answer with one of these codes gives undefined. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error: unknown): undefined => {
    if (error instanceof ApiError && codes.includes(error.code)) return undefined;
    throw error;
  };
}

type CountRequest = (method: string, code: number) => void;

export interface Call {
  readonly body?: object;
  readonly contentType?: string;
  readonly accept?: string;
  readonly timeoutMs?: number;
}

/**
 * Plain JSON requests with the client library's credentials. Its generated classes would open a TLS
 * connection for each request, and drop the fields of a pod that they do not know.
 */
export class Api {
  readonly config: KubeConfig;
  private readonly count: CountRequest;
  private agent: Agent | undefined;

  constructor(config: KubeConfig, count: CountRequest) {
    this.config = config;
    this.count = count;
  }

  async call<T>(method: string, path: string, call: Call = {}): Promise<T> {
    const {
      body,
      contentType = 'application/json',
      accept = 'application/json',
      timeoutMs = TIMEOUT_MS,
    } = call;
    const options: RequestOptions = { method, headers: { accept, 'content-type': contentType } };
    await this.config.applyToHTTPSOptions(options);
    this.agent ??= Object.assign(options.agent as Agent, { keepAlive: true });
    const url = new URL(`${this.config.getCurrentCluster()?.server}${path}`);
    const send = url.protocol === 'https:' ? httpsRequest : httpRequest;
    const request = send(url, { ...options, agent: this.agent, signal: AbortSignal.timeout(timeoutMs) });
    const payload = body && Buffer.from(JSON.stringify(body));
    // Node sends the body of a DELETE without a length unless it is told one.
    if (payload) request.setHeader('content-length', payload.length);
    const [response] = (await once(request.end(payload), 'response')) as [IncomingMessage];
    // A later failure also ends the response, which reports it.
    request.on('error', () => {});
    const answer = await text(response);
    const { statusCode = 0 } = response;
    this.count(method, statusCode);
    if (statusCode < 300) return JSON.parse(answer);
    const isStatus = response.headers['content-type'] === 'application/json';
    throw new ApiError(
      statusCode,
      isStatus ? JSON.parse(answer).message : `${method} ${path}: ${statusCode}`,
    );
  }
}
