import { z } from 'zod';
import { seconds } from '../fields.js';
import { accessOptions } from './auth.js';
import { checkMainListener, mainListenerOptions } from './listeners.js';
import { checkRates, sessionOptions } from './sessions.js';

export const serverSection = z
  .strictObject({
    ...mainListenerOptions,
    ...sessionOptions,
    ...accessOptions,
    sys_interval: seconds()
      .default(10)
      .describe('Seconds between updates of `$SYS`; 0 publishes nothing there.'),
    watch_files: z
      .boolean()
      .default(true)
      .describe('Reload certificates, keys and access files when they change, without waiting for SIGHUP.'),
  })
  .superRefine(checkRates)
  .superRefine(checkMainListener)
  .prefault({})
  .describe('The main listener, and the limits and behaviour of the whole broker.');
