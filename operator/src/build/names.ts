import { type Desired, type Kind, type Stored, typeOf } from '../kube/objects.js';
import { BROKERS, type Broker } from '../resources/kinds.js';

export const MANAGER = 'mercurio-operator';
export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const NAME_LABEL = 'app.kubernetes.io/name';
export const BROKER_LABEL = 'mercurio.dev/broker';
export const ROLE_LABEL = 'mercurio.dev/role';
export const PAUSED_ANNOTATION = 'mercurio.dev/paused';

export const BROKER_CONTAINER = 'broker';

/** Where a pod has its files. */
export const DIRECTORIES = {
  config: '/etc/mercurio/config',
  secrets: '/etc/mercurio/secrets',
  access: '/etc/mercurio/access',
  bridges: '/etc/mercurio/bridges',
  data: '/var/lib/mercurio',
} as const;

type Suffix =
  | 'admin'
  | 'bridge-key'
  | 'bridges'
  | 'broker'
  | 'check'
  | 'data'
  | 'management'
  | 'pods'
  | `access-${number}`
  | `config-${string}`;

export function nameFor({ metadata }: Broker, suffix: Suffix): string {
  return `${metadata.name}-${suffix}`;
}

export function podNames({ metadata, spec }: Broker): string[] {
  return (spec.standby ? [0, 1] : [0]).map((ordinal) => `${metadata.name}-${ordinal}`);
}

export function hostOf({ metadata }: Broker): string {
  return `${metadata.name}.${metadata.namespace}.svc`;
}

export function podSelector({ metadata }: Broker): Record<string, string> {
  return { [NAME_LABEL]: 'mercurio', [BROKER_LABEL]: metadata.name };
}

export function labelsOf(broker: Broker): Record<string, string> {
  return {
    ...podSelector(broker),
    'app.kubernetes.io/instance': broker.metadata.name,
    [MANAGED_BY_LABEL]: MANAGER,
  };
}

/** The head of an object that is deleted with its owner. */
export function ownedBy(ownerKind: Kind<unknown>, owner: Stored, kind: Kind<unknown>, name: string): Desired {
  const { namespace, uid } = owner.metadata;
  const ownerReferences = [{ ...typeOf(ownerKind), name: owner.metadata.name, uid, controller: true }];
  const labels = { [MANAGED_BY_LABEL]: MANAGER };
  return { ...typeOf(kind), metadata: { namespace, name, labels, ownerReferences } };
}

export function partOf(broker: Broker, kind: Kind<unknown>, name: string): Desired {
  const head = ownedBy(BROKERS, broker, kind, name);
  return { ...head, metadata: { ...head.metadata, labels: labelsOf(broker) } };
}

/**
 * Whether an object is the one that the operator made under this head. An owner counts by name, and
 * its absence is no obstacle, so that a resource that is made anew or restored finds its objects.
 */
export function isOurs({ metadata: live }: Stored, { metadata: wanted }: Desired): boolean {
  const controller = live.ownerReferences?.find((owner) => owner.controller);
  const [owner] = wanted.ownerReferences ?? [];
  return (
    live.labels?.[MANAGED_BY_LABEL] === MANAGER &&
    live.labels[BROKER_LABEL] === wanted.labels?.[BROKER_LABEL] &&
    (controller === undefined || (controller.kind === owner?.kind && controller.name === owner.name))
  );
}

export function encodeFiles(files: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(files).map(([name, text]) => [name, Buffer.from(text).toString('base64')]),
  );
}
