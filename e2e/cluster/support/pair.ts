import { expect } from 'vitest';
import { eventually } from './eventually.js';
import type { Namespace } from './namespace.js';

/** The broker of examples/kubernetes/standby-pair.yaml. */
export function pairIn(namespace: Namespace) {
  const change = (spec: object) => namespace.patch('MercurioBroker', 'pair', { spec });

  /** Waits until one pod serves and the other could, by their own word. */
  function roles() {
    return eventually(async () => {
      const pods = await Promise.all(
        ['pair-0', 'pair-1'].map(async (name) => {
          const { metadata, status } = await namespace.get('Pod', name);
          expect([metadata.deletionTimestamp, status.containerStatuses[0].ready]).toEqual([undefined, true]);
          return {
            name,
            uid: metadata.uid,
            labelled: metadata.labels['mercurio.dev/role'],
            ...(await namespace.health(name)),
          };
        }),
      );
      const [active, standby] = pods.sort((left, right) => left.role.localeCompare(right.role));
      expect(active).toMatchObject({ role: 'active', status: 'ok', labelled: 'active' });
      expect(standby).toMatchObject({
        role: 'standby',
        lease: 'peer_alive',
        label: 'ok',
        labelled: undefined,
      });
      return { active, standby };
    });
  }

  /** Sends SIGKILL to the broker, which is the child of the container's init. */
  async function kill(pod: string) {
    const script = 'kill -KILL $(grep -ls "^PPid:.1$" /proc/[0-9]*/status | cut -d/ -f3)';
    // The command may die with its container.
    await namespace.kubectl('exec', pod, '--', 'sh', '-c', script).catch(() => {});
    await eventually(async () => {
      const [{ state, lastState }] = (await namespace.get('Pod', pod)).status.containerStatuses;
      expect((state.terminated ?? lastState.terminated).exitCode).toBe(137);
    });
  }

  return { change, roles, kill };
}
