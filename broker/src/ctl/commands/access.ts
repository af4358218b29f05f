import type { Command } from 'commander';
import { ago, fromNow } from '../../admin/durations.js';
import { wholeNumber } from '../options.js';
import { aligned, table } from '../tables.js';
import { addRemote, PAGE, VHOST } from './define.js';

const BAN_TARGET = [
  { usage: '<type>', field: 'type', help: 'what to match', choices: ['clientid', 'username', 'address'] },
  { usage: '<value>', field: 'value', help: 'a client id, a user name, an IP address or a CIDR block' },
  { usage: '--prefix', field: 'prefix', help: 'match every id or name that starts with the value' },
] as const;

export function addBanCommands(program: Command): void {
  const ban = program.command('ban').description('keep clients out');
  addRemote(ban, 'listBans', {
    name: 'list',
    summary: 'list the bans in force',
    parameters: PAGE,
    show: ({ bans }) =>
      table(bans, {
        TYPE: (row) => row.type,
        VALUE: (row) => row.value,
        PREFIX: (row) => row.prefix,
        ADDED: (row) => ago(row.createdAt),
        EXPIRES: (row) => fromNow(row.expiresAt),
        REASON: (row) => row.reason,
      }),
  });
  addRemote(ban, 'addBan', {
    name: 'add',
    summary: 'ban a client id, user or address, and disconnect those it matches',
    parameters: [
      ...BAN_TARGET,
      {
        usage: '--duration <seconds>',
        field: 'duration',
        help: 'how long (default: for ever)',
        parse: wholeNumber(1, 0xffff_ffff),
      },
      { usage: '--reason <text>', field: 'reason', help: 'a note for the list' },
    ],
  });
  addRemote(ban, 'removeBan', { name: 'remove', summary: 'lift a ban', parameters: BAN_TARGET });
}

export function addExplain(program: Command): void {
  addRemote(program, 'explainAccess', {
    name: 'explain',
    summary: 'say whether a client may use a topic, and which rule decides',
    parameters: [
      {
        usage: '<access>',
        field: 'access',
        help: 'what the client does',
        choices: ['read', 'write', 'subscribe'],
      },
      { usage: '<topic>', field: 'topic', help: 'the topic, or the filter of a subscription' },
      { usage: '--user <name>', field: 'username', help: "the client's user (default: anonymous)" },
      { usage: '--client-id <id>', field: 'clientid', help: 'its client id' },
      {
        usage: '--listener <name>',
        field: 'listener',
        help: 'as "listener list" names it (default: the main one)',
      },
      VHOST,
    ],
    show: ({ allowed, because }) => aligned([[`${allowed ? 'allowed' : 'denied'}: ${because}`]]),
  });
}
