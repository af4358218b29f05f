import type {
  V1ConfigMap,
  V1ObjectMeta,
  V1PersistentVolumeClaim,
  V1Pod,
  V1Secret,
  V1Service,
  V1StatefulSet,
} from '@kubernetes/client-node';

export interface Named {
  readonly namespace: string;
  readonly name: string;
}

export interface Metadata extends Omit<V1ObjectMeta, keyof Named | `${string}Timestamp`>, Named {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly creationTimestamp: string;
  readonly deletionTimestamp?: string;
}

/** An object as the API server sends it. */
export type Stored<T = unknown> = Omit<T, 'metadata'> & { metadata: Metadata };

/** An object as the operator wants it. */
export type Desired<T = unknown> = Omit<T, 'metadata'> & {
  apiVersion: string;
  kind: string;
  metadata: V1ObjectMeta & Named;
};

export interface Kind<T = Stored> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  /** Never set: it carries the type of the kind's objects. */
  readonly example?: T;
}

function kindOf<T = unknown>(apiVersion: string, kind: string): Kind<Stored<T>> {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s` };
}

export const SECRETS = kindOf<V1Secret>('v1', 'Secret');
export const CONFIG_MAPS = kindOf<V1ConfigMap>('v1', 'ConfigMap');
export const SERVICES = kindOf<V1Service>('v1', 'Service');
export const SERVICE_ACCOUNTS = kindOf('v1', 'ServiceAccount');
export const CLAIMS = kindOf<V1PersistentVolumeClaim>('v1', 'PersistentVolumeClaim');
export const PODS = kindOf<V1Pod>('v1', 'Pod');
export const EVENTS = kindOf('v1', 'Event');
export const STATEFUL_SETS = kindOf<V1StatefulSet>('apps/v1', 'StatefulSet');
export const BUDGETS = kindOf('policy/v1', 'PodDisruptionBudget');
export const ROLES = kindOf('rbac.authorization.k8s.io/v1', 'Role');
export const ROLE_BINDINGS = kindOf('rbac.authorization.k8s.io/v1', 'RoleBinding');
export const LEASES = kindOf('coordination.k8s.io/v1', 'Lease');

export type Pod = Stored<V1Pod>;

export function typeOf({ apiVersion, kind }: Kind<unknown>): { apiVersion: string; kind: string } {
  return { apiVersion, kind };
}

/** The URL path of an object, of a namespace's objects, or with no namespace of the cluster's. */
export function pathOf({ apiVersion, plural }: Kind<unknown>, namespace?: string, name?: string): string {
  const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join('/');
}

export function keyOf({ namespace, name }: Named): string {
  return `${namespace}/${name}`;
}

export function nameOf(key: string): Named {
  const [namespace = '', name = ''] = key.split('/');
  return { namespace, name };
}

/** Oldest first, which settles who keeps a name that two resources claim. */
export function byAge({ metadata: left }: Stored, { metadata: right }: Stored): number {
  const [first, second] = [left.creationTimestamp + left.name, right.creationTimestamp + right.name];
  return Number(first > second) - Number(first < second);
}
