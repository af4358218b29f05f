import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { expect, test, vi } from 'vitest';
import { eventually } from '../support/eventually.js';
import { resource, restrictedNamespace, secret } from '../support/namespace.js';
import { operatorMetrics, READS, scaleOperator, WRITES } from '../support/operator.js';
import { rounds, seconds, timeMs } from './figures.js';

const BROKERS = 100;
const USERS = 2000;
const IDLE_MS = 60_000;
/** No scheduler has this name and no volume this class, so only the control plane works. */
const NEVER_RUNS = {
  podTemplate: { spec: { schedulerName: 'none' } },
  storage: { volume: { storageClassName: 'none' } },
};

const namespace = restrictedNamespace('scale');

function* objects() {
  for (let index = 0; index < BROKERS; index++) {
    const rules = [{ pattern: 'devices/{username}/#', read: true, write: true }];
    yield resource('MercurioBroker', `broker-${index}`, NEVER_RUNS);
    yield resource('MercurioPermissionGroup', `group-${index}`, {
      brokerRef: { name: `broker-${index}` },
      rules,
    });
  }
  for (let index = 0; index < USERS; index++) {
    const name = `user-${index}`;
    const spec = { brokerRef: { name: `broker-${index % BROKERS}` }, groups: [`group-${index % BROKERS}`] };
    const hasOwnPassword = index < USERS / 2;
    if (hasOwnPassword) yield secret(name, { password: `password of ${name}` });
    yield resource('MercurioUser', name, hasOwnPassword ? { ...spec, passwordSecretRef: { name } } : spec);
  }
}

/** Waits until the operator has had nothing to do for longer than it ever puts a write off. */
async function untilQuiet(): Promise<number> {
  let [requests, changedAtMs] = [-1, 0];
  const isQuiet = async () => {
    const metric = await operatorMetrics();
    const now = metric(WRITES) + metric(READS);
    if (now !== requests) [requests, changedAtMs] = [now, performance.now()];
    return performance.now() - changedAtMs > 8000;
  };
  await vi.waitUntil(isQuiet, { timeout: 800_000, interval: 1000 });
  return changedAtMs;
}

/** Prints what the operator used during some work. The work gives the time at which it was over. */
async function usage(what: string, work: () => Promise<number>, isNewProcess = false) {
  const before = isNewProcess ? () => 0 : await operatorMetrics();
  const startMs = performance.now();
  const endMs = await work();
  const after = await operatorMetrics();
  const used = (pattern: RegExp) => after(pattern) - before(pattern);
  const memory = Math.round(after(/^process_resident_memory_bytes/) / 2 ** 20);
  const cpu = used(/^process_cpu_seconds_total/).toFixed(1);
  console.log(
    `${what}: ${seconds(endMs - startMs)}, ${used(READS)} reads, ${used(WRITES)} writes, ${cpu} s of CPU, ${memory} MiB`,
  );
}

test(`${BROKERS} brokers and ${USERS} users`, async () => {
  await usage('with nothing to do', untilQuiet);
  await usage('creating them', async () => {
    const limit = pLimit(8);
    await Promise.all([...objects()].map((object) => limit(() => namespace.apply(object))));
    return untilQuiet();
  });
  const parts = (await namespace.list('Secret')).filter(({ metadata }) => metadata.name.includes('-access-'));
  const logins = parts.flatMap(({ data }) => JSON.parse(atob(data['definitions.json'])).users);
  expect(logins).toHaveLength(USERS + BROKERS);
  await usage('idle', () => sleep(IDLE_MS).then(() => performance.now()));
  await rounds("a user, delete to gone from its broker's definitions", (index) =>
    timeMs(async () => {
      await namespace.delete('MercurioUser', `user-${index}`);
      await eventually(async () => {
        expect((await namespace.secretData(`broker-${index}-access-0`))['definitions.json']).not.toContain(
          `"user-${index}"`,
        );
      });
    }),
  );
  await scaleOperator(0);
  await usage('starting anew', () => scaleOperator(1).then(untilQuiet), true);
});
