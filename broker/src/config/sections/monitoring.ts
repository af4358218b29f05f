import { z } from 'zod';
import { host, port } from '../fields.js';

export const monitoringSection = z
  .strictObject({
    host: host.default('127.0.0.1').describe('Address to listen on.'),
    port: port.default(9090).describe('Port to listen on.'),
  })
  .optional()
  .describe(
    'Serves `/healthz` and `/metrics` over plain HTTP, with no login. Off unless the table is present.',
  );
