import type { z } from 'zod';
import { BACKUP_COMMANDS } from './backup.js';
import { BAN_COMMANDS } from './bans.js';
import { BROKER_COMMANDS } from './broker.js';
import { CLIENT_COMMANDS } from './clients.js';
import type { BrokerCommand } from './define.js';
import { EXPLAIN_COMMANDS } from './explain.js';
import { GROUP_COMMANDS } from './groups.js';
import { MESSAGE_COMMANDS } from './messages.js';
import { PLUGIN_COMMANDS } from './plugins.js';
import { RETAINED_COMMANDS } from './retained.js';
import { SUBSCRIPTION_COMMANDS } from './subscriptions.js';
import { USER_COMMANDS } from './users.js';

/** The one table behind `$CONTROL/broker/v1`, `/api`, `mercurioctl` and the console. */
export const COMMANDS = {
  ...BROKER_COMMANDS,
  ...CLIENT_COMMANDS,
  ...SUBSCRIPTION_COMMANDS,
  ...RETAINED_COMMANDS,
  ...MESSAGE_COMMANDS,
  ...BAN_COMMANDS,
  ...EXPLAIN_COMMANDS,
  ...USER_COMMANDS,
  ...GROUP_COMMANDS,
  ...PLUGIN_COMMANDS,
  ...BACKUP_COMMANDS,
} satisfies Record<string, BrokerCommand>;

type Table = typeof COMMANDS;

export type CommandName = keyof Table;
export type StreamName = {
  [Name in CommandName]: Table[Name]['kind'] extends 'stream' ? Name : never;
}[CommandName];
export type ArgumentsOf<Name extends CommandName> = z.input<Table[Name]['args']>;
export type ResultOf<Name extends CommandName> = Table[Name] extends { result: infer Result }
  ? z.output<Result>
  : never;
