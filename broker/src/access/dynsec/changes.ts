import { z } from 'zod';
import { AdminError, type Command, commandsFor } from '../../admin/command.js';
import { makeCredentials } from '../passwords/scram-keys.js';
import { adding, create, find, resolve, strip, update, without } from './records.js';
import {
  type Acl,
  aclSchema,
  byPriority,
  type Client,
  DEFAULT_TYPES,
  nameSchema,
  prioritySchema,
  type Ref,
  type State,
} from './state.js';

// Each command checks all that can fail before it changes anything, since the draft outlives a failed one.

const { change } = commandsFor<State>();

/** An empty text, or null, clears the field. */
const clearable = z
  .string()
  .nullable()
  .transform((text) => text || undefined)
  .optional();

function refs(key: string): z.ZodOptional<z.ZodType<Ref[]>> {
  const ref = z.object({ [key]: nameSchema, priority: prioritySchema });
  return z
    .array(ref.transform((written) => ({ name: written[key], priority: written.priority }) as Ref))
    .optional();
}

const texts = { textname: clearable, textdescription: clearable };
const priority = { priority: prioritySchema };
const ofClient = z.object({ username: nameSchema });
const ofGroup = z.object({ groupname: nameSchema });
const ofRole = z.object({ rolename: nameSchema });
const clientRole = ofClient.extend(ofRole.shape);
const groupRole = ofGroup.extend(ofRole.shape);
const groupClient = ofGroup.extend(ofClient.shape);

const clientSchema = ofClient.extend({
  ...texts,
  password: z.string().min(1).nullish(),
  clientid: clearable,
  roles: refs('rolename'),
  groups: refs('groupname'),
});
const groupSchema = ofGroup.extend({ ...texts, roles: refs('rolename'), clients: refs('username') });
const roleSchema = ofRole.extend({
  ...texts,
  allowwildcardsubs: z.boolean().optional(),
  acls: z.array(aclSchema).transform(byPriority).optional(),
});

async function clientFields(state: State, args: z.output<typeof clientSchema>): Promise<Partial<Client>> {
  const { username: _, password, roles, groups, ...fields } = args;
  return {
    ...fields,
    ...(roles && { roles: resolve(state, 'roles', roles) }),
    ...(groups && { groups: resolve(state, 'groups', groups) }),
    ...(password && (await makeCredentials(password))),
  };
}

function putGroup(state: State, args: z.output<typeof groupSchema>, isNew: boolean): void {
  const { groupname, roles, clients, ...texts } = args;
  const fields = { ...texts, ...(roles && { roles: resolve(state, 'roles', roles) }) };
  const members = clients && resolve(state, 'clients', clients);
  if (isNew) create(state, 'groups', groupname, { roles: [], ...fields });
  else update(state, 'groups', groupname, fields);
  if (members === undefined) return;
  strip(state, 'groups', groupname);
  for (const { name, priority } of members) {
    const groups = resolve(state, 'groups', [
      ...find(state, 'clients', name).groups,
      { name: groupname, priority },
    ]);
    update(state, 'clients', name, { groups });
  }
}

function isSameTarget(acl: Acl, other: Pick<Acl, 'acltype' | 'topic'>): boolean {
  return acl.acltype === other.acltype && acl.topic === other.topic;
}

const CLIENT_CHANGES: Record<string, Command<State>> = {
  createClient: change(clientSchema, async (state, args) =>
    create(state, 'clients', args.username, { roles: [], groups: [], ...(await clientFields(state, args)) }),
  ),
  modifyClient: change(clientSchema, async (state, args) =>
    update(state, 'clients', args.username, await clientFields(state, args)),
  ),
  deleteClient: change(ofClient, (state, { username }) => {
    find(state, 'clients', username);
    state.clients.delete(username);
  }),
  enableClient: change(ofClient, (state, { username }) =>
    update(state, 'clients', username, { disabled: false }),
  ),
  disableClient: change(ofClient, (state, { username }) =>
    update(state, 'clients', username, { disabled: true }),
  ),
  setClientPassword: change(ofClient.extend({ password: z.string().min(1) }), async (state, args) =>
    update(state, 'clients', args.username, await makeCredentials(args.password)),
  ),
  setClientId: change(ofClient.extend({ clientid: clearable }), (state, { username, clientid }) =>
    update(state, 'clients', username, { clientid }),
  ),
  addClientRole: change(clientRole.extend(priority), (state, { username, rolename: name, priority }) => {
    const { roles } = find(state, 'clients', username);
    const added = adding(state, 'roles', roles, { name, priority }, 'Client is already in this role');
    update(state, 'clients', username, { roles: added });
  }),
  removeClientRole: change(clientRole, (state, { username, rolename }) => {
    const { roles } = find(state, 'clients', username);
    find(state, 'roles', rolename);
    update(state, 'clients', username, { roles: without(roles, rolename) });
  }),
};

const GROUP_CHANGES: Record<string, Command<State>> = {
  createGroup: change(groupSchema, (state, args) => putGroup(state, args, true)),
  modifyGroup: change(groupSchema, (state, args) => putGroup(state, args, false)),
  deleteGroup: change(ofGroup, (state, { groupname }) => {
    find(state, 'groups', groupname);
    if (groupname === state.anonymousGroup) {
      throw new AdminError('conflict', 'Deleting the anonymous group is forbidden');
    }
    strip(state, 'groups', groupname);
    state.groups.delete(groupname);
  }),
  setAnonymousGroup: change(ofGroup, (state, { groupname }) => {
    find(state, 'groups', groupname);
    state.anonymousGroup = groupname;
  }),
  addGroupClient: change(groupClient.extend(priority), (state, { groupname: name, username, priority }) => {
    const { groups } = find(state, 'clients', username);
    const added = adding(state, 'groups', groups, { name, priority }, 'Client is already in this group');
    update(state, 'clients', username, { groups: added });
  }),
  removeGroupClient: change(groupClient, (state, { groupname, username }) => {
    const { groups } = find(state, 'clients', username);
    find(state, 'groups', groupname);
    update(state, 'clients', username, { groups: without(groups, groupname) });
  }),
  addGroupRole: change(groupRole.extend(priority), (state, { groupname, rolename: name, priority }) => {
    const { roles } = find(state, 'groups', groupname);
    const added = adding(state, 'roles', roles, { name, priority }, 'Group is already in this role');
    update(state, 'groups', groupname, { roles: added });
  }),
  removeGroupRole: change(groupRole, (state, { groupname, rolename }) => {
    const { roles } = find(state, 'groups', groupname);
    find(state, 'roles', rolename);
    update(state, 'groups', groupname, { roles: without(roles, rolename) });
  }),
};

/** Version 2.0.11 of `mosquitto_ctrl` sends `access` in place of `allow`. */
function withAllow(written: unknown): unknown {
  const { access, ...acl } = Object(written);
  return access === 'allow' || access === 'deny' ? { allow: access === 'allow', ...acl } : written;
}

const defaultsSchema = z.object({
  acls: z.array(z.preprocess(withAllow, z.object({ acltype: z.enum(DEFAULT_TYPES), allow: z.boolean() }))),
});

const ROLE_CHANGES: Record<string, Command<State>> = {
  createRole: change(roleSchema, (state, { rolename, ...fields }) =>
    create(state, 'roles', rolename, { allowwildcardsubs: true, acls: [], ...fields }),
  ),
  modifyRole: change(roleSchema, (state, { rolename, ...fields }) =>
    update(state, 'roles', rolename, fields),
  ),
  deleteRole: change(ofRole, (state, { rolename }) => {
    find(state, 'roles', rolename);
    strip(state, 'roles', rolename);
    for (const [groupname, { roles }] of state.groups) {
      update(state, 'groups', groupname, { roles: without(roles, rolename) });
    }
    state.roles.delete(rolename);
  }),
  addRoleACL: change(ofRole.extend(aclSchema.shape), (state, { rolename, ...added }) => {
    const { acls } = find(state, 'roles', rolename);
    const old = acls.find((acl) => isSameTarget(acl, added));
    if (old?.allow === added.allow && old.priority === added.priority) {
      throw new AdminError('conflict', 'ACL with this topic already exists');
    }
    update(state, 'roles', rolename, { acls: byPriority([...acls.filter((acl) => acl !== old), added]) });
  }),
  removeRoleACL: change(
    aclSchema.pick({ acltype: true, topic: true }).extend(ofRole.shape),
    (state, removed) => {
      const { acls } = find(state, 'roles', removed.rolename);
      const kept = acls.filter((acl) => !isSameTarget(acl, removed));
      if (kept.length === acls.length) throw new AdminError('notFound', 'ACL not found');
      update(state, 'roles', removed.rolename, { acls: kept });
    },
  ),
  setDefaultACLAccess: change(defaultsSchema, (state, { acls }) => {
    for (const { acltype, allow } of acls) state.defaults = { ...state.defaults, [acltype]: allow };
  }),
};

export const CHANGES: Readonly<Record<string, Command<State>>> = {
  ...CLIENT_CHANGES,
  ...GROUP_CHANGES,
  ...ROLE_CHANGES,
};
