import type { Command } from 'commander';
import { addBanCommands, addExplain } from './access.js';
import { addBackup } from './backup.js';
import { addBrokerCommands, addPartCommands } from './broker.js';
import { addClientCommands } from './clients.js';
import { addDynsecCommands } from './dynsec.js';
import { addRetainedCommands, addSubscriptionCommands, addTopicCommands } from './topics.js';
import { addDefinitionsCommands, addGroupCommands, addUserCommands, addVhostCommands } from './users.js';

/** In the order of the help. */
export const ADMIN_COMMANDS: readonly ((program: Command) => void)[] = [
  addBrokerCommands,
  addClientCommands,
  addSubscriptionCommands,
  addRetainedCommands,
  addTopicCommands,
  addExplain,
  addBanCommands,
  addUserCommands,
  addVhostCommands,
  addGroupCommands,
  addDefinitionsCommands,
  addDynsecCommands,
  addPartCommands,
  addBackup,
];
