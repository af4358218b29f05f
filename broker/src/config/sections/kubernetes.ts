import { z } from 'zod';
import { filePath, refuse } from '../fields.js';

const podName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$/, 'is not the name of a pod');

export const kubernetesSection = z
  .strictObject({
    pod: podName.describe('The pod that this broker runs in.').meta({ examples: ['fleet-0'] }),
    peer: podName
      .describe('The other pod of the pair, in the same namespace.')
      .meta({ examples: ['fleet-1'] }),
    service_account_dir: filePath
      .default('/var/run/secrets/kubernetes.io/serviceaccount')
      .describe("Directory of the service account's `token`, `ca.crt` and `namespace`."),
  })
  .superRefine(({ pod, peer }, context) => {
    if (pod === peer) refuse(context, 'peer', 'must differ from pod');
  })
  .optional()
  .describe(
    'Keeps the label `mercurio.dev/role=active` on the active pod of a standby pair. The operator writes this table.',
  );

export type KubernetesSettings = NonNullable<z.output<typeof kubernetesSection>>;

/** The rule that spans tables. */
export function checkKubernetes(
  config: { readonly kubernetes?: object | undefined; readonly storage: { readonly standby: boolean } },
  context: z.RefinementCtx,
): void {
  if (config.kubernetes && !config.storage.standby)
    refuse(context, 'kubernetes', 'needs [storage] standby = true');
}
