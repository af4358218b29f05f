import { z } from 'zod';
import type { Catalog } from '../../access/groups/catalog.js';
import { definitionsSchema, userName, userSchema, vhostName } from '../../access/groups/definitions.js';
import { Operations } from '../../access/groups/operations.js';
import { exportDefinitions, importDefinitions } from '../../access/groups/transfer.js';
import { AdminError, parseArguments } from '../command.js';
import type { CommandContext } from '../context.js';
import { forEachInSlices } from '../slices.js';
import { sortedPage } from '../sorted-page.js';
import { clientSessions } from './clients.js';
import { action, NO_ARGUMENTS, query } from './define.js';
import { PAGE, pageOf, TOTAL, vhostField } from './fields.js';
import { deleteRetained } from './retained.js';
import { vhostNamed } from './state.js';

/** MQTT asks only that the entry exists. Its patterns are for AMQP. */
const ENTRY = { configure: '.*', read: '.*', write: '.*' };

export const fromFile = z.boolean().describe('It belongs to definitions_file, and can be changed only there');

const ofUser = z.strictObject({ username: userName });
const membership = ofUser.extend({ vhost: vhostField });
const userFields = ofUser.extend({
  password: z.string().min(1).optional(),
  tags: z.array(z.string()).optional().describe('With administrator among them, the user may use /api'),
  clientid: z.string().optional().describe('The only client id that the user may connect with; "" for any'),
});

const userView = z.object({
  username: z.string(),
  tags: z.array(z.string()),
  clientid: z.string().nullable(),
  vhosts: z.array(z.string()).describe('Those that the user may connect to'),
  fromFile,
});

export function catalogOf({ serving }: CommandContext): Catalog {
  return serving().access.catalog;
}

export function operationsOf(context: CommandContext): Operations {
  return new Operations(catalogOf(context));
}

function viewOf(catalog: Catalog, username: string, vhosts: readonly string[]): z.output<typeof userView> {
  const { tags, clientid = null } = new Operations(catalog).user(username);
  return {
    ...{ username, tags: [...tags], clientid },
    vhosts: vhosts.filter((vhost) => catalog.permission(vhost, username)),
    fromFile: catalog.file.users.has(username),
  };
}

function putUser(context: CommandContext, fields: z.output<typeof userFields>): Promise<boolean> {
  const { username: name, password, tags, clientid: client_id } = fields;
  return operationsOf(context).putUser(parseArguments(userSchema, { name, password, tags, client_id }));
}

/** Does in slices the bulk of what deleting a vhost would do at once. */
async function empty(context: CommandContext, name: string): Promise<void> {
  const serving = context.serving();
  const vhost = vhostNamed(serving, name);
  await forEachInSlices(clientSessions(context), (session) => {
    serving.stopped.throwIfAborted();
    const { sessions } = serving.broker.services;
    if (session.vhost === vhost && sessions.get(session.key) === session)
      sessions.evict(session, 'its vhost was deleted');
  });
  await deleteRetained(serving, vhost, '#');
}

export const USER_COMMANDS = {
  listUsers: query({
    summary: 'Lists the stored users, by name.',
    args: z.strictObject({ ...PAGE, usernamePrefix: z.string().default('') }),
    result: z.object({ ...TOTAL, users: z.array(userView) }),
    async run(context, args) {
      const catalog = catalogOf(context);
      const names = [...catalog.file.users.keys(), ...catalog.stored.users.keys()];
      const { totalCount, entries } = await sortedPage(
        names,
        (key) => (key.startsWith(args.usernamePrefix) ? { key } : undefined),
        args,
      );
      const vhosts = catalog.vhosts();
      return {
        totalCount,
        users: entries.flatMap(({ key }) => (catalog.find(key) ? viewOf(catalog, key, vhosts) : [])),
      };
    },
  }),
  getUser: query({
    summary: 'Shows a stored user, with the groups that name it.',
    args: ofUser,
    result: userView.extend({ groups: z.array(z.object({ vhost: z.string(), name: z.string() })) }),
    run(context, { username }) {
      const catalog = catalogOf(context);
      const vhosts = catalog.vhosts();
      const groups = vhosts
        .flatMap((vhost) => catalog.groups(vhost))
        .filter(({ members }) => members.has(username));
      return {
        ...viewOf(catalog, username, vhosts),
        groups: groups.map(({ vhost, name }) => ({ vhost, name })),
      };
    },
  }),
  addUser: action({
    summary: 'Creates a stored user.',
    args: userFields.extend({
      password: z.string().min(1),
      vhosts: z.array(z.string()).max(1000).default([]).describe('Those that the user may connect to'),
    }),
    async run(context, { vhosts, ...fields }) {
      const operations = operationsOf(context);
      if (catalogOf(context).find(fields.username))
        throw new AdminError('conflict', 'the user already exists');
      for (const vhost of vhosts) operations.vhost(vhost);
      await putUser(context, fields);
      for (const vhost of vhosts) await operations.putPermission(vhost, fields.username, ENTRY);
    },
  }),
  modifyUser: action({
    summary: 'Changes what is given of a stored user, and leaves the rest.',
    args: userFields,
    run(context, fields) {
      operationsOf(context).user(fields.username);
      return putUser(context, fields);
    },
  }),
  deleteUser: action({
    summary: 'Deletes a stored user with its memberships, and disconnects its clients.',
    args: ofUser,
    run: (context, { username }) => operationsOf(context).deleteUser(username),
  }),
  listVhosts: query({
    summary: 'Lists the vhosts.',
    args: z.strictObject(PAGE),
    result: z.object({
      ...TOTAL,
      vhosts: z.array(z.object({ name: z.string(), groups: z.int(), fromFile })),
    }),
    run(context, page) {
      const catalog = catalogOf(context);
      const names = catalog.vhosts();
      const vhosts = pageOf(names, page).map((name) => ({
        name,
        groups: catalog.groups(name).length,
        fromFile: catalog.file.vhosts.has(name),
      }));
      return { totalCount: names.length, vhosts };
    },
  }),
  addVhost: action({
    summary: 'Creates a vhost, unless it exists.',
    args: z.strictObject({ vhost: vhostName }),
    run: (context, { vhost }) => operationsOf(context).putVhost(vhost),
  }),
  deleteVhost: action({
    summary: 'Deletes a vhost with its groups, sessions and retained messages.',
    args: z.strictObject({ vhost: z.string() }),
    async run(context, { vhost }) {
      const { stored } = catalogOf(context);
      if (stored.vhosts.has(vhost)) await empty(context, vhost);
      await operationsOf(context).deleteVhost(vhost);
    },
  }),
  addVhostUser: action({
    summary: 'Lets a stored user connect to a vhost.',
    args: membership,
    run: (context, { vhost, username }) =>
      operationsOf(context).putPermission(
        vhost,
        username,
        catalogOf(context).permission(vhost, username) ?? ENTRY,
      ),
  }),
  removeVhostUser: action({
    summary: 'Shuts a stored user out of a vhost, and disconnects its clients there.',
    args: membership,
    run: (context, { vhost, username }) => operationsOf(context).deletePermission(vhost, username),
  }),
  exportDefinitions: query({
    summary: 'Gives every user with its password hash, vhost and permission group.',
    args: NO_ARGUMENTS,
    result: z.looseObject({}),
    run: (context) => ({ ...exportDefinitions(catalogOf(context)) }),
  }),
  importDefinitions: action({
    summary: 'Adds and replaces users, vhosts and permission groups, all or nothing. It deletes none.',
    args: z.strictObject({ definitions: definitionsSchema }),
    run: (context, { definitions }) => importDefinitions(catalogOf(context), definitions),
  }),
};
