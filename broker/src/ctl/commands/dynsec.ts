import { type Command, InvalidArgumentError } from 'commander';
import { DYNSEC_TOPIC } from '../../admin/names.js';
import { Exit, Failure } from '../failure.js';
import { wholeNumber } from '../options.js';
import { aligned, type Cell, details, table } from '../tables.js';
import { addSubcommand, collect, type Fields, type Parameter, report, type Subcommand } from './define.js';
import { givenPassword, PASSWORD, requiredPassword } from './questions.js';

const PUBLISH_TYPES = ['publishClientSend', 'publishClientReceive'];
const ACL_TYPES = [
  ...PUBLISH_TYPES,
  'subscribeLiteral',
  'subscribePattern',
  'unsubscribeLiteral',
  'unsubscribePattern',
];
const DEFAULT_TYPES = [...PUBLISH_TYPES, 'subscribe', 'unsubscribe'];
const VERDICTS = ['allow', 'deny'];

function integer(written: string): number {
  if (/^-?\d{1,15}$/.test(written)) return Number(written);
  throw new InvalidArgumentError('It must be a whole number.');
}

/** A repeatable option whose values become `[{ [key]: name }]`. */
function references(usage: string, field: string, key: string): Parameter {
  const parse = (written: string, earlier: unknown): unknown => [
    ...((earlier as object[] | undefined) ?? []),
    { [key]: written },
  ];
  return { usage, field, help: 'repeatable; the list replaces the old one', parse };
}

const USER = { usage: '<user>', field: 'username', help: 'the user name' };
const GROUP = { usage: '<group>', field: 'groupname', help: 'the group' };
const ROLE = { usage: '<role>', field: 'rolename', help: 'the role' };
const PRIORITY = {
  usage: '[priority]',
  field: 'priority',
  help: 'the highest is tried first',
  parse: integer,
};
const ACL_TYPE = { usage: '<type>', field: 'acltype', help: 'what the rule is about', choices: ACL_TYPES };
const TOPIC = { usage: '<topic>', field: 'topic', help: 'a topic filter' };
const VERDICT = { usage: '<verdict>', field: '_verdict', help: 'what it decides', choices: VERDICTS };
const ROLES = references('--role <role>', 'roles', 'rolename');
const TEXTS = [
  { usage: '--text-name <text>', field: 'textname', help: 'a name for people' },
  { usage: '--text-description <text>', field: 'textdescription', help: 'a description' },
];
const CLIENT_FIELDS = [
  ...[USER, ...PASSWORD, ROLES, references('--group <group>', 'groups', 'groupname'), ...TEXTS],
  { usage: '--client-id <id>', field: 'clientid', help: 'the only client id that the user may use' },
];
const GROUP_FIELDS = [GROUP, ROLES, references('--client <user>', 'clients', 'username'), ...TEXTS];
const ROLE_FIELDS = [
  ...[ROLE, ...TEXTS],
  {
    usage: '--acl <part...>',
    field: '_acls',
    help: 'TYPE TOPIC allow|deny PRIORITY; repeatable; the list replaces the old one',
    parse: collect,
  },
];
const LIST = [
  { usage: '--verbose', field: 'verbose', help: 'show each in full' },
  { usage: '--offset <number>', field: 'offset', help: 'how many to skip', parse: wholeNumber(0, 2 ** 32) },
  {
    usage: '--count <number>',
    field: 'count',
    help: 'how many to show (default: all)',
    parse: wholeNumber(0, 2 ** 32),
  },
];

function aclsOf({ _acls }: Fields): Fields {
  if (_acls === undefined) return {};
  const parts = _acls as string[];
  const acls = Array.from({ length: Math.ceil(parts.length / 4) }, (_, index) => {
    const [acltype, topic, verdict = '', priority = ''] = parts.slice(4 * index);
    if (!VERDICTS.includes(verdict) || !/^-?\d+$/.test(priority)) {
      throw new Failure(Exit.usage, '--acl takes TYPE TOPIC allow|deny PRIORITY');
    }
    return { acltype, topic, allow: verdict === 'allow', priority: Number(priority) };
  });
  return { acls };
}

function verdictOf({ _verdict }: Fields): Fields {
  return { allow: _verdict === 'allow' };
}

type Row = [
  command: string,
  summary: string,
  parameters?: readonly Parameter[],
  prepare?: Subcommand['prepare'],
];

// biome-ignore format: a table reads best with one row to a line
const COMMANDS: readonly Row[] = [
  ['listClients', 'list the users', LIST],
  ['getClient', 'show a user', [USER]],
  ['createClient', 'create a user', CLIENT_FIELDS, givenPassword],
  ['modifyClient', 'change what is given of a user', CLIENT_FIELDS, givenPassword],
  ['deleteClient', 'delete a user', [USER]],
  ['enableClient', 'let a disabled user in again', [USER]],
  ['disableClient', 'keep a user out', [USER]],
  ['setClientPassword', "set a user's password", [USER, ...PASSWORD], requiredPassword],
  ['setClientId', 'tie a user to one client id, or to none', [USER, { usage: '[id]', field: 'clientid', help: 'the client id' }]],
  ['addClientRole', 'give a user a role', [USER, ROLE, PRIORITY]],
  ['removeClientRole', 'take a role from a user', [USER, ROLE]],
  ['listGroups', 'list the groups', LIST],
  ['getGroup', 'show a group', [GROUP]],
  ['createGroup', 'create a group', GROUP_FIELDS],
  ['modifyGroup', 'change what is given of a group', GROUP_FIELDS],
  ['deleteGroup', 'delete a group', [GROUP]],
  ['addGroupClient', 'add a user to a group', [GROUP, USER, PRIORITY]],
  ['removeGroupClient', 'take a user out of a group', [GROUP, USER]],
  ['addGroupRole', 'give a group a role', [GROUP, ROLE, PRIORITY]],
  ['removeGroupRole', 'take a role from a group', [GROUP, ROLE]],
  ['getAnonymousGroup', 'show the group of anonymous clients'],
  ['setAnonymousGroup', 'set the group of anonymous clients', [GROUP]],
  ['listRoles', 'list the roles', LIST],
  ['getRole', 'show a role', [ROLE]],
  ['createRole', 'create a role', ROLE_FIELDS, aclsOf],
  ['modifyRole', 'change what is given of a role', ROLE_FIELDS, aclsOf],
  ['deleteRole', 'delete a role', [ROLE]],
  ['addRoleACL', 'add a rule to a role', [ROLE, ACL_TYPE, TOPIC, VERDICT, PRIORITY], verdictOf],
  ['removeRoleACL', 'take a rule from a role', [ROLE, ACL_TYPE, TOPIC]],
  ['getDefaultACLAccess', 'show what holds where no rule matches'],
  ['setDefaultACLAccess', 'set what holds where no rule matches', [{ ...ACL_TYPE, field: '_type', choices: DEFAULT_TYPES }, VERDICT], (fields) => ({ acls: [{ acltype: fields._type, ...verdictOf(fields) }] })],
  ['getDetails', 'count the users, groups and roles'],
];

interface Acl {
  readonly acltype: string;
  readonly topic?: string;
  readonly allow: boolean;
  readonly priority?: number;
}

function showAcls(acls: readonly Acl[]): string {
  const verdict = ({ allow }: Acl): string => (allow ? 'allow' : 'deny');
  return acls.some(({ topic }) => topic === undefined)
    ? table(acls, { TYPE: (acl) => acl.acltype, VERDICT: verdict })
    : table(acls, {
        TYPE: (acl) => acl.acltype,
        TOPIC: (acl) => acl.topic,
        VERDICT: verdict,
        PRIORITY: (acl) => acl.priority,
      });
}

function cellOf(value: unknown): Cell {
  if (!Array.isArray(value)) return value as Cell;
  return value.map(
    ({ priority, ...named }) =>
      Object.values(named).join() + (priority === undefined ? '' : ` (${priority})`),
  );
}

function showRecord({ acls, ...fields }: Fields): string {
  const head = details(
    Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, cellOf(value)])),
  );
  return [head, acls && showAcls(acls as Acl[])].filter(Boolean).join('\n');
}

function show(data: Fields | undefined): string {
  const { totalCount, client, group, role, ...rest } = data ?? {};
  if (totalCount === undefined) return showRecord((client ?? group ?? role ?? rest) as Fields);
  const items = Object.values(rest).flat() as (string | Fields)[];
  const isNames = items.every((item) => typeof item === 'string');
  return isNames ? aligned(items.map((name) => [name])) : (items as Fields[]).map(showRecord).join('\n');
}

export function addDynsecCommands(program: Command): void {
  const dynsec = program
    .command('dynsec')
    .description('manage the users, groups and roles of dynamic security');
  for (const [command, summary, parameters, prepare] of COMMANDS) {
    const name = command.replace(/ACL|[A-Z]/g, (word) => `-${word.toLowerCase()}`);
    addSubcommand(
      dynsec,
      { name, summary, parameters, prepare },
      async (invocation) =>
        report((await invocation.control.call(command, invocation.args)) as Fields, invocation, show),
      DYNSEC_TOPIC,
    );
  }
}
