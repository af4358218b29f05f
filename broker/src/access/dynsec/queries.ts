import { z } from 'zod';
import { type Command, commandsFor } from '../../admin/command.js';
import { find, type List } from './records.js';
import {
  ACL_TYPES,
  compareNames,
  DEFAULT_PRIORITY,
  DEFAULT_TYPES,
  inOrder,
  nameSchema,
  type Ref,
  type State,
} from './state.js';

const { query } = commandsFor<State>();

/** Prepares to show the records of one list. */
type View = (state: State) => (name: string) => object;

function showRefs(refs: readonly Ref[], key: string): object[] {
  return refs.map(({ name, priority }) =>
    priority === DEFAULT_PRIORITY ? { [key]: name } : { [key]: name, priority },
  );
}

const clientView: View = (state) => (username) => {
  const { clientid, textname, textdescription, disabled, roles, groups } = find(state, 'clients', username);
  const refs = { roles: showRefs(roles, 'rolename'), groups: showRefs(groups, 'groupname') };
  return { username, clientid, textname, textdescription, disabled: disabled || undefined, ...refs };
};

const groupView: View = (state) => {
  const members = new Map(Array.from(state.groups.keys(), (groupname): [string, Ref[]] => [groupname, []]));
  for (const [username, { groups }] of state.clients) {
    for (const { name, priority } of groups) members.get(name)?.push({ name: username, priority });
  }
  return (groupname) => {
    const { roles, ...texts } = find(state, 'groups', groupname);
    const clients = inOrder(members.get(groupname) ?? [], state).map(({ name }) => ({ username: name }));
    return { groupname, ...texts, clients, roles: showRefs(roles, 'rolename') };
  };
};

const roleView: View = (state) => (rolename) => {
  const { acls, allowwildcardsubs, ...texts } = find(state, 'roles', rolename);
  const grouped = ACL_TYPES.flatMap((type) => acls.filter(({ acltype }) => acltype === type));
  return { rolename, ...texts, allowwildcardsubs: allowwildcardsubs && undefined, acls: grouped };
};

const pageSchema = z.object({
  verbose: z.boolean().default(false),
  count: z.int().min(-1).default(-1),
  offset: z.int().min(0).default(0),
});

function lister(list: List, view: View): Command<State> {
  return query(pageSchema, (state, { verbose, count, offset }) => {
    const names = [...state[list].keys()]
      .sort(compareNames)
      .slice(offset, count === -1 ? undefined : offset + count);
    return { totalCount: state[list].size, [list]: verbose ? names.map(view(state)) : names };
  });
}

export const QUERIES: Readonly<Record<string, Command<State>>> = {
  listClients: lister('clients', clientView),
  listGroups: lister('groups', groupView),
  listRoles: lister('roles', roleView),
  getClient: query(z.object({ username: nameSchema }), (state, { username }) => ({
    client: clientView(state)(username),
  })),
  getGroup: query(z.object({ groupname: nameSchema }), (state, { groupname }) => ({
    group: groupView(state)(groupname),
  })),
  getRole: query(z.object({ rolename: nameSchema }), (state, { rolename }) => ({
    role: roleView(state)(rolename),
  })),
  getAnonymousGroup: query(z.object({}), (state) => ({ group: { groupname: state.anonymousGroup ?? '' } })),
  getDefaultACLAccess: query(z.object({}), (state) => ({
    acls: DEFAULT_TYPES.map((acltype) => ({ acltype, allow: state.defaults[acltype] })),
  })),
  getDetails: query(z.object({}), ({ clients, groups, roles, changeIndex }) => ({
    clientCount: clients.size,
    groupCount: groups.size,
    roleCount: roles.size,
    changeIndex,
  })),
};
