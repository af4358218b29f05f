import { z } from 'zod';
import { CHANGES } from '../../access/dynsec/changes.js';
import { QUERIES } from '../../access/dynsec/queries.js';
import { definitionsSchema, grantSchema, ruleSchema, userSchema } from '../../access/groups/definitions.js';
import { VERSION } from '../../version.js';
import { type BrokerCommand, NOTHING } from '../commands/define.js';
import { COMMANDS } from '../commands/table.js';
import { PERMISSION_RESOURCES } from '../permission-routes.js';
import { giveWay } from '../slices.js';
import { argumentSchemas } from './command-routes.js';

type Schema = z.core.JSONSchema.JSONSchema;

const FAILURE = { $ref: '#/components/responses/Failure' };

/** The bodies of LavinMQ's routes, each with the field that its path gives. */
const RESOURCE_BODIES: Readonly<Record<string, readonly [schema: z.ZodType, inPath?: string]>> = {
  '/users/:user': [userSchema, 'name'],
  '/permissions/:vhost/:user': [grantSchema],
  '/mqtt/permission-groups/:vhost/:group/rules/:rule': [ruleSchema, 'identifier'],
  '/definitions': [definitionsSchema],
  '/definitions/:vhost': [definitionsSchema],
};

function json({ $schema: _, ...schema }: Schema): object {
  return { content: { 'application/json': { schema } } };
}

function answers(content: object, status: number | string = 200): object {
  return { [status]: { description: 'Done', ...content }, default: FAILURE };
}

function commandPath(name: string, command: BrokerCommand): object {
  const args = argumentSchemas(command.args);
  const content =
    command.kind === 'stream'
      ? { content: { [command.mediaType]: {} } }
      : json(command.result === NOTHING ? { type: 'object' } : z.toJSONSchema(command.result));
  const shared = { tags: ['commands'], summary: command.summary, responses: answers(content) };
  const post = { ...shared, operationId: name, requestBody: json(args) };
  if (command.kind === 'change') return { post };
  const parameters = Object.entries(args.properties ?? {}).map(([key, schema]) => ({
    ...{ name: key, in: 'query', schema },
    required: args.required?.includes(key) ?? false,
  }));
  return { post, get: { ...shared, operationId: `${name}ByQuery`, parameters } };
}

function resourceBody(url: string): object | undefined {
  const [schema, inPath] = RESOURCE_BODIES[url] ?? [];
  if (schema === undefined) return undefined;
  const { properties = {}, required, ...rest } = argumentSchemas(schema);
  const others = Object.entries(properties).filter(([key]) => key !== inPath);
  return json({
    ...rest,
    properties: Object.fromEntries(others),
    required: required?.filter((key) => key !== inPath),
  });
}

function resourcePath(url: string, methods: readonly string[]): object {
  const operations = methods.map((method) => [
    method.toLowerCase(),
    {
      tags: ['lavinmq'],
      requestBody: method === 'PUT' || method === 'POST' ? resourceBody(url) : undefined,
      responses: method === 'GET' ? answers(json({})) : answers({}, '2XX'),
    },
  ]);
  const names = [...url.matchAll(/:(\w+)/g)].map(([, name]) => name);
  const parameters = names.map((name) => ({ name, in: 'path', required: true, schema: { type: 'string' } }));
  return { parameters, ...Object.fromEntries(operations) };
}

function dynsecPath(name: string, schema: z.ZodType): object {
  const requestBody = json(argumentSchemas(schema));
  const responses = answers(json({ type: 'object' }));
  return { post: { tags: ['dynsec'], operationId: `dynsec_${name}`, requestBody, responses } };
}

function* describePaths(): Generator<[url: string, path: object]> {
  for (const [name, command] of Object.entries(COMMANDS))
    yield [`/commands/${name}`, commandPath(name, command)];
  for (const [name, { schema }] of Object.entries({ ...QUERIES, ...CHANGES }))
    yield [`/dynsec/${name}`, dynsecPath(name, schema)];
  for (const [url, resource] of Object.entries(PERMISSION_RESOURCES)) {
    yield [url.replace(/:(\w+)/g, '{$1}'), resourcePath(url, Object.keys(resource))];
  }
}

/** Describes `/api`, from the schemas that check its requests. */
export async function openApiDocument(): Promise<object> {
  const token = z.toJSONSchema(z.object({ token: z.string() }));
  const failure = z.toJSONSchema(z.object({ error: z.string(), reason: z.string() }));
  const paths: Record<string, object> = {};
  for (const [url, path] of describePaths()) {
    paths[url] = path;
    await giveWay();
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Mercurio', version: VERSION },
    servers: [{ url: '/api' }],
    security: [{ basic: [] }, { token: [] }],
    paths: {
      ...paths,
      '/token': {
        post: { summary: 'Trades a Basic login for a token.', responses: answers(json(token)) },
        delete: { summary: 'Ends the token of this request.', responses: answers({}, 204) },
      },
    },
    components: {
      securitySchemes: {
        basic: { type: 'http', scheme: 'basic' },
        token: { type: 'http', scheme: 'bearer' },
      },
      responses: { Failure: { description: 'Refused or failed', ...json(failure) } },
    },
  };
}
