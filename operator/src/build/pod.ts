import type {
  V1Container,
  V1Pod,
  V1PodSpec,
  V1PodTemplateSpec,
  V1TopologySpreadConstraint,
  V1Volume,
  V1VolumeMount,
} from '@kubernetes/client-node';
import { type Desired, PODS } from '../kube/objects.js';
import type { Broker } from '../resources/kinds.js';
import { MANAGEMENT_PORT, MONITORING_PORT } from '../resources/listener.js';
import { DYNAMIC_SECURITY_FILE } from './auth.js';
import {
  BROKER_CONTAINER,
  DIRECTORIES,
  labelsOf,
  NAME_LABEL,
  nameFor,
  partOf,
  podNames,
  podSelector,
  ROLE_LABEL,
} from './names.js';
import { overridden } from './override.js';
import { PART_FILE, PART_NUMBERS, partFileName } from './parts.js';
import { pluginMounts, pluginVolumes } from './plugins.js';
import type { SecretFiles } from './secret-files.js';

/** What a broker gets from the operator's installation. */
export interface PodDefaults {
  readonly image: string;
  readonly imagePullPolicy?: string;
  readonly imagePullSecrets: readonly string[];
  readonly isIpv6: boolean;
}

export const CHECKED_ANNOTATION = 'mercurio.dev/checks';

const IMAGE_GROUP = 1000;
const OWNER_AND_GROUP_READ = 0o440;
const FIRST_UNPRIVILEGED_PORT = 1024;
const DEFAULT_RESOURCES = { requests: { cpu: '50m', memory: '256Mi' }, limits: { memory: '1Gi' } };

function commandFor(pod: string): string[] {
  return ['mercuriod', '--config', `${DIRECTORIES.config}/${pod}.toml`];
}

function volumesOf(broker: Broker, configName: string, files: SecretFiles): [V1Volume, V1VolumeMount][] {
  const defaultMode = OWNER_AND_GROUP_READ;
  // All parts are listed from the start, so that one more needs no restart.
  const parts = PART_NUMBERS.map((part) => ({
    secret: {
      name: nameFor(broker, `access-${part}`),
      optional: part > 0,
      items: [{ key: PART_FILE, path: partFileName(part) }],
    },
  }));
  const isDurable = broker.spec.storage.backend === 'sqlite';
  const sources: Record<keyof typeof DIRECTORIES | 'run' | 'tmp', Omit<V1Volume, 'name'>> = {
    config: { configMap: { name: configName } },
    secrets: { projected: { defaultMode, sources: files.projections() } },
    access: { projected: { defaultMode, sources: parts } },
    bridges: { secret: { defaultMode, secretName: nameFor(broker, 'bridges') } },
    data: isDurable ? { persistentVolumeClaim: { claimName: nameFor(broker, 'data') } } : { emptyDir: {} },
    // The admin socket refuses a directory that others could replace, and only this kind is sticky.
    run: { emptyDir: { medium: 'Memory', sizeLimit: '1Mi' } },
    tmp: { emptyDir: {} },
  };
  return Object.entries(sources).map(([name, source]) => [
    { name, ...source },
    { name, mountPath: DIRECTORIES[name as keyof typeof DIRECTORIES] ?? `/${name}` },
  ]);
}

function spreadOf(broker: Broker): V1TopologySpreadConstraint[] {
  // With taints honoured, a cordoned node is no place to spread to, so a drain never leaves a pod pending.
  const common = {
    maxSkew: 1,
    labelSelector: { matchLabels: podSelector(broker) },
    nodeTaintsPolicy: 'Honor',
  };
  return [
    { ...common, topologyKey: 'kubernetes.io/hostname', whenUnsatisfiable: 'DoNotSchedule' },
    { ...common, topologyKey: 'topology.kubernetes.io/zone', whenUnsatisfiable: 'ScheduleAnyway' },
  ];
}

function brokerContainer({ spec }: Broker, common: Partial<V1Container>): V1Container {
  return {
    ...common,
    name: BROKER_CONTAINER,
    args: commandFor('$(POD_NAME)'),
    env: [{ name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    ports: [
      ...spec.listeners.map(({ name, port }) => ({ name, containerPort: port })),
      { name: 'monitoring', containerPort: MONITORING_PORT },
      { name: 'management', containerPort: MANAGEMENT_PORT },
    ],
    readinessProbe: {
      httpGet: { path: '/healthz?ready', port: 'monitoring' },
      periodSeconds: 1,
      timeoutSeconds: 3,
      failureThreshold: 5,
    },
    livenessProbe: {
      httpGet: { path: '/healthz', port: 'monitoring' },
      timeoutSeconds: 5,
      failureThreshold: 6,
    },
    terminationMessagePolicy: 'FallbackToLogsOnError',
  };
}

function dynamicSecuritySeed(seedPath: string, common: Partial<V1Container>): V1Container {
  const copyOnce = '[ -e "$2" ] || { install -m 600 "$1" "$2.new" && mv "$2.new" "$2"; }';
  return { ...common, name: 'seed', args: ['sh', '-c', copyOnce, 'sh', seedPath, DYNAMIC_SECURITY_FILE] };
}

export function podTemplateOf(
  broker: Broker,
  defaults: PodDefaults,
  configName: string,
  files: SecretFiles,
): V1PodTemplateSpec {
  const { spec } = broker;
  const seedPath = files.path(spec.auth?.dynamicSecuritySecretRef);
  const volumes = volumesOf(broker, configName, files);
  const common = {
    image: spec.image ?? defaults.image,
    imagePullPolicy: spec.imagePullPolicy ?? defaults.imagePullPolicy,
    resources: spec.resources ?? DEFAULT_RESOURCES,
    volumeMounts: [...volumes.map(([, mount]) => mount), ...pluginMounts(spec)],
  };
  const hasLowPort = spec.listeners.some(({ port }) => port < FIRST_UNPRIVILEGED_PORT);
  const template: V1PodTemplateSpec = {
    // In a pair, the pod that wins the database labels itself.
    metadata: { labels: { ...labelsOf(broker), ...(!spec.standby && { [ROLE_LABEL]: 'active' }) } },
    spec: {
      serviceAccountName: nameFor(broker, 'broker'),
      automountServiceAccountToken: spec.standby,
      enableServiceLinks: false,
      securityContext: {
        runAsNonRoot: true,
        fsGroup: IMAGE_GROUP,
        fsGroupChangePolicy: 'OnRootMismatch',
        seccompProfile: { type: 'RuntimeDefault' },
        sysctls: hasLowPort ? [{ name: 'net.ipv4.ip_unprivileged_port_start', value: '0' }] : undefined,
      },
      initContainers: seedPath ? [dynamicSecuritySeed(seedPath, common)] : undefined,
      containers: [brokerContainer(broker, common)],
      volumes: [...volumes.map(([volume]) => volume), ...pluginVolumes(spec)],
      imagePullSecrets: spec.imagePullSecrets ?? defaults.imagePullSecrets.map((name) => ({ name })),
      nodeSelector: spec.nodeSelector,
      tolerations: spec.tolerations,
      affinity: spec.affinity,
      topologySpreadConstraints:
        spec.topologySpreadConstraints ?? (spec.standby ? spreadOf(broker) : undefined),
      priorityClassName: spec.priorityClassName,
    },
  };
  return overridden(template, spec.podTemplate);
}

/**
 * Runs `mercuriod --check` as a new pod would start, but away from the data and from every Service.
 * On the node of the pod that it is to replace, it also fetches the image ahead of the restart.
 */
export function desiredCheckPod(
  broker: Broker,
  template: V1PodTemplateSpec,
  nodeName: string | undefined,
  subject: string,
): Desired<V1Pod> {
  const head = partOf(broker, PODS, nameFor(broker, 'check'));
  const spec = template.spec as V1PodSpec;
  // A node admits a pod only if it has room for its requests, beside the pod that still serves.
  const modest = (container: V1Container): V1Container => ({
    ...container,
    resources: { limits: container.resources?.limits, requests: { cpu: '1m', memory: '16Mi' } },
  });
  const { readinessProbe, livenessProbe, startupProbe, lifecycle, ports, ...container } = spec
    .containers[0] as V1Container;
  const { [ROLE_LABEL]: role, ...labels } = template.metadata?.labels ?? {};
  return {
    ...head,
    metadata: {
      ...head.metadata,
      labels: { ...labels, [NAME_LABEL]: 'mercurio-check' },
      annotations: { ...template.metadata?.annotations, [CHECKED_ANNOTATION]: subject },
    },
    spec: {
      ...spec,
      nodeName,
      nodeSelector: undefined,
      affinity: undefined,
      restartPolicy: 'Never',
      initContainers: spec.initContainers?.map(modest),
      containers: [modest({ ...container, args: [...commandFor(podNames(broker)[0] as string), '--check'] })],
      volumes: spec.volumes?.map((volume) =>
        volume.name === 'data' ? { name: 'data', emptyDir: {} } : volume,
      ),
    },
  };
}
