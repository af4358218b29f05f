import { expect, test } from 'vitest';
import { clientsIn } from '../support/clients.js';
import { eventually } from '../support/eventually.js';
import { resource, restrictedNamespace } from '../support/namespace.js';
import { pairIn } from '../support/pair.js';
import { startPostgres } from '../support/postgres.js';
import { startTraffic } from '../support/traffic.js';
import { rounds, timeMs } from './figures.js';

const namespace = restrictedNamespace('bench');
const clients = clientsIn(namespace);

test('apply to Ready', async () => {
  await rounds('an empty MercurioBroker, apply to Ready', (index) =>
    timeMs(async () => {
      await namespace.apply(resource('MercurioBroker', `new-${index}`, {}));
      await namespace.reaches('MercurioBroker', `new-${index}`, { Ready: 'Serving' });
    }),
  );
  const brokerRef = { name: 'new-0' };
  await rounds('a MercurioUser, apply to Ready', (index) =>
    timeMs(async () => {
      await namespace.apply(resource('MercurioUser', `user-${index}`, { brokerRef }));
      await namespace.loaded('MercurioUser', `user-${index}`);
    }),
  );
  await rounds('a MercurioUser, delete to disconnected', async (index) => {
    const { client } = await clients.connectAs(`user-${index}-credentials`, brokerRef.name);
    return timeMs(async () => {
      await namespace.delete('MercurioUser', `user-${index}`);
      await eventually(() => expect(client.connected).toBe(false));
    });
  });
  await namespace.kubectl('delete', 'mercuriobrokers', '--all', '--cascade=foreground');
});

test('failover', async () => {
  const { change, roles, kill } = pairIn(namespace);
  await startPostgres(namespace, 'pair-db');
  await namespace.kubectl('apply', '-f', 'examples/kubernetes/standby-pair.yaml');
  await namespace.settled('pair');
  const traffic = await startTraffic(clients, 'pair');
  const causes = {
    deleted: (pod: string) => namespace.delete('Pod', pod),
    killed: kill,
    'replaced by a rollout': (_pod: string, index: number) =>
      change({ config: { server: { max_inflight: 100 + index } } }),
  };
  for (const [name, cause] of Object.entries(causes)) {
    await rounds(`longest silence when the active pod is ${name}`, async (index) => {
      const { active } = await roles();
      await traffic.flowing();
      await cause(active.name, index);
      await eventually(async () => expect((await roles()).active.epoch).toBeGreaterThan(active.epoch));
      return traffic.flowing();
    });
  }
  traffic.stop();
});
