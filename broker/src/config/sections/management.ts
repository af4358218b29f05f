import { z } from 'zod';
import { host, port, refuse } from '../fields.js';
import { tlsSection } from './tls.js';

const managementOptions = z.strictObject({
  host: host.default('127.0.0.1').describe('Address to listen on.'),
  port: port.default(15_672).describe('Port to listen on.'),
  tls: tlsSection.optional().describe('Serves HTTPS instead of HTTP.'),
});

export type ManagementSettings = z.output<typeof managementOptions>;

function checkManagement({ tls }: ManagementSettings, context: z.RefinementCtx): void {
  for (const option of ['identity_as_username', 'subject_as_username'] as const) {
    if (tls?.[option]) refuse(context, ['tls', option], 'no certificate can stand for an administrator');
  }
}

export const managementSection = managementOptions
  .superRefine(checkManagement)
  .optional()
  .describe(
    'Serves the console at `/` and the HTTP API under `/api` to administrators. Off unless the table is present.',
  );
