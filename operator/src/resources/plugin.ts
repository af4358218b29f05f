import { z } from 'zod';
import { Options } from './options.js';
import { dataKey, dnsLabel, exactlyOne, objectName, rules } from './schema.js';

export const pluginOptions = Options.all.table('plugins').except('name');

export const plugin = z
  .object({
    name: dnsLabel(50).describe('Names it in logs, metrics, `$CONTROL/<name>/...` and listeners.'),
    configMapRef: z
      .object({
        name: objectName.describe('A ConfigMap in this namespace.'),
        key: dataKey.default('plugin.wasm').describe('The key within its `binaryData`.'),
      })
      .optional()
      .describe('Holds a component of up to 1 MiB. A change is loaded without a restart.'),
    volume: z
      .object({
        name: dnsLabel().describe('One of `podTemplate.spec.volumes`.'),
        path: z
          .string()
          .min(1)
          .max(1024)
          .meta(rules({ "!self.startsWith('/') && !self.contains('..')": 'must lie within the volume' }))
          .describe('The file within it.'),
      })
      .optional()
      .describe('Holds a component of any size.'),
    ...pluginOptions.camelFields(),
  })
  .meta(rules(exactlyOne('configMapRef', 'volume')));

export type Plugin = z.output<typeof plugin>;
