import { bridgeFiles, isFileOf, type Remote } from '../build/bridge-files.js';
import { linkItem } from '../build/definitions.js';
import {
  listenerOf,
  loginOf,
  refusalOf,
  serverNameOf,
  targetOf,
  unavailable,
  vhostOf,
} from '../build/links.js';
import { encodeFiles, hostOf, nameFor, partOf } from '../build/names.js';
import { asProblem, Problem } from '../build/problem.js';
import { type Desired, type Named, SECRETS } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import type { Bridge } from '../resources/bridge.js';
import { BROKERS, type Broker } from '../resources/kinds.js';
import type { SecretKey } from '../resources/schema.js';
import type { Context } from './context.js';
import { ensureKey } from './links.js';
import { SecretValues } from './secret-values.js';

async function outsideRemote(bridge: Bridge, values: SecretValues): Promise<Remote> {
  const { addresses = [], passwordSecretRef, tls, clientId } = bridge;
  const text = async (ref: SecretKey | undefined): Promise<string | undefined> =>
    ref && String(await values.required(ref));
  const name = tls?.certificateSecretName;
  return {
    addresses,
    clientId,
    password: await text(passwordSecretRef),
    tls: tls && {
      serverName: tls.serverName,
      ca: await text(tls.caSecretRef),
      cert: name && (await text({ name, key: 'tls.crt' })),
      key: name && (await text({ name, key: 'tls.key' })),
    },
  };
}

async function linkedRemote(
  context: Context,
  source: Broker,
  bridge: Bridge,
  named: Named,
  view: View,
): Promise<Remote> {
  const target = view.get(BROKERS, named);
  if (target === undefined) throw unavailable(source, named);
  const link = { source, bridge, target };
  const refusal = refusalOf(link);
  if (refusal) throw refusal;
  const { port, tls } = listenerOf(link);
  const key = await ensureKey(context, source, view);
  // The target gives no login for rules that it cannot take, and says nothing of it.
  linkItem(link, key);
  const login = loginOf(link, key);
  // Only what the target shows to every client leaves its namespace.
  const values = new SecretValues(context.secrets, view, named.namespace);
  return {
    ...login,
    username: vhostOf(link) === '/' ? login.username : `${vhostOf(link)}:${login.username}`,
    addresses: [`${hostOf(target)}:${port}`],
    tls: tls && {
      serverName: serverNameOf(link, await values.required({ name: tls.secretName, key: 'tls.crt' })),
      ca: (await values.optional({ name: tls.secretName, key: 'ca.crt' }))?.toString() || undefined,
    },
  };
}

/** Writes the Secret `<name>-bridges`. Gives the problem of each bridge that cannot be set up. */
export async function reconcileBridges(
  context: Context,
  broker: Broker,
  bridges: readonly Bridge[],
  view: View,
): Promise<Map<string, Problem>> {
  const values = new SecretValues(context.secrets, view, broker.metadata.namespace);
  const head = partOf(broker, SECRETS, nameFor(broker, 'bridges'));
  const before = Object.entries(await values.texts(head.metadata.name));
  const files: Record<string, string> = {};
  const problems = new Map<string, Problem>();
  const clientIds = new Set<string>();
  for (const bridge of bridges) {
    try {
      const named = targetOf(broker, bridge);
      const remote = await (named
        ? linkedRemote(context, broker, bridge, named, view)
        : outsideRemote(bridge, values));
      // The broker would refuse all of its bridges over this.
      if (remote.clientId && clientIds.has(remote.clientId)) {
        throw new Problem('InvalidSpec', 'another bridge has its clientId');
      }
      Object.assign(files, bridgeFiles(broker, bridge, remote));
      if (remote.clientId) clientIds.add(remote.clientId);
    } catch (error) {
      problems.set(bridge.name, asProblem(error));
      // Taking it away would discard its queue.
      Object.assign(files, Object.fromEntries(before.filter(([file]) => isFileOf(bridge, file))));
    }
  }
  const data = encodeFiles(Object.fromEntries(Object.entries(files).sort()));
  await context.writer.apply([{ ...head, data } as Desired], view);
  return problems;
}
