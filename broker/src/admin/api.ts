import type { FastifyError, FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { AccessControl } from '../access/access-control.js';
import { Operations, UnknownVhost } from '../access/groups/operations.js';
import { authenticate, NotLoggedIn } from './administrators.js';
import { runBrokerCommand } from './broker-commands.js';
import { AdminError, asAdminError, type ErrorCode } from './command.js';
import { type ApiRequest, PERMISSION_RESOURCES } from './permission-routes.js';

interface Session {
  readonly control: AccessControl;
  readonly by: string;
}

const FAILURES: Readonly<Record<ErrorCode, readonly [status: number, error: string]>> = {
  invalidArgument: [400, 'bad_request'],
  notAuthorized: [403, 'access_refused'],
  notFound: [404, 'Object Not Found'],
  conflict: [409, 'conflict'],
  unavailable: [503, 'unavailable'],
};

export function sendFailure(failure: Error, _request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const reason = failure.message;
  if (failure instanceof NotLoggedIn) {
    reply.header('www-authenticate', 'Basic realm="Mercurio", charset="UTF-8"');
    return reply.code(401).send({ error: 'not_authorized', reason });
  }
  const { statusCode } = failure as FastifyError;
  if (statusCode !== undefined) return reply.code(statusCode).send({ error: 'bad_request', reason });
  const [status, error] =
    FAILURES[failure instanceof UnknownVhost ? 'notAuthorized' : asAdminError(failure).code];
  return reply.code(status).send({ error, reason });
}

/** Any content type will do, since `curl -d` calls its body a form. */
async function parseBody(_request: FastifyRequest, body: Buffer): Promise<unknown> {
  try {
    return body.length === 0 ? undefined : JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body));
  } catch {
    throw new AdminError('invalidArgument', 'the body is not JSON in UTF-8');
  }
}

/** A browser adds a remembered login to the requests of any page. */
function refuseOtherOrigins({ headers: { origin, host } }: FastifyRequest): void {
  if (origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host)) {
    throw new AdminError('notAuthorized', 'requests from other web pages are refused');
  }
}

/** Adds the routes below `/api`. The login is checked before any body is read. */
export function addApi(api: FastifyInstance, serving: () => AccessControl | undefined): void {
  const sessions = new WeakMap<FastifyRequest, Session>();
  api.removeAllContentTypeParsers();
  api.addContentTypeParser('*', { parseAs: 'buffer' }, parseBody);
  api.addHook('onRequest', async (request, reply) => {
    reply.header('cache-control', 'no-store');
    refuseOtherOrigins(request);
    const control = serving();
    if (control === undefined) throw new AdminError('unavailable', 'this broker is not serving');
    const { socket, headers } = request;
    const caller = { authorization: headers.authorization, address: socket.remoteAddress };
    sessions.set(request, {
      control,
      by: await authenticate(control, { ...caller, isAbandoned: () => socket.destroyed }),
    });
  });
  api.setNotFoundHandler(() => {
    throw new AdminError('notFound', 'there is no such path');
  });
  api.post<{ Params: { name: string } }>('/commands/:name', async (request) => {
    const { control, by } = sessions.get(request) as Session;
    return (await runBrokerCommand(control, by, request.params.name, request.body ?? {})) ?? {};
  });
  for (const [url, resource] of Object.entries(PERMISSION_RESOURCES)) {
    for (const [method, handle] of Object.entries(resource) as [string, (request: ApiRequest) => unknown][]) {
      const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> => {
        const { control, by } = sessions.get(request) as Session;
        const { catalog, log } = control;
        const path = request.params as ApiRequest['path'];
        const result = await handle({
          catalog,
          operations: new Operations(catalog),
          path,
          query: request.query,
          body: request.body,
        });
        if (method !== 'GET') log.info({ by, method, path: request.url }, 'changed through the API');
        return typeof result === 'boolean' ? reply.code(result ? 201 : 204).send() : reply.send(result);
      };
      api.route({ method, url, handler });
    }
  }
}
