import { z } from 'zod';
import { isValidFilter } from '../../mqtt/topic.js';
import { isKnownHash } from '../passwords/hash.js';

export const EVERY_USER = '*';
export const ANONYMOUS = '$anonymous';
/** Names that start with this are other brokers' logins, which `*` does not stand for. */
export const BRIDGE_USER_PREFIX = '$bridge/';
export const DEFAULT_GROUP = 'default';

function name(maxLength: number): z.ZodString {
  return z
    .string()
    .max(maxLength)
    .regex(/^\P{Cc}+$/u, 'must not be empty or hold control characters');
}

export const memberName = name(1024);
export const userName = memberName.refine(
  (written) => written !== EVERY_USER && written !== ANONYMOUS,
  'is reserved for group members',
);
export const vhostName = name(255);
export const groupName = z.string().regex(/^[\w-]{1,255}$/, 'must be 1 to 255 letters, digits, - or _');
export const ruleIdentifier = z
  .string()
  .regex(/^[A-Za-z0-9-]{1,255}$/, 'must be 1 to 255 letters, digits or -');

/** `hashing_algorithm` by the ending that selects it, each with the prefix that marks it in a stored hash. */
const ALGORITHMS = [
  { ending: 'sha256', name: 'rabbit_password_hashing_sha256', prefix: '$rabbit-sha256$' },
  { ending: 'sha512', name: 'rabbit_password_hashing_sha512', prefix: '$rabbit-sha512$' },
  { ending: 'md5', name: 'rabbit_password_hashing_md5', prefix: '$rabbit-md5$' },
] as const;

/** The hash in the form of `passwords/hash.ts`. One that starts with `$` names its own algorithm. */
export function storedHash(passwordHash: string, algorithm: string | null | undefined): string {
  if (passwordHash.startsWith('$')) return passwordHash;
  const written = (algorithm ?? 'sha256').toLowerCase();
  return `${ALGORITHMS.find(({ ending }) => written.endsWith(ending))?.prefix}${passwordHash}`;
}

export function exportedHash(hash = ''): { password_hash: string; hashing_algorithm: string | null } {
  const salted = ALGORITHMS.find(({ prefix }) => hash.startsWith(prefix));
  if (salted) return { password_hash: hash.slice(salted.prefix.length), hashing_algorithm: salted.name };
  const own = hash.startsWith('$argon2id$') ? 'argon2id' : hash.startsWith('$2') ? 'bcrypt' : 'mosquitto';
  return { password_hash: hash, hashing_algorithm: hash === '' ? null : own };
}

const userFields = z.strictObject({
  name: userName,
  password: z.string().min(1).optional(),
  /** Empty or null for a user who cannot log in. */
  password_hash: z.string().nullish(),
  hashing_algorithm: z.string().nullish(),
  tags: z
    .union([z.string().transform((tags) => tags.split(',')), z.array(z.string())])
    .transform((tags) => [...new Set(tags.map((tag) => tag.trim().toLowerCase()).filter(Boolean))])
    .optional(),
  /** Empty or null for any. */
  client_id: z.string().max(65_535).nullish(),
  /** RabbitMQ exports it, for AMQP. */
  limits: z.unknown().optional(),
});

export type UserDefinition = z.output<typeof userFields>;

export const userSchema = userFields.superRefine((user, context) => {
  const refuse = (message: string): void =>
    context.addIssue({ code: 'custom', path: ['password_hash'], message });
  if (!user.password_hash) return;
  if (user.password !== undefined) refuse('cannot be given together with password');
  else if (!isKnownHash(storedHash(user.password_hash, user.hashing_algorithm))) {
    refuse('is not a hash of the kind that hashing_algorithm names: sha256, sha512, md5, bcrypt or argon2id');
  }
});

export const grantSchema = z.object({ configure: z.string(), read: z.string(), write: z.string() });

export const ruleSchema = z.strictObject({
  identifier: ruleIdentifier,
  pattern: z
    .string()
    .max(65_535)
    .refine(isValidFilter, 'is not a topic filter')
    .refine(
      (pattern) => !/[^/]\{(client_id|username)\}|\{(client_id|username)\}[^/]/.test(pattern),
      '{client_id} and {username} must each be a whole level',
    ),
  read: z.boolean().default(false),
  write: z.boolean().default(false),
});

function withoutRepeats<T>(item: z.ZodType<T>, keyOf: (item: T) => unknown): z.ZodType<T[]> {
  return z.array(item).superRefine((items, context) => {
    const seen = new Set<string>();
    for (const [index, each] of items.entries()) {
      const key = JSON.stringify(keyOf(each));
      if (seen.has(key))
        context.addIssue({ code: 'custom', path: [index], message: `${key} is defined twice` });
      seen.add(key);
    }
  });
}

export const groupSchema = z.strictObject({
  name: groupName,
  vhost: vhostName,
  members: z.array(memberName).default([]),
  rules: withoutRepeats(ruleSchema, (rule) => rule.identifier).default([]),
});

const permissionSchema = z.strictObject({
  user: userName,
  vhost: vhostName,
  configure: z.string().default('.*'),
  read: z.string().default('.*'),
  write: z.string().default('.*'),
});

/** What LavinMQ and RabbitMQ export besides. Other keys are refused: a misspelt one would leave topics open. */
const FOREIGN_KEYS = [
  ...['lavinmq_version', 'rabbit_version', 'rabbitmq_version', 'rabbitmq_definition_format', 'explanation'],
  ...['product_name', 'product_version', 'original_cluster_name', 'original_vhost_name'],
  ...['queues', 'exchanges', 'bindings', 'policies', 'operator_policies', 'topic_permissions'],
  ...['parameters', 'global_parameters'],
];

function withoutForeignKeys(written: unknown): unknown {
  if (typeof written !== 'object' || written === null || Array.isArray(written)) return written;
  return Object.fromEntries(Object.entries(written).filter(([key]) => !FOREIGN_KEYS.includes(key)));
}

/** The JSON of an export, an import and `definitions_file`. */
export const definitionsSchema = z.preprocess(
  withoutForeignKeys,
  z.strictObject({
    users: withoutRepeats(userSchema, (user) => user.name).default([]),
    vhosts: z.array(z.object({ name: vhostName })).default([]),
    permissions: z.array(permissionSchema).default([]),
    mqtt_permissions: withoutRepeats(groupSchema, (group) => [group.vhost, group.name]).optional(),
  }),
);

export type Definitions = z.output<typeof definitionsSchema>;
export type GroupDefinition = z.output<typeof groupSchema>;
export type RuleDefinition = z.output<typeof ruleSchema>;
export type Grant = z.output<typeof grantSchema>;
