import { z } from 'zod';
import type { Catalog } from '../access/groups/catalog.js';
import {
  definitionsSchema,
  grantSchema,
  groupName,
  memberName,
  ruleSchema,
  userSchema,
  vhostName,
} from '../access/groups/definitions.js';
import { definitionOf, type Group } from '../access/groups/layer.js';
import type { Operations } from '../access/groups/operations.js';
import {
  exportDefinitions,
  exportGroups,
  exportPermissions,
  exportUser,
  exportUsers,
  importDefinitions,
} from '../access/groups/transfer.js';
import { AdminError, parseArguments } from './command.js';
import { paged } from './paging.js';

export interface ApiRequest {
  readonly catalog: Catalog;
  readonly operations: Operations;
  /** The path's parameters. Each route has only those that its path names. */
  readonly path: Readonly<Record<'vhost' | 'user' | 'group' | 'rule', string>>;
  readonly query: unknown;
  /** Undefined when the request has none. */
  readonly body: unknown;
}

/** A change resolves to true if it made something new. */
export interface Resource {
  readonly GET?: (request: ApiRequest) => unknown;
  readonly PUT?: (request: ApiRequest) => Promise<boolean>;
  readonly DELETE?: (request: ApiRequest) => Promise<boolean>;
  readonly POST?: (request: ApiRequest) => Promise<object>;
}

const GROUPS = '/mqtt/permission-groups';
const anyObject = z.looseObject({});

function summary({ name, vhost, members, rules }: Group): object {
  return { name, vhost, member_count: members.size, rule_count: rules.size };
}

/** The name in the path takes the place of any in the body. */
function named(body: unknown, name: object): object {
  return { ...parseArguments(anyObject, body ?? {}), ...name };
}

/** Imports the groups of a file into one vhost, whichever they came from. */
async function importIntoVhost({ catalog, operations, path, body }: ApiRequest): Promise<object> {
  const vhost = operations.vhost(path.vhost);
  const { mqtt_permissions: groups } = parseArguments(
    z.object({ mqtt_permissions: z.array(anyObject).default([]) }),
    body,
  );
  const mqtt_permissions = groups.map((group) => ({ ...group, vhost }));
  await importDefinitions(catalog, parseArguments(definitionsSchema, { mqtt_permissions }));
  return {};
}

/** LavinMQ's API for users, vhosts and permission groups, by path below `/api`. */
export const PERMISSION_RESOURCES: Readonly<Record<string, Resource>> = {
  '/users': { GET: ({ catalog, query }) => paged(exportUsers(catalog), query) },
  '/users/:user': {
    GET: ({ operations, path }) => exportUser(path.user, operations.user(path.user)),
    PUT: ({ operations, path, body }) =>
      operations.putUser(parseArguments(userSchema, named(body, { name: path.user }))),
    DELETE: ({ operations, path }) => operations.deleteUser(path.user),
  },
  '/users/:user/permissions': {
    GET: ({ catalog, operations, path: { user } }) => {
      operations.user(user);
      return catalog.vhosts().flatMap((vhost) => {
        const grant = catalog.permission(vhost, user);
        return grant ? [{ user, vhost, ...grant }] : [];
      });
    },
  },
  '/vhosts': {
    GET: ({ catalog, query }) =>
      paged(
        catalog.vhosts().map((name) => ({ name })),
        query,
      ),
  },
  '/vhosts/:vhost': {
    GET: ({ operations, path }) => ({ name: operations.vhost(path.vhost) }),
    PUT: ({ operations, path }) => operations.putVhost(parseArguments(vhostName, path.vhost)),
    DELETE: ({ operations, path }) => operations.deleteVhost(path.vhost),
  },
  '/vhosts/:vhost/permissions': {
    GET: ({ catalog, operations, path }) => exportPermissions(catalog, [operations.vhost(path.vhost)]),
  },
  '/permissions': { GET: ({ catalog, query }) => paged(exportPermissions(catalog), query, 'user') },
  '/permissions/:vhost/:user': {
    GET: ({ operations, path: { vhost, user } }) => ({ user, vhost, ...operations.permission(vhost, user) }),
    PUT: ({ operations, path, body }) =>
      operations.putPermission(path.vhost, path.user, parseArguments(grantSchema, body ?? {})),
    DELETE: ({ operations, path }) => operations.deletePermission(path.vhost, path.user),
  },
  [GROUPS]: {
    GET: ({ catalog, query }) =>
      paged(
        catalog.vhosts().flatMap((vhost) => catalog.groups(vhost).map(summary)),
        query,
      ),
  },
  [`${GROUPS}/:vhost`]: {
    GET: ({ catalog, operations, path, query }) =>
      paged(catalog.groups(operations.vhost(path.vhost)).map(summary), query),
  },
  [`${GROUPS}/:vhost/:group`]: {
    GET: ({ operations, path }) => summary(operations.group(path.vhost, path.group)),
    PUT: ({ operations, path, body }) => {
      if (Object.keys(named(body, {})).length > 0) {
        throw new AdminError('invalidArgument', 'a group starts empty; add members and rules below its path');
      }
      return operations.putGroup(path.vhost, parseArguments(groupName, path.group));
    },
    DELETE: ({ operations, path }) => operations.deleteGroup(path.vhost, path.group),
  },
  [`${GROUPS}/:vhost/:group/members`]: {
    GET: ({ operations, path, query }) => {
      const { members } = definitionOf(operations.group(path.vhost, path.group));
      return paged(
        members.map((username) => ({ username })),
        query,
        'username',
      );
    },
  },
  [`${GROUPS}/:vhost/:group/members/:user`]: {
    PUT: ({ operations, path }) =>
      operations.putMember(path.vhost, path.group, parseArguments(memberName, path.user)),
    DELETE: ({ operations, path }) => operations.deleteMember(path.vhost, path.group, path.user),
  },
  [`${GROUPS}/:vhost/:group/rules`]: {
    GET: ({ operations, path }) => definitionOf(operations.group(path.vhost, path.group)).rules,
  },
  [`${GROUPS}/:vhost/:group/rules/:rule`]: {
    PUT: ({ operations, path, body }) =>
      operations.putRule(
        path.vhost,
        path.group,
        parseArguments(ruleSchema, named(body, { identifier: path.rule })),
      ),
    DELETE: ({ operations, path }) => operations.deleteRule(path.vhost, path.group, path.rule),
  },
  '/definitions': {
    GET: ({ catalog }) => exportDefinitions(catalog),
    POST: ({ catalog, body }) =>
      importDefinitions(catalog, parseArguments(definitionsSchema, body)).then(() => ({})),
  },
  '/definitions/:vhost': {
    GET: ({ catalog, operations, path }) => ({
      mqtt_permissions: exportGroups(catalog, [operations.vhost(path.vhost)]),
    }),
    POST: importIntoVhost,
  },
};
