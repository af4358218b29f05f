import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Operations } from '../../access/groups/operations.js';
import type { Admin } from '../admin.js';
import { AdminError } from '../command.js';
import { requireGrant } from '../commands/run.js';
import type { CommandContext } from '../context.js';
import { BROKER_TOPIC } from '../names.js';
import { type ApiRequest, PERMISSION_RESOURCES } from '../permission-routes.js';
import { addCommandRoutes, type ContextOf } from './command-routes.js';
import { Logins } from './logins.js';

/** Any content type will do, since `curl -d` calls its body a form. */
async function parseBody(_request: FastifyRequest, body: Buffer): Promise<unknown> {
  try {
    return body.length === 0 ? undefined : JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body));
  } catch {
    throw new AdminError('invalidArgument', 'the body is not JSON in UTF-8');
  }
}

/** A browser adds a remembered login to the requests of any page. Only it knows the origin behind a proxy. */
function refuseOtherOrigins({ headers }: FastifyRequest): void {
  const { origin, host, 'sec-fetch-site': site } = headers;
  const isOwn =
    site === undefined
      ? origin === undefined || (URL.canParse(origin) && new URL(origin).host === host)
      : site === 'same-origin' || site === 'none';
  if (!isOwn) throw new AdminError('notAuthorized', 'requests from other web pages are refused');
}

/** Whoever may import definitions can make an administrator, so that right covers every change here. */
function addPermissionRoutes(api: FastifyInstance, contextOf: ContextOf): void {
  for (const [url, resource] of Object.entries(PERMISSION_RESOURCES)) {
    for (const [method, handle] of Object.entries(resource) as [string, (request: ApiRequest) => unknown][]) {
      const handler = async (request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> => {
        const { caller, serving, logging } = contextOf(request);
        await requireGrant(caller, `${BROKER_TOPIC}/${method === 'GET' ? 'export' : 'import'}Definitions`);
        const { catalog } = serving().access;
        const { query, body } = request;
        const path = request.params as ApiRequest['path'];
        const result = await handle({ catalog, operations: new Operations(catalog), path, query, body });
        if (method !== 'GET') {
          const fields = { by: caller.name, address: caller.address, method, path: request.url };
          logging.logs('admin').info(fields, 'changed through the API');
        }
        return typeof result === 'boolean' ? reply.code(result ? 201 : 204).send() : reply.send(result);
      };
      api.route({ method, url, handler });
    }
  }
}

/** Adds the routes below `/api`. The login is checked before any body is read. */
export function addApi(api: FastifyInstance, admin: Admin): void {
  const logins = new Logins(admin);
  const contexts = new WeakMap<FastifyRequest, CommandContext>();
  const contextOf: ContextOf = (request) => contexts.get(request) as CommandContext;
  api.removeAllContentTypeParsers();
  api.addContentTypeParser('*', { parseAs: 'buffer' }, parseBody);
  api.addHook('onRequest', async (request, reply) => {
    reply.header('cache-control', 'no-store');
    refuseOtherOrigins(request);
    contexts.set(request, admin.contextFor(await logins.callerOf(request)));
  });
  api.setNotFoundHandler(() => {
    throw new AdminError('notFound', 'there is no such path');
  });
  api.post('/token', (request) => ({ token: logins.issueToken(request) }));
  api.delete('/token', (request, reply) => {
    logins.revokeToken(request);
    return reply.code(204).send();
  });
  api.get('/openapi.json', async () => (await import('./openapi.js')).openApiDocument());
  addCommandRoutes(api, contextOf, (request) => logins.callerOf(request));
  addPermissionRoutes(api, contextOf);
}
