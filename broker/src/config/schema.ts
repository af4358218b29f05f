import { z } from 'zod';
import { filePath } from './fields.js';
import { adminSection } from './sections/admin.js';
import { authSection, checkAccess } from './sections/auth.js';
import { bridgesSection } from './sections/bridges.js';
import { checkKubernetes, kubernetesSection } from './sections/kubernetes.js';
import { listenersSection } from './sections/listeners.js';
import { loggingSection } from './sections/logging.js';
import { managementSection } from './sections/management.js';
import { monitoringSection } from './sections/monitoring.js';
import { checkPlugins, pluginsSection } from './sections/plugins.js';
import { serverSection } from './sections/server.js';
import { storageSection } from './sections/storage.js';

/** Gives the validation, the types, the reference in the docs and the sample file. */
export const configSchema = z
  .strictObject({
    include_dir: filePath
      .optional()
      .describe('Directory of further `*.toml` files, merged into this one in the order of their names.')
      .meta({ examples: ['/etc/mercurio/conf.d'] }),
    server: serverSection,
    storage: storageSection,
    auth: authSection,
    listeners: listenersSection,
    bridges: bridgesSection,
    plugins: pluginsSection,
    logging: loggingSection,
    monitoring: monitoringSection,
    management: managementSection,
    admin: adminSection,
    kubernetes: kubernetesSection,
  })
  .superRefine(checkAccess)
  .superRefine(checkPlugins)
  .superRefine(checkKubernetes);

export type Config = z.output<typeof configSchema>;
