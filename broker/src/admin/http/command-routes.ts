import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { ADMIN_REALM, DEFAULT_VHOST } from '../../session/access.js';
import { AdminError, parseArguments } from '../command.js';
import type { Output } from '../commands/output.js';
import { commandNamed, requireGrant, runCommand } from '../commands/run.js';
import type { Caller, CommandContext } from '../context.js';
import type { Response } from '../envelope.js';
import { BROKER_TOPIC, DYNSEC_TOPIC } from '../names.js';

const RECHECK_MS = 5000;

export type ContextOf = (request: FastifyRequest) => CommandContext;
type Named = FastifyRequest<{ Params: { name: string }; Querystring: Record<string, string> }>;

export function argumentSchemas(args: z.ZodType): z.core.JSONSchema.JSONSchema {
  return z.toJSONSchema(args, { io: 'input', unrepresentable: 'any' });
}

/** A query string holds only text, so numbers and switches are read by what the command expects. */
function argumentsInQuery(args: z.ZodType, query: Record<string, string>): object {
  const { properties = {} } = argumentSchemas(args);
  const typed = Object.entries(query).map(([name, text]) => {
    const { type } = Object(properties[name]) as { type?: string };
    const isLiteral = (type === 'integer' || type === 'boolean') && /^(0|[1-9]\d*|true|false)$/.test(text);
    return [name, isLiteral ? JSON.parse(text) : text];
  });
  return Object.fromEntries(typed);
}

/** A stream may outlast its reader's rights, so `recheck` runs now and then. */
async function* chunksOf(output: Output, recheck: () => Promise<void>): AsyncGenerator<Buffer> {
  let checkedAtMs = performance.now();
  for (let chunk = await output.next(); chunk !== undefined; chunk = await output.next()) {
    if (performance.now() - checkedAtMs > RECHECK_MS) {
      await recheck();
      checkedAtMs = performance.now();
    }
    yield chunk;
  }
}

/** Dynamic security has its own table and its own grant, behind its own topic. */
async function runDynsec(
  { caller, serving }: CommandContext,
  command: string,
  args: unknown,
): Promise<unknown> {
  await requireGrant(caller, DYNSEC_TOPIC);
  const who = { vhost: DEFAULT_VHOST, username: caller.name, realm: ADMIN_REALM };
  let response: Response | undefined;
  await serving().access.control({
    principal: { ...who, clientId: '', listener: ADMIN_REALM, mountPoint: '' },
    topic: DYNSEC_TOPIC,
    payload: Buffer.from(
      JSON.stringify({ commands: [{ ...parseArguments(z.looseObject({}), args), command }] }),
    ),
    reply(payload): void {
      [response] = JSON.parse(payload.toString()).responses;
    },
  });
  if (response === undefined) throw new AdminError('unavailable', 'dynamic_security is not configured');
  const { error, data = {} } = response;
  if (error === undefined) return data;
  throw new AdminError(
    /not found$/.test(error) ? 'notFound' : /already/.test(error) ? 'conflict' : 'invalidArgument',
    error,
  );
}

export function addCommandRoutes(
  api: FastifyInstance,
  contextOf: ContextOf,
  callerOf: (request: FastifyRequest) => Promise<Caller>,
): void {
  const answer = async (request: Named, reply: FastifyReply, args: unknown): Promise<unknown> => {
    const { name } = request.params;
    const { data = {}, output } = await runCommand(contextOf(request), name, args);
    if (output === undefined) return data;
    if (request.socket.destroyed) output.close();
    reply.raw.once('close', output.close);
    const recheck = async (): Promise<void> =>
      requireGrant(await callerOf(request), `${BROKER_TOPIC}/${name}`);
    const body = Readable.from(chunksOf(output, recheck), { objectMode: false });
    return reply.type(output.mediaType).header('x-accel-buffering', 'no').send(body);
  };
  api.post('/commands/:name', (request: Named, reply) => {
    // Arguments that were dropped without a word could widen what a change applies to.
    if (Object.keys(request.query).length > 0)
      throw new AdminError('invalidArgument', 'POST takes its arguments in the body');
    return answer(request, reply, request.body ?? {});
  });
  api.get('/commands/:name', { exposeHeadRoute: false }, (request: Named, reply) => {
    const { kind, args } = commandNamed(request.params.name);
    if (kind !== 'change') return answer(request, reply, argumentsInQuery(args, request.query));
    return reply
      .code(405)
      .header('allow', 'POST')
      .send({ error: 'bad_request', reason: 'a change needs POST' });
  });
  api.post('/dynsec/:name', (request: Named) =>
    runDynsec(contextOf(request), request.params.name, request.body ?? {}),
  );
}
