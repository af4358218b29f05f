import { z } from 'zod';
import type { ConfigError } from '../../config/error.js';
import type { JsonFile } from '../json-file.js';
import { isKnownHash } from '../passwords/hash.js';
import { SCRAM_KEYS } from '../passwords/scram-keys.js';
import {
  aclSchema,
  byPriority,
  type Client,
  DEFAULT_PRIORITY,
  DEFAULT_TYPES,
  INITIAL_DEFAULTS,
  inOrder,
  nameSchema,
  prioritySchema,
  type Ref,
  type State,
} from './state.js';

const optionalText = z
  .string()
  .nullish()
  .transform((text) => text || undefined);

const described = { textname: optionalText, textdescription: optionalText };

/** A bare name, or an object with the name under `name` or under Mosquitto's key. */
function refs(key: string): z.ZodType<Ref[]> {
  const normalise = (written: unknown): unknown =>
    typeof written === 'string' ? { name: written } : { name: Object(written)[key], ...Object(written) };
  return z
    .array(z.preprocess(normalise, z.object({ name: nameSchema, priority: prioritySchema })))
    .default([]);
}

const defaults = z.partialRecord(z.enum(DEFAULT_TYPES), z.boolean()).optional();

const clientSchema = z.object({
  username: nameSchema,
  clientid: optionalText,
  ...described,
  disabled: z.boolean().default(false),
  password: optionalText,
  salt: optionalText,
  iterations: z.int().optional(),
  encoded_password: optionalText,
  scram: z.string().regex(SCRAM_KEYS, 'the SCRAM keys are damaged').nullish(),
  roles: refs('rolename'),
  groups: refs('groupname'),
});

/** The layouts of Mosquitto 2.0, Mosquitto 2.1 and Mercurio at once. */
const fileSchema = z.strictObject({
  defaultACLAccess: defaults,
  defaultAclAccess: defaults,
  clients: z.array(clientSchema).default([]),
  groups: z
    .array(
      z.object({ groupname: nameSchema, ...described, roles: refs('rolename'), clients: refs('username') }),
    )
    .default([]),
  roles: z
    .array(
      z.object({
        rolename: nameSchema,
        ...described,
        allowwildcardsubs: z.boolean().default(true),
        acls: z.array(aclSchema).default([]),
      }),
    )
    .default([]),
  anonymousGroup: optionalText,
  mosquittoOrder: z.boolean().optional(),
  changeIndex: z.number().default(0),
});

/** What to do about the parts of a file that cannot be used. */
export interface Omissions {
  danglingName(what: string): void;
  unknownHash(username: string, fault: () => ConfigError): void;
}

function hashOf(client: z.output<typeof clientSchema>): string | undefined {
  const { encoded_password, password, salt, iterations } = client;
  return encoded_password ?? (password && salt ? `$7$${iterations}$${salt}$${password}` : password);
}

export function parseState(json: JsonFile, omit: Omissions): State {
  const file = json.parse(fileSchema);
  const state: State = {
    defaults: { ...INITIAL_DEFAULTS, ...file.defaultACLAccess, ...file.defaultAclAccess },
    clients: new Map(),
    groups: new Map(),
    roles: new Map(),
    anonymousGroup: undefined,
    mosquittoOrder: file.mosquittoOrder ?? file.defaultACLAccess !== undefined,
    changeIndex: file.changeIndex,
  };
  const exists = (list: 'clients' | 'groups' | 'roles', name: string, owner: string): boolean => {
    const found = state[list].has(name);
    if (!found) omit.danglingName(`${owner} names ${JSON.stringify(name)}, which is not among the ${list}`);
    return found;
  };
  const known = (list: 'groups' | 'roles', written: readonly Ref[], owner: string): Ref[] =>
    inOrder(
      written.filter(({ name }) => exists(list, name, owner)),
      state,
    );
  const refuseRepeat = (list: 'clients' | 'groups' | 'roles', index: number, name: string): void => {
    if (state[list].has(name)) throw json.fault([list, index], `${JSON.stringify(name)} is defined twice`);
  };

  for (const [index, { rolename, acls, ...role }] of file.roles.entries()) {
    refuseRepeat('roles', index, rolename);
    state.roles.set(rolename, { ...role, acls: byPriority(acls) });
  }
  for (const [index, { groupname, textname, textdescription, roles }] of file.groups.entries()) {
    refuseRepeat('groups', index, groupname);
    state.groups.set(groupname, {
      textname,
      textdescription,
      roles: known('roles', roles, `group ${groupname}`),
    });
  }
  for (const [index, written] of file.clients.entries()) {
    const { username, clientid, textname, textdescription, disabled } = written;
    refuseRepeat('clients', index, username);
    let hash = hashOf(written);
    if (hash !== undefined && !isKnownHash(hash)) {
      omit.unknownHash(username, () =>
        json.fault(['clients', index], 'the password is not a known kind of hash'),
      );
      hash = undefined;
    }
    const roles = known('roles', written.roles, `client ${username}`);
    const groups = known('groups', written.groups, `client ${username}`);
    const scram = written.scram ?? undefined;
    state.clients.set(username, {
      clientid,
      textname,
      textdescription,
      disabled,
      hash,
      scram,
      roles,
      groups,
    });
  }
  for (const { groupname, clients } of file.groups) {
    for (const { name, priority } of clients.filter(({ name }) =>
      exists('clients', name, `group ${groupname}`),
    )) {
      const client = state.clients.get(name) as Client;
      const others = client.groups.filter((group) => group.name !== groupname);
      state.clients.set(name, {
        ...client,
        groups: inOrder([...others, { name: groupname, priority }], state),
      });
    }
  }
  const { anonymousGroup } = file;
  if (anonymousGroup && exists('groups', anonymousGroup, 'anonymousGroup'))
    state.anonymousGroup = anonymousGroup;
  return state;
}

function writeRefs(list: readonly Ref[]): (Ref | string)[] {
  return list.map((ref) => (ref.priority === DEFAULT_PRIORITY ? ref.name : ref));
}

/** Mercurio's layout, with what only Mosquitto's can say added to it. */
export function formatState(state: State): string {
  const file = {
    defaultAclAccess: state.defaults,
    clients: Array.from(state.clients, ([username, { hash, roles, groups, ...client }]) => ({
      username,
      ...client,
      password: hash,
      roles: writeRefs(roles),
      groups: writeRefs(groups),
    })),
    groups: Array.from(state.groups, ([groupname, group]) => ({
      groupname,
      ...group,
      roles: writeRefs(group.roles),
    })),
    roles: Array.from(state.roles, ([rolename, role]) => ({ rolename, ...role })),
    anonymousGroup: state.anonymousGroup,
    mosquittoOrder: state.mosquittoOrder,
    changeIndex: state.changeIndex,
  };
  return `${JSON.stringify(file, undefined, '\t')}\n`;
}
