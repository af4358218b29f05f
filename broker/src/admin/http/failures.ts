import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { UnknownVhost } from '../../access/groups/operations.js';
import { asAdminError, type ErrorCode } from '../command.js';
import { NotLoggedIn } from './administrators.js';

/** `error` is LavinMQ's word for each. */
const FAILURES: Readonly<Record<ErrorCode, readonly [status: number, error: string]>> = {
  invalidArgument: [400, 'bad_request'],
  notAuthorized: [403, 'access_refused'],
  notFound: [404, 'Object Not Found'],
  conflict: [409, 'conflict'],
  unavailable: [503, 'unavailable'],
};

export function sendFailure(failure: Error, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const reason = failure.message;
  if (failure instanceof NotLoggedIn) {
    // The console has a form of its own, and the challenge would make the browser open a second.
    if (request.headers['x-requested-with'] === undefined) {
      reply.header('www-authenticate', 'Basic realm="Mercurio", charset="UTF-8"');
    }
    return reply.code(401).send({ error: 'not_authorized', reason });
  }
  const { statusCode } = failure as FastifyError;
  if (statusCode !== undefined) return reply.code(statusCode).send({ error: 'bad_request', reason });
  const isRefusedAsByLavinMq = failure instanceof UnknownVhost && !request.url.startsWith('/api/commands/');
  const [status, error] = FAILURES[isRefusedAsByLavinMq ? 'notAuthorized' : asAdminError(failure).code];
  return reply.code(status).send({ error, reason });
}
