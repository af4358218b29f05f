import { z } from 'zod';
import { type CustomKind, GROUP, VERSION } from './kinds.js';

export type JsonSchema = z.core.JSONSchema.JSONSchema;

const DROPPED_KEYWORDS = ['$schema', 'examples', 'propertyNames'];

/** Turns zod's JSON Schema into the structural OpenAPI 3.0 schema that Kubernetes asks for. */
function structural(schema: JsonSchema): JsonSchema {
  const { anyOf, properties, items, additionalProperties, exclusiveMinimum, pattern, ...rest } = schema;
  const result: Record<string, unknown> = rest;
  for (const keyword of DROPPED_KEYWORDS) delete result[keyword];
  // The one union among the broker's options is a number or a word.
  if (anyOf) result['x-kubernetes-int-or-string'] = true;
  // Go's regular expressions cannot look around. The broker's schema still applies those, later.
  if (pattern && !/\(\?<?[=!]/.test(pattern)) result.pattern = pattern;
  if (exclusiveMinimum !== undefined)
    Object.assign(result, { minimum: exclusiveMinimum, exclusiveMinimum: true });
  if (result.maximum === Number.MAX_SAFE_INTEGER) delete result.maximum;
  if (result.minimum === Number.MIN_SAFE_INTEGER) delete result.minimum;
  if (items) result.items = structural(items as JsonSchema);
  const fields = Object.entries((properties ?? {}) as Record<string, JsonSchema>);
  if (fields.length > 0) {
    result.properties = Object.fromEntries(fields.map(([name, field]) => [name, structural(field)]));
  } else if ((additionalProperties as JsonSchema | undefined)?.type) {
    result.additionalProperties = structural(additionalProperties as JsonSchema);
  }
  return result;
}

/** Kubernetes tries its rules on a default before it fills in the defaults within. */
function completeDefault(node: { zodSchema: z.core.$ZodType; jsonSchema: JsonSchema }): void {
  if (node.zodSchema instanceof z.ZodPrefault) node.jsonSchema.default = node.zodSchema.parse(undefined);
}

export function schemaOf({ description, spec, status, name }: CustomKind<unknown>): JsonSchema {
  const resource = z
    .object({
      metadata: z.object({ name: name.optional() }).optional(),
      spec,
      status: status.optional().describe('What the operator has found.'),
    })
    .describe(description);
  return structural(z.toJSONSchema(resource, { io: 'input', override: completeDefault }));
}

export function crdOf(custom: CustomKind<unknown>): object {
  const { kind, plural, shortName } = custom;
  const ready = '.status.conditions[?(@.type=="Ready")]';
  const columns = { Ready: `${ready}.status`, ...custom.columns, Reason: `${ready}.reason` };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: 'Namespaced',
      names: {
        kind,
        plural,
        singular: kind.toLowerCase(),
        shortNames: [shortName],
        categories: ['mercurio'],
      },
      versions: [
        {
          name: VERSION,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [
            ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: 'string', jsonPath })),
            { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
          ],
          schema: { openAPIV3Schema: schemaOf(custom) },
        },
      ],
    },
  };
}

/** Every field by its path, such as `spec.listeners[].port`, each before the fields within it. */
export function fieldsOf(schema: JsonSchema, prefix = ''): [string, JsonSchema][] {
  return Object.entries((schema.properties ?? {}) as Record<string, JsonSchema>).flatMap(([name, field]) => [
    [prefix + name, field] as [string, JsonSchema],
    ...(field.items
      ? fieldsOf(field.items as JsonSchema, `${prefix}${name}[].`)
      : fieldsOf(field, `${prefix}${name}.`)),
  ]);
}
