import { z } from 'zod';
import { dnsLabel, keyedBy, opaque, rules, stringMap } from './schema.js';

// The override lists what it allows, so that no field which Kubernetes adds later gets through. The
// well-known dangers are declared only to be refused, as a client may drop unknown fields in silence.

const AS_IN_A_POD = 'As in a Pod.';

function asInAPod<Shape extends Record<string, z.ZodType>>(
  shape: Shape,
): { [Name in keyof Shape]: z.ZodOptional<Shape[Name]> } {
  const fields = Object.entries(shape).map(([name, field]) => [
    name,
    field.optional().describe(field.description ?? AS_IN_A_POD),
  ]);
  return Object.fromEntries(fields);
}

function refused<T>(field: z.ZodType<T>): z.ZodType<T> {
  return field.meta(rules({ false: 'an override may not set this' })).describe('Refused.');
}

const list = z.array(opaque());
const strings = z.array(z.string());
const nonRootId = z.int().min(1);
const name = dnsLabel().describe('Entries of one name are merged.');

const port = z.object({
  containerPort: z.int().describe(AS_IN_A_POD),
  ...asInAPod({ name: z.string(), protocol: z.string(), hostPort: refused(z.int()) }),
});

const container = z.object({
  name,
  ...asInAPod({
    image: z.string(),
    imagePullPolicy: z.string(),
    command: strings,
    args: strings,
    workingDir: z.string(),
    restartPolicy: z.string(),
    env: list,
    envFrom: list,
    ports: z.array(port).max(32),
    resources: opaque(),
    volumeMounts: list,
    lifecycle: opaque(),
    startupProbe: opaque(),
    readinessProbe: opaque(),
    livenessProbe: opaque(),
    securityContext: z.object(
      asInAPod({
        runAsUser: nonRootId,
        runAsGroup: nonRootId,
        readOnlyRootFilesystem: z.boolean(),
        privileged: refused(z.boolean()),
        allowPrivilegeEscalation: refused(z.boolean()),
        capabilities: refused(opaque()),
      }),
    ),
  }),
});

const volume = z.object({
  name,
  ...asInAPod({
    configMap: opaque(),
    csi: opaque(),
    downwardAPI: opaque(),
    emptyDir: opaque(),
    ephemeral: opaque(),
    image: opaque(),
    persistentVolumeClaim: opaque(),
    projected: opaque(),
    secret: opaque(),
    hostPath: refused(opaque()),
  }),
});

const containers = z.array(container).max(16).meta(keyedBy('name'));

const spec = z.object(
  asInAPod({
    containers: containers.describe('Sidecars, and changes to the container `broker`.'),
    initContainers: containers,
    volumes: z.array(volume).max(64).meta(keyedBy('name')),
    dnsConfig: opaque(),
    dnsPolicy: z.string(),
    hostAliases: list,
    runtimeClassName: z.string(),
    schedulerName: z.string(),
    shareProcessNamespace: z.boolean(),
    terminationGracePeriodSeconds: z.int().min(0),
    securityContext: z.object(
      asInAPod({
        runAsUser: nonRootId,
        runAsGroup: nonRootId,
        fsGroup: nonRootId,
        supplementalGroups: z.array(nonRootId),
      }),
    ),
    serviceAccountName: refused(z.string()),
    serviceAccount: refused(z.string()),
    automountServiceAccountToken: refused(z.boolean()),
    hostNetwork: refused(z.boolean()),
    hostPID: refused(z.boolean()),
    hostIPC: refused(z.boolean()),
  }),
);

export const podTemplate = z
  .object(asInAPod({ metadata: z.object(asInAPod({ labels: stringMap, annotations: stringMap })), spec }))
  .describe(
    "Merged over the broker's pod. It cannot set the service account, host namespaces, host paths or privilege.",
  );

export type PodOverride = z.output<typeof podTemplate>;
