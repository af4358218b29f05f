import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { ADMINISTRATOR_TAG } from '../../admin/names.js';
import { Exit, Failure, reading } from '../failure.js';
import { details, table } from '../tables.js';
import { print } from '../terminal.js';
import {
  addRemote,
  addSubcommand,
  asJson,
  collect,
  type Fields,
  type Invocation,
  PAGE,
  VHOST,
} from './define.js';
import { confirm, givenPassword, PASSWORD, readInput, requiredPassword, YES } from './questions.js';

const USER = { usage: '<user>', field: 'username', help: 'the user name' } as const;
const VHOST_NAME = { usage: '<vhost>', field: 'vhost', help: 'the vhost' } as const;
const GROUP = { usage: '<group>', field: 'group', help: 'the permission group' } as const;
const RULE = {
  usage: '<rule>',
  field: 'identifier',
  help: "the rule's name: letters, digits and -",
} as const;
const MEMBER = [GROUP, { ...USER, help: 'a user name, * for every user, or $anonymous' }, VHOST] as const;
const ACCESS = ['read', 'write', 'readwrite'];

const USER_FIELDS = [
  USER,
  ...PASSWORD,
  {
    usage: '--tag <tag>',
    field: 'tags',
    help: `repeatable; ${ADMINISTRATOR_TAG} opens /api and the console`,
    parse: collect,
  },
  {
    usage: '--client-id <id>',
    field: 'clientid',
    help: 'the only client id that the user may use; "" for any',
  },
] as const;

function source({ fromFile }: { fromFile: boolean }): string {
  return fromFile ? 'definitions_file' : 'stored';
}

export function addUserCommands(program: Command): void {
  const user = program.command('user').description('manage stored users');
  addRemote(user, 'listUsers', {
    name: 'list',
    summary: 'list the stored users',
    parameters: [
      { usage: '--prefix <text>', field: 'usernamePrefix', help: 'names that start with this' },
      ...PAGE,
    ],
    show: ({ users }) =>
      table(users, {
        USER: (row) => row.username,
        TAGS: (row) => row.tags,
        VHOSTS: (row) => row.vhosts,
        SOURCE: source,
      }),
  });
  addRemote(user, 'getUser', {
    name: 'show',
    summary: 'show a user, with the groups that name it',
    parameters: [USER],
    show: (data) =>
      details({
        User: data.username,
        Tags: data.tags,
        'Client id': data.clientid ?? 'any',
        Vhosts: data.vhosts,
        Groups: data.groups.map(({ name, vhost }) => `${name} (${vhost})`),
        Source: source(data),
      }),
  });
  addRemote(user, 'addUser', {
    name: 'add',
    summary: 'create a user',
    parameters: [
      ...USER_FIELDS,
      {
        ...VHOST,
        field: 'vhosts',
        help: 'a vhost that the user may connect to; repeatable (default: none)',
        parse: collect,
      },
    ],
    prepare: requiredPassword,
    show: (_data, { vhosts, tags }) =>
      vhosts || tags
        ? ''
        : 'The user can connect once "mercurioctl vhost add-user" has let it into a vhost.\n',
  });
  addRemote(user, 'modifyUser', {
    name: 'modify',
    summary: 'change what is given, and leave the rest; --tag "" takes every tag away',
    parameters: USER_FIELDS,
    prepare: (fields) => (Object.keys(fields).length === 1 ? requiredPassword : givenPassword)(fields),
  });
  addRemote(user, 'deleteUser', {
    name: 'delete',
    summary: 'delete a user and disconnect its clients',
    parameters: [USER],
  });
}

export function addVhostCommands(program: Command): void {
  const vhost = program.command('vhost').description('manage vhosts, and who may connect to each');
  addRemote(vhost, 'listVhosts', {
    name: 'list',
    summary: 'list the vhosts',
    parameters: PAGE,
    show: ({ vhosts }) =>
      table(vhosts, { VHOST: (row) => row.name, GROUPS: (row) => row.groups, SOURCE: source }),
  });
  addRemote(vhost, 'addVhost', { name: 'add', summary: 'create a vhost', parameters: [VHOST_NAME] });
  addRemote(vhost, 'deleteVhost', {
    name: 'delete',
    summary: 'delete a vhost with its groups, sessions and retained messages',
    parameters: [VHOST_NAME, YES],
    prepare: (fields) =>
      confirm(fields, `delete the vhost ${JSON.stringify(fields.vhost)} and all that is in it`),
  });
  const parameters = [VHOST_NAME, USER];
  addRemote(vhost, 'addVhostUser', {
    name: 'add-user',
    summary: 'let a user connect to a vhost',
    parameters,
  });
  addRemote(vhost, 'removeVhostUser', {
    name: 'remove-user',
    summary: 'shut a user out of a vhost',
    parameters,
  });
}

export function addGroupCommands(program: Command): void {
  const group = program.command('group').description('manage permission groups');
  addRemote(group, 'listGroups', {
    name: 'list',
    summary: 'list the permission groups of a vhost',
    parameters: [VHOST, ...PAGE],
    show({ groups, inForce }): string {
      if (!inForce) console.error('Warning: they decide nothing until [auth.permission_groups] is enabled');
      return table(groups, {
        GROUP: (row) => row.name,
        MEMBERS: (row) => row.members,
        RULES: (row) => row.rules,
        SOURCE: source,
      });
    },
  });
  addRemote(group, 'getGroup', {
    name: 'show',
    summary: 'show a group with its members and rules',
    parameters: [GROUP, VHOST],
    show: (data) =>
      `${details({ Group: data.name, Vhost: data.vhost, Source: source(data), Members: data.members })}\n${table(
        data.rules,
        {
          RULE: (row) => row.identifier,
          PATTERN: (row) => row.pattern,
          READ: (row) => row.read,
          WRITE: (row) => row.write,
        },
      )}`,
  });
  addRemote(group, 'addGroup', { name: 'add', summary: 'create an empty group', parameters: [GROUP, VHOST] });
  addRemote(group, 'deleteGroup', { name: 'delete', summary: 'delete a group', parameters: [GROUP, VHOST] });
  addRemote(group, 'addGroupMember', {
    name: 'add-member',
    summary: 'add a user to a group',
    parameters: MEMBER,
  });
  addRemote(group, 'removeGroupMember', {
    name: 'remove-member',
    summary: 'take a user out of a group',
    parameters: MEMBER,
  });
  addRemote(group, 'setGroupRule', {
    name: 'set-rule',
    summary: 'add a rule to a group, or replace the one of this name',
    parameters: [
      GROUP,
      RULE,
      { usage: '<access>', field: '_access', help: 'what it grants', choices: ACCESS },
      {
        usage: '<pattern>',
        field: 'pattern',
        help: 'a topic filter; a level may be {client_id} or {username}',
      },
      VHOST,
    ],
    prepare: ({ _access }) => ({ read: _access !== 'write', write: _access !== 'read' }),
  });
  addRemote(group, 'removeGroupRule', {
    name: 'remove-rule',
    summary: 'take a rule out of a group',
    parameters: [GROUP, RULE, VHOST],
  });
}

async function exportTo({ control, fields: { _file = '-' } }: Invocation): Promise<void> {
  const text = asJson(await control.call('exportDefinitions', {}));
  if (_file === '-') await print(text);
  else await reading(() => writeFileSync(String(_file), text, { mode: 0o600 }));
}

async function definitionsIn({ _file }: Fields): Promise<Fields> {
  const text = await readInput(String(_file));
  try {
    return { definitions: JSON.parse(text) };
  } catch {
    // The parser's own message quotes the text, which may hold a password.
    throw new Failure(Exit.usage, `${_file} is not valid JSON`);
  }
}

export function addDefinitionsCommands(program: Command): void {
  const definitions = program
    .command('definitions')
    .description('export and import users, vhosts and groups');
  const target = {
    usage: '[file]',
    field: '_file',
    help: 'it will hold password hashes (default: standard output)',
  };
  addSubcommand(
    definitions,
    { name: 'export', summary: 'write them all as JSON', parameters: [target] },
    exportTo,
  );
  addRemote(definitions, 'importDefinitions', {
    name: 'import',
    summary: 'add and replace those of a file, all or nothing; it deletes none',
    parameters: [
      { usage: '<file>', field: '_file', help: "an export, ours or LavinMQ's; - for standard input" },
    ],
    prepare: definitionsIn,
  });
}
