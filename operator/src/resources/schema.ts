import { z } from 'zod';

/** Keywords of a CRD's schema that zod has no word for. `.meta()` carries them into the JSON Schema. */
type Keywords = Record<string, unknown>;

/** CEL rules, each with the message that `kubectl apply` shows when it is broken. */
export function rules(messageOf: Readonly<Record<string, string>>): Keywords {
  return {
    'x-kubernetes-validations': Object.entries(messageOf).map(([rule, message]) => ({ rule, message })),
  };
}

/** Makes a field of a list's entries unique, and lets several managers share the list. */
export function keyedBy(field: string): Keywords {
  return { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': [field] };
}

export function exactlyOne(...fields: string[]): Record<string, string> {
  const present = fields.map((field) => `has(self.${field})`).join(', ');
  return { [`[${present}].exists_one(is, is)`]: `needs exactly one of ${fields.join(', ')}` };
}

/** An object of Kubernetes' own, which the API server checks when it reaches a pod. */
export function opaque<T extends object = Record<string, unknown>>(): z.ZodType<T> {
  return z.looseObject({}).meta({ 'x-kubernetes-preserve-unknown-fields': true }) as unknown as z.ZodType<T>;
}

export const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/);

export function dnsLabel(maxLength = 63): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);
}

export const dataKey = z
  .string()
  .max(253)
  .regex(/^[-._a-zA-Z0-9]+$/);

export const stringMap = z.record(z.string(), z.string());

export interface SecretKey {
  readonly name: string;
  readonly key: string;
}

export function secretKey(defaultKey: string, description: string): z.ZodType<SecretKey> {
  return z
    .object({
      name: objectName.describe('A Secret in this namespace.'),
      key: dataKey.default(defaultKey).describe('The key within it.'),
    })
    .describe(description);
}

/** Kubernetes counts characters, and the broker allows 255 UTF-16 units. */
export const vhostName = z
  .string()
  .max(127)
  .regex(/^[^:\p{Cc}]+$/u);

export const topicFilter = z.string().min(1).max(1024);

export const topicRules = z
  .array(
    z
      .object({
        pattern: topicFilter.describe('A topic filter. A level may be `{client_id}` or `{username}`.'),
        read: z.boolean().default(false).describe('May receive from these topics.'),
        write: z.boolean().default(false).describe('May publish to them.'),
      })
      .meta(rules({ 'self.read || self.write': 'grants nothing: set read or write' })),
  )
  .max(1000);

export type TopicRule = z.output<typeof topicRules>[number];

export const localBroker = z
  .object({ name: dnsLabel().describe('Its name.') })
  .describe('The MercurioBroker, in this namespace.');

const condition = z.object({
  type: z.string().describe('What the condition is about.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether it holds.'),
  reason: z.string().describe('The cause, in one word.'),
  message: z.string().describe('The cause, in full.'),
  observedGeneration: z.int().describe('The `metadata.generation` that it was found for.'),
  lastTransitionTime: z.string().meta({ format: 'date-time' }).describe('When `status` last changed.'),
});

export type Condition = z.output<typeof condition>;

export const commonStatus = {
  observedGeneration: z.int().optional().describe('The `metadata.generation` that the operator last saw.'),
  conditions: z.array(condition).optional().meta(keyedBy('type')).describe('How it stands, and why.'),
};
