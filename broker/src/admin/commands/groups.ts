import { z } from 'zod';
import { groupName, memberName, ruleSchema } from '../../access/groups/definitions.js';
import { definitionOf } from '../../access/groups/layer.js';
import { action, query } from './define.js';
import { PAGE, pageOf, TOTAL, vhostField } from './fields.js';
import { catalogOf, fromFile, operationsOf } from './users.js';

const ofGroup = z.strictObject({ vhost: vhostField, group: groupName });
const ofMember = ofGroup.extend({ username: memberName.describe('Also * for every user, or $anonymous') });
const named = z.object({ vhost: z.string(), name: z.string(), fromFile });

export const GROUP_COMMANDS = {
  listGroups: query({
    summary: 'Lists the permission groups of a vhost.',
    args: z.strictObject({ ...PAGE, vhost: vhostField }),
    result: z.object({
      ...TOTAL,
      groups: z.array(named.extend({ members: z.int(), rules: z.int() })),
      inForce: z.boolean().describe('Whether any listener has permission groups enabled'),
    }),
    run(context, { vhost, ...page }) {
      const catalog = catalogOf(context);
      const all = catalog.groups(operationsOf(context).vhost(vhost));
      const groups = pageOf(all, page).map(({ name, members, rules }) => ({
        ...{ vhost, name, members: members.size, rules: rules.size },
        fromFile: catalog.file.group(vhost, name) !== undefined,
      }));
      const { config } = context;
      const inForce = [config, ...config.listeners].some(({ auth }) => auth?.permission_groups?.enabled);
      return { totalCount: all.length, groups, inForce };
    },
  }),
  getGroup: query({
    summary: 'Shows a permission group with its members and rules.',
    args: ofGroup,
    result: named.extend({ members: z.array(z.string()), rules: z.array(ruleSchema) }),
    run: (context, { vhost, group }) => ({
      ...definitionOf(operationsOf(context).group(vhost, group)),
      fromFile: catalogOf(context).file.group(vhost, group) !== undefined,
    }),
  }),
  addGroup: action({
    summary: 'Creates an empty permission group, unless it exists.',
    args: ofGroup,
    run: (context, { vhost, group }) => operationsOf(context).putGroup(vhost, group),
  }),
  deleteGroup: action({
    summary: 'Deletes a permission group.',
    args: ofGroup,
    run: (context, { vhost, group }) => operationsOf(context).deleteGroup(vhost, group),
  }),
  addGroupMember: action({
    summary: 'Adds a user to a permission group.',
    args: ofMember,
    run: (context, { vhost, group, username }) => operationsOf(context).putMember(vhost, group, username),
  }),
  removeGroupMember: action({
    summary: 'Takes a user out of a permission group.',
    args: ofMember,
    run: (context, { vhost, group, username }) => operationsOf(context).deleteMember(vhost, group, username),
  }),
  setGroupRule: action({
    summary: 'Adds a rule to a permission group, or replaces the one with its identifier.',
    args: ofGroup.extend(ruleSchema.shape),
    run: (context, { vhost, group, ...rule }) => operationsOf(context).putRule(vhost, group, rule),
  }),
  removeGroupRule: action({
    summary: 'Takes a rule out of a permission group.',
    args: ofGroup.extend({ identifier: z.string() }),
    run: (context, { vhost, group, identifier }) =>
      operationsOf(context).deleteRule(vhost, group, identifier),
  }),
};
