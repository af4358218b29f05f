import { fastifyStatic } from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { builtFile } from '../../built-files.js';

const BUILT_CONSOLE = builtFile('console');

/** Only our own files run, and Trusted Types stop even those from turning text into markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

const HEADERS = {
  'content-security-policy': CONTENT_SECURITY_POLICY,
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
};

/** Serves the console's files, which hold no data and need no login, and guards every answer of the port. */
export async function addConsole(app: FastifyInstance): Promise<void> {
  app.addHook('onRequest', async (_request, reply) => {
    reply.headers(HEADERS);
  });
  await app.register(fastifyStatic, { root: BUILT_CONSOLE, wildcard: false });
}
