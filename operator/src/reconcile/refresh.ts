import { sha256 } from '../../../broker/src/reload/fingerprint.js';
import { digestOf } from '../build/digest.js';
import { DIRECTORIES, nameFor } from '../build/names.js';
import { secretKeyAt } from '../build/secret-files.js';
import type { Ledger } from '../decide/ledger.js';
import type { Health, Observed } from '../decide/pods.js';
import { CONFIG_MAPS, type Kind, PODS, type Pod, SECRETS } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Broker } from '../resources/kinds.js';
import type { Context } from './context.js';
import { SecretValues } from './secret-values.js';

// The kubelet refreshes a mounted Secret within a minute or two, or at once when its pod changes.
const REFRESH_ANNOTATION = 'mercurio.dev/refresh';
const FIRST_REPEAT_MS = 2000;
const MAX_REPEATS = 5;

/** Changes with any Secret or ConfigMap that a pod mounts. */
function mountsVersion({ metadata: { namespace }, spec }: Pod, view: View): string {
  const versionOf = (kind: Kind, name: string | undefined): string | undefined =>
    name && view.get(kind, { namespace, name })?.metadata.resourceVersion;
  const versions = (spec?.volumes ?? []).flatMap(({ configMap, secret, projected }) => [
    versionOf(CONFIG_MAPS, configMap?.name),
    versionOf(SECRETS, secret?.secretName),
    ...(projected?.sources ?? []).map((source) => versionOf(SECRETS, source.secret?.name)),
  ]);
  return digestOf(versions);
}

async function isBehind(
  broker: Broker,
  { files }: Health,
  ledger: Ledger | undefined,
  values: SecretValues,
): Promise<boolean> {
  if (ledger?.expectedFiles().some(([path, digest]) => files[path] !== digest)) return true;
  const bridges = Object.entries(await values.texts(nameFor(broker, 'bridges')))
    .filter(([file]) => file.endsWith('.toml'))
    .map(([, text]) => sha256(text));
  const loadedBridges = Object.keys(files)
    .filter((path) => path.startsWith(DIRECTORIES.bridges))
    .map((path) => files[path]);
  if (bridges.sort().join() !== loadedBridges.sort().join()) return true;
  for (const [path, digest] of Object.entries(files)) {
    const ref = secretKeyAt(path);
    const value = ref && (await values.optional(ref));
    if (value && sha256(value) !== digest) return true;
  }
  return false;
}

/** Has the kubelet refresh a pod's Secrets when they change. Tells whether the pod has yet to load them. */
export async function refresh(
  { secrets, writer }: Context,
  broker: Broker,
  { pod, health }: Observed,
  ledger: Ledger | undefined,
  view: View,
): Promise<boolean> {
  const { namespace, annotations, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp || !pod.status?.podIP) return false;
  const version = mountsVersion(pod, view);
  const values = new SecretValues(secrets, view, namespace);
  const isLoading = health?.status === 'ok' && (await isBehind(broker, health, ledger, values));
  const [lastVersion, repeats = '0', at = ''] = annotations?.[REFRESH_ANNOTATION]?.split(' ') ?? [];
  // The kubelet may have heard of the pod's change before the Secret's.
  const isRepeatDue =
    isLoading &&
    Number(repeats) < MAX_REPEATS &&
    Date.now() - Date.parse(at) > FIRST_REPEAT_MS * 2 ** Number(repeats);
  if (lastVersion !== version || isRepeatDue) {
    const value = `${version} ${lastVersion === version ? Number(repeats) + 1 : 0} ${new Date().toISOString()}`;
    await writer.patch(PODS, pod, { metadata: { annotations: { [REFRESH_ANNOTATION]: value } } });
  }
  return isLoading;
}
