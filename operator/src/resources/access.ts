import { z } from 'zod';
import { commonStatus, localBroker, objectName, rules, secretKey, topicRules, vhostName } from './schema.js';

export const userSpec = z.object({
  brokerRef: localBroker,
  username: z
    .string()
    .max(256)
    .regex(/^[^:\p{Cc}]+$/u)
    .meta(rules({ "self != '*' && !self.startsWith('$')": '* and names that start with $ are reserved' }))
    .optional()
    .describe("The name to log in with. Unset, the resource's own."),
  passwordSecretRef: secretKey(
    'password',
    'The password, less one final line break. Unset, one is generated into the Secret `<name>-credentials`.',
  ).optional(),
  groups: z
    .array(objectName)
    .max(100)
    .optional()
    .describe('MercurioPermissionGroups to be a member of. A user in no group may use no topic.'),
  vhosts: z
    .array(vhostName)
    .max(100)
    .default(['/'])
    .describe('Where the user may connect. Any but `/` is reached as `<vhost>:<username>`.'),
  clientId: z.string().min(1).max(1024).optional().describe('The only client id that the user may have.'),
  administrator: z.boolean().default(false).describe('May use the management API and the console.'),
});

export const groupSpec = z.object({
  brokerRef: localBroker,
  vhost: vhostName.default('/').describe('The vhost that the rules apply in.'),
  members: z
    .array(
      z
        .string()
        .max(1024)
        .regex(/^\P{Cc}+$/u),
    )
    .max(10_000)
    .optional()
    .describe(
      'User names, also from tokens and certificates, or `*` for everyone who logs in. A MercurioUser can name the group instead.',
    ),
  rules: topicRules.describe('What members may do. A client has the rules of all its groups.'),
});

export const groupStatus = z.object({
  ...commonStatus,
  loadedRevision: z.string().optional().describe('Stands for the definition that the broker has loaded.'),
});

export const userStatus = groupStatus.extend({
  secret: z.string().optional().describe('The Secret with the password.'),
});

export type UserSpec = z.output<typeof userSpec>;
export type GroupSpec = z.output<typeof groupSpec>;
export type UserStatus = z.output<typeof userStatus>;
export type GroupStatus = z.output<typeof groupStatus>;
