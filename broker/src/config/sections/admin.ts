import { z } from 'zod';

export const adminSection = z
  .strictObject({
    socket: z
      .literal('', { error: 'this version has no admin socket, so only "" (off) is valid' })
      .default('')
      .describe('This version has no admin socket, so the one valid value is `""`, which means off.'),
  })
  .prefault({})
  .describe('Local administration.');
