import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { STATUS_CODES } from 'node:http';
import type { ResolvedListener } from '../../config/sections/listeners.js';

const MAX_FILE_RESPONSES = 32;
const METRICS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export type RenderMetrics = () => string | Promise<string>;

function answer(
  response: ServerResponse,
  status: number,
  body = STATUS_CODES[status],
  type = 'text/plain',
): void {
  response.writeHead(status, { 'content-type': type }).end(body);
}

async function serveDirectory(root: string): Promise<RequestListener> {
  const [{ default: fastify }, { fastifyStatic }] = await Promise.all([
    import('fastify'),
    import('@fastify/static'),
  ]);
  const app = fastify();
  await app.register(fastifyStatic, { root, redirect: true, dotfiles: 'ignore' });
  // Fastify's own error body would give away paths on the server.
  app.setErrorHandler(({ statusCode = 500 }: { statusCode?: number }, _request, reply) =>
    reply.code(statusCode).send(STATUS_CODES[statusCode]),
  );
  await app.ready();
  let responses = 0;
  return (request: IncomingMessage, response: ServerResponse): void => {
    if (responses >= MAX_FILE_RESPONSES) {
      answer(response, 503);
      return;
    }
    responses++;
    // The socket, as it serves one request and closes whatever becomes of the response.
    request.socket.once('close', () => responses--);
    app.routing(request, response);
  };
}

/** Answers the requests on a WebSocket port that ask for no upgrade. */
export async function httpRoutes(
  listener: ResolvedListener,
  renderMetrics: RenderMetrics,
): Promise<RequestListener> {
  const serveFile = listener.http_dir === undefined ? undefined : await serveDirectory(listener.http_dir);
  const serveMetrics = async (response: ServerResponse): Promise<void> =>
    answer(response, 200, await renderMetrics(), METRICS_TYPE);
  return (request: IncomingMessage, response: ServerResponse): void => {
    const [path] = (request.url ?? '').split('?', 1);
    if (request.method !== 'GET' && request.method !== 'HEAD')
      answer(response.setHeader('allow', 'GET, HEAD'), 405);
    else if (listener.health && path === '/healthz') answer(response, 200, 'ok');
    else if (listener.metrics && path === '/metrics')
      serveMetrics(response).catch(() => answer(response, 500));
    else if (serveFile) serveFile(request, response);
    else answer(response, 404);
  };
}
