import type {
  V1PersistentVolumeClaim,
  V1PodDisruptionBudget,
  V1PodTemplateSpec,
  V1Role,
  V1RoleBinding,
  V1ServiceAccount,
  V1StatefulSet,
} from '@kubernetes/client-node';
import {
  BUDGETS,
  CLAIMS,
  type Desired,
  ROLE_BINDINGS,
  ROLES,
  SERVICE_ACCOUNTS,
  STATEFUL_SETS,
} from '../kube/objects.js';
import type { Broker } from '../resources/kinds.js';
import type { SecretKey } from '../resources/schema.js';
import { desiredConfig } from './config.js';
import { nameFor, partOf, podNames, podSelector } from './names.js';
import { type PodDefaults, podTemplateOf } from './pod.js';
import { SecretFiles } from './secret-files.js';
import { desiredInnerServices, desiredService } from './services.js';

export interface Workload {
  /** Each comes after those that it needs. */
  readonly objects: readonly Desired[];
  readonly claim: Desired | undefined;
  /** The one that clients connect to. */
  readonly service: Desired;
  readonly template: V1PodTemplateSpec;
  /** The keys of users' Secrets without which no pod could start. */
  readonly secretKeys: readonly SecretKey[];
}

function desiredAccount(broker: Broker): Desired<V1ServiceAccount> {
  return {
    ...partOf(broker, SERVICE_ACCOUNTS, nameFor(broker, 'broker')),
    automountServiceAccountToken: false,
  };
}

function desiredClaim(broker: Broker): Desired<V1PersistentVolumeClaim> {
  const { size, storageClassName } = broker.spec.storage.volume;
  const head = partOf(broker, CLAIMS, nameFor(broker, 'data'));
  return {
    ...head,
    // With no owner it outlives the broker, and a new broker of the same name takes it up.
    metadata: { ...head.metadata, ownerReferences: undefined },
    spec: { accessModes: ['ReadWriteOnce'], storageClassName, resources: { requests: { storage: size } } },
  };
}

function desiredForPair(
  broker: Broker,
): [Desired<V1Role>, Desired<V1RoleBinding>, Desired<V1PodDisruptionBudget>] {
  const name = nameFor(broker, 'broker');
  return [
    {
      ...partOf(broker, ROLES, name),
      rules: [
        { apiGroups: [''], resources: ['pods'], resourceNames: podNames(broker), verbs: ['get', 'patch'] },
      ],
    },
    {
      ...partOf(broker, ROLE_BINDINGS, name),
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
      subjects: [{ kind: 'ServiceAccount', name, namespace: broker.metadata.namespace }],
    },
    {
      ...partOf(broker, BUDGETS, broker.metadata.name),
      spec: {
        selector: { matchLabels: podSelector(broker) },
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: 'AlwaysAllow',
      },
    },
  ];
}

function desiredStatefulSet(broker: Broker, template: V1PodTemplateSpec): Desired<V1StatefulSet> {
  return {
    ...partOf(broker, STATEFUL_SETS, broker.metadata.name),
    spec: {
      replicas: podNames(broker).length,
      serviceName: nameFor(broker, 'pods'),
      selector: { matchLabels: podSelector(broker) },
      podManagementPolicy: 'Parallel',
      // The operator replaces the pods, since only it knows which one serves.
      updateStrategy: { type: 'OnDelete' },
      revisionHistoryLimit: 2,
      template,
    },
  };
}

/** Throws a problem if the broker would refuse the configuration. */
export function workloadOf(broker: Broker, defaults: PodDefaults): Workload {
  const files = new SecretFiles();
  const config = desiredConfig(broker, defaults.isIpv6, files);
  const template = podTemplateOf(broker, defaults, config.metadata.name, files);
  const objects = [
    config,
    desiredAccount(broker),
    ...(broker.spec.standby ? desiredForPair(broker) : []),
    desiredStatefulSet(broker, template),
    ...desiredInnerServices(broker),
  ];
  const claim = broker.spec.storage.backend === 'sqlite' ? desiredClaim(broker) : undefined;
  return { objects, claim, service: desiredService(broker), template, secretKeys: files.refs() };
}
