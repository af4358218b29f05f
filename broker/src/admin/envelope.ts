import { z } from 'zod';
import { AdminError, asAdminError, parseArguments } from './command.js';

const MAX_COMMANDS = 100;

const envelopeSchema = z.object({
  commands: z
    .array(z.looseObject({ command: z.string(), correlationData: z.unknown().optional() }))
    .max(MAX_COMMANDS),
});

export interface Response {
  readonly command: string;
  readonly correlationData?: unknown;
  readonly data?: unknown;
  readonly error?: string;
  readonly code?: string;
}

function commandsIn(payload: Buffer): z.output<typeof envelopeSchema>['commands'] {
  let written: unknown;
  try {
    written = JSON.parse(new TextDecoder().decode(payload));
  } catch {
    throw new AdminError('invalidArgument', 'Payload not valid JSON');
  }
  return parseArguments(envelopeSchema, written).commands;
}

/** Runs the commands of a `$CONTROL` request in order. `describe` gives the fields of a failed one. */
export async function runEnvelope(
  payload: Buffer,
  run: (command: string, args: object) => Promise<unknown>,
  describe: (error: AdminError) => Pick<Response, 'error' | 'code'>,
): Promise<Response[]> {
  const responses: Response[] = [];
  try {
    for (const { command, correlationData, ...args } of commandsIn(payload)) {
      const result = await run(command, args).then(
        (data) => ({ data }),
        (error) => describe(asAdminError(error)),
      );
      responses.push({ command, ...result, correlationData });
    }
  } catch (error) {
    responses.push({ command: '', ...describe(asAdminError(error)) });
  }
  return responses;
}

export function formatResponses(responses: readonly Response[]): Buffer {
  return Buffer.from(JSON.stringify({ responses }));
}
