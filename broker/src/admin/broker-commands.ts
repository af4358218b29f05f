import { z } from 'zod';
import type { AccessControl } from '../access/access-control.js';
import { BAN_TYPES } from '../access/bans.js';
import { isValidFilter, isValidTopic } from '../mqtt/topic.js';
import type { ControlRequest } from '../session/access.js';
import { AdminError, type CommandTable, commandsFor } from './command.js';
import { formatResponses, runEnvelope } from './envelope.js';

const { query, change } = commandsFor<AccessControl>();

const page = { offset: z.int().min(0).default(0), count: z.int().min(0).max(1000).default(100) };

const banTarget = z.strictObject({
  type: z.enum(BAN_TYPES),
  value: z.string().min(1).max(65_535),
  prefix: z.boolean().default(false),
});
const newBan = banTarget.extend({
  duration: z
    .int()
    .min(1)
    .max(2 ** 32)
    .optional(),
  reason: z.string().max(1024).optional(),
});

const ACTIONS = { read: 'receive', write: 'publish', subscribe: 'subscribe' } as const;

const question = z
  .strictObject({
    username: z.string().optional(),
    clientid: z.string().default(''),
    listener: z.string().optional(),
    access: z.enum(['read', 'write', 'subscribe']),
    topic: z.string(),
  })
  .refine(({ access, topic }) => (access === 'subscribe' ? isValidFilter : isValidTopic)(topic), {
    path: ['topic'],
    message: 'is not valid; only subscribe takes wildcards',
  });

/** The one table behind `$CONTROL/broker/v1` and `/api/commands`. */
const COMMANDS: CommandTable<AccessControl> = new Map(
  Object.entries({
    addBan: change(newBan, ({ bans }, { duration, reason, ...target }) => bans.add(target, duration, reason)),
    removeBan: change(banTarget, ({ bans }, target) => bans.remove(target)),
    listBans: query(z.strictObject(page), ({ bans }, { offset, count }) => {
      const all = bans.list();
      return { totalCount: all.length, bans: all.slice(offset, offset + count) };
    }),
    explainAccess: query(question, async (control, { username, clientid, listener, access, topic }) => {
      const principal = control.principalFor(username, clientid, listener);
      if (principal === undefined) throw new AdminError('notFound', 'there is no such listener');
      const { allowed, because } = await control.explain(principal, ACTIONS[access], topic);
      return { allowed, because };
    }),
  }),
);

/** The caller has checked that `by` may run it. */
export async function runBrokerCommand(
  control: AccessControl,
  by: string | undefined,
  name: string,
  args: unknown,
): Promise<unknown> {
  const command = COMMANDS.get(name);
  if (command === undefined) throw new AdminError('invalidArgument', 'unknown command');
  const data = await command.run(control, args);
  if (command.changes) control.log.info({ by, command: name, args }, 'ran a command');
  return data;
}

/** Each command needs a write grant on its own topic below the request's. */
export async function serveBrokerCommands(control: AccessControl, request: ControlRequest): Promise<void> {
  const { principal, topic, payload } = request;
  const run = async (name: string, args: object): Promise<unknown> => {
    if (COMMANDS.has(name) && !(await control.explain(principal, 'publish', `${topic}/${name}`)).allowed) {
      throw new AdminError('notAuthorized', `needs write access to ${topic}/${name}`);
    }
    return runBrokerCommand(control, principal.username, name, args);
  };
  request.reply(
    formatResponses(await runEnvelope(payload, run, ({ message, code }) => ({ error: message, code }))),
  );
}
