import type { V1Container, V1PodSpec, V1PodTemplateSpec } from '@kubernetes/client-node';
import type { PodOverride } from '../resources/pod-template.js';
import { Problem } from './problem.js';

type Fields = Record<string, unknown>;

/** The lists that are merged entry by entry, each with the field that tells its entries apart. */
const MERGE_KEYS: Readonly<Record<string, string>> = {
  containers: 'name',
  initContainers: 'name',
  env: 'name',
  volumeMounts: 'mountPath',
  ports: 'containerPort',
  volumes: 'name',
};

/** The old way to switch AppArmor or seccomp off. */
const SECURITY_ANNOTATION = /^[^/]*\.security\.(alpha|beta)\.kubernetes\.io\//;

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function mergeList(base: Fields[], override: Fields[], field: string): unknown[] {
  const key = MERGE_KEYS[field] as string;
  const byKey = new Map<unknown, unknown>(base.map((entry) => [entry[key], entry]));
  for (const entry of override) {
    // A volume or a variable has one source, so two cannot be blended.
    byKey.set(entry[key], field.endsWith('ontainers') ? merge(byKey.get(entry[key]), entry, '') : entry);
  }
  return [...byKey.values()];
}

function merge(base: unknown, override: unknown, field: string): unknown {
  if (Array.isArray(base) && Array.isArray(override) && Object.hasOwn(MERGE_KEYS, field)) {
    return mergeList(base, override, field);
  }
  if (!isFields(base) || !isFields(override)) return override;
  const merged = Object.entries(override).map(([name, value]) => [name, merge(base[name], value, name)]);
  return { ...base, ...Object.fromEntries(merged) };
}

function restricted(container: V1Container): V1Container {
  return {
    ...container,
    securityContext: {
      readOnlyRootFilesystem: true,
      ...container.securityContext,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
    },
  };
}

/** The CRD limits what an override can hold. Every container that results meets the level `restricted`. */
export function overridden(template: V1PodTemplateSpec, override: PodOverride = {}): V1PodTemplateSpec {
  const { labels = {}, annotations = {} } = override.metadata ?? {};
  const isReserved = (label: string): boolean =>
    label.startsWith('mercurio.dev/') || Object.hasOwn(template.metadata?.labels ?? {}, label);
  const refused =
    Object.keys(labels).find(isReserved) ??
    Object.keys(annotations).find((key) => SECURITY_ANNOTATION.test(key));
  if (refused) throw new Problem('InvalidSpec', `spec.podTemplate.metadata may not set ${refused}`);
  const merged = merge(template, override, '') as V1PodTemplateSpec & { spec: V1PodSpec };
  const { containers, initContainers } = merged.spec;
  return {
    ...merged,
    spec: {
      ...merged.spec,
      containers: containers.map(restricted),
      initContainers: initContainers?.map(restricted),
    },
  };
}
