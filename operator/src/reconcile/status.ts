import { isDeepStrictEqual } from 'node:util';
import { conditionsOf, type Finding } from '../decide/conditions.js';
import type { Kind } from '../kube/objects.js';
import type { Writer } from '../kube/writer.js';
import type { Resource } from '../resources/kinds.js';
import type { Condition } from '../resources/schema.js';

type WithStatus = Resource<unknown, { conditions?: Condition[] }>;

export interface Report {
  readonly findings: readonly Finding[];
  /** The rest of the status. */
  readonly fields: object;
}

function statusOf({ metadata, status }: WithStatus, { findings, fields }: Report): object {
  const observedGeneration = metadata.generation as number;
  const conditions = conditionsOf(findings, status?.conditions, observedGeneration, new Date());
  // As the server will store it, with no undefined fields.
  return JSON.parse(JSON.stringify({ ...fields, observedGeneration, conditions }));
}

export function isReported(resource: WithStatus, report: Report): boolean {
  return isDeepStrictEqual(resource.status, statusOf(resource, report));
}

/** Writes the status if it has changed. `eventOf` chooses among the conditions with a new reason. */
export async function report<T extends WithStatus>(
  writer: Writer,
  kind: Kind<T>,
  resource: T,
  found: Report,
  eventOf: (changed: Finding, isFirst: boolean) => 'Normal' | 'Warning' | undefined,
): Promise<void> {
  if (isReported(resource, found)) return;
  await writer.setStatus(kind, resource, statusOf(resource, found));
  for (const each of found.findings) {
    const before = resource.status?.conditions?.find(({ type }) => type === each.type);
    const type = before?.reason === each.reason ? undefined : eventOf(each, before === undefined);
    if (type) await writer.record(kind, resource, { type, reason: each.reason, message: each.message });
  }
}
