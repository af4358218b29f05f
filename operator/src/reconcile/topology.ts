import { type Wiring, wiredBridges } from '../build/topology.js';
import { type Cause, finding } from '../decide/conditions.js';
import type { Named } from '../kube/objects.js';
import type { View } from '../kube/view.js';
import { BROKERS, TOPOLOGIES } from '../resources/kinds.js';
import type { Context } from './context.js';
import type { Outcome } from './controller.js';
import { wiringsOf } from './links.js';
import { report } from './status.js';

const CONNECTED: Cause = { reason: 'Connected', message: 'every bridge is connected' };
const NO_BROKERS: Cause = { reason: 'NoBrokers', message: 'it selects fewer than two brokers' };

/** For each bridge of a topology, why it is not connected, if it is not. */
function faultsOf(wiring: Wiring, namespace: string, view: View): (Cause | undefined)[] {
  return wiring.members.flatMap((member) => {
    const statuses = view.get(BROKERS, { namespace, name: member }, true)?.status?.bridges;
    return wiredBridges(wiring, member).map(({ name, brokerRef }) => {
      const { state, message = 'it is not running yet' } = statuses?.find((each) => each.name === name) ?? {};
      const reason = state === 'Invalid' ? 'InvalidBridge' : 'Connecting';
      return state === 'Connected'
        ? undefined
        : { reason, message: `${member} to ${brokerRef?.name}: ${message}` };
    });
  });
}

/** Only reports: each broker's own pass gives it the bridges of its topologies. */
export async function reconcileTopology({ writer }: Context, named: Named, view: View): Promise<Outcome> {
  const wiring = wiringsOf(named.namespace, view).find(
    ({ topology }) => topology.metadata.name === named.name,
  );
  if (wiring === undefined) return 'gone';
  const links = faultsOf(wiring, named.namespace, view);
  const faults = links.flatMap((fault) => fault ?? []);
  const worst = faults.find(({ reason }) => reason === 'InvalidBridge') ?? faults[0];
  const cause = wiring.problem ?? worst ?? (links.length === 0 ? NO_BROKERS : CONNECTED);
  const found = {
    findings: [finding('Ready', cause === CONNECTED, cause)],
    fields: { brokers: wiring.members, links: `${links.length - faults.length}/${links.length}` },
  };
  await report(writer, TOPOLOGIES, wiring.topology, found, ({ status, reason }) =>
    status === 'True' ? 'Normal' : reason === 'Connecting' ? undefined : 'Warning',
  );
  return undefined;
}
