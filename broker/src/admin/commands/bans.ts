import { z } from 'zod';
import { BAN_TYPES } from '../../access/bans.js';
import { action, query } from './define.js';
import { PAGE, pageOf, TOTAL, unixSeconds } from './fields.js';

const target = z.strictObject({
  type: z.enum(BAN_TYPES),
  value: z.string().min(1).max(65_535).describe('For an address, an IP address or a CIDR block'),
  prefix: z.boolean().default(false),
});

export const BAN_COMMANDS = {
  listBans: query({
    summary: 'Lists the bans in force, oldest first.',
    args: z.strictObject(PAGE),
    result: z.object({
      ...TOTAL,
      bans: z.array(
        target.extend({
          reason: z.string().nullable(),
          createdAt: unixSeconds,
          expiresAt: unixSeconds.nullable(),
        }),
      ),
    }),
    run({ serving }, page) {
      const all = serving().access.bans.list();
      return { totalCount: all.length, bans: pageOf(all, page) };
    },
  }),
  addBan: action({
    summary: 'Bans a client id, user or address, and disconnects those it matches.',
    args: target.extend({
      duration: z.int().min(1).max(0xffff_ffff).optional().describe('Seconds; for ever without it'),
      reason: z.string().max(1024).optional(),
    }),
    run: ({ serving }, { duration, reason, ...banned }) =>
      serving().access.bans.add(banned, duration, reason),
  }),
  removeBan: action({
    summary: 'Lifts a ban.',
    args: target,
    run: ({ serving }, banned) => serving().access.bans.remove(banned),
  }),
};
