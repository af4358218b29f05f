import { expect, test } from 'vitest';
import { describePostgres, untilHealth } from '../storage/databases.js';
import { Authority } from '../support/certificates.js';
import { type Owner, prepareBroker, until } from '../support/index.js';
import { MockApiServer, ROLE } from './api-server.js';

describePostgres('the role label', (newDatabase) => {
  /** Pods `a` and `b`, whose brokers have not started. Each broker's token is its pod's name. */
  async function preparePair(owner: Owner, leaseTimeout = 60) {
    const api = await new MockApiServer().start(owner);
    const storage = { ...(await newDatabase()).storage, standby: true, lease_timeout: leaseTimeout };
    const prepare = (pod: string, peer: string) => {
      api.put(pod, { app: 'fleet' });
      return prepareBroker(
        { storage, kubernetes: { pod, peer, service_account_dir: 'account' } },
        { files: api.files(pod), env: api.env, owner, waitForReady: false },
      );
    };
    return { api, a: await prepare('a', 'b'), b: await prepare('b', 'a') };
  }

  async function startPair(owner: Owner, leaseTimeout?: number) {
    const { api, a, b } = await preparePair(owner, leaseTimeout);
    await a.start();
    await untilHealth(a, { role: 'active', label: 'ok' });
    await b.start();
    await untilHealth(b, { role: 'standby', database: 'ok', lease: 'peer_alive', label: 'ok' });
    return { api, a, b };
  }

  test.concurrent('follows the lock when the active is killed, and is cleared by a standby at start', async (owner) => {
    const { api, a, b } = await startPair(owner);
    expect(api.active).toBe('a');

    await a.stop('SIGKILL');
    await untilHealth(b, { role: 'active', label: 'ok' });

    expect(api.pods.get('a')?.labels).toEqual({ app: 'fleet' });
    expect(api.pods.get('b')?.labels).toEqual({ app: 'fleet', [ROLE]: 'active' });
    expect(api.requests.filter(({ method }) => method === 'PATCH')).toHaveLength(3);

    api.accepts = (token) => token === 'a';
    api.put('a', { [ROLE]: 'active' });
    await a.start();
    await until(() => api.active === 'b');
  });

  test.concurrent('is put right when someone changes it, and needs no peer pod', async (owner) => {
    const { api, a } = await preparePair(owner);
    api.pods.delete('b');
    await a.start();
    await untilHealth(a, { role: 'active', label: 'ok' });

    api.put('a', {});
    api.put('b', { [ROLE]: 'active' });

    await until(() => api.active === 'a');
  });

  test.concurrent("a former active's late patch is refused, and a stalled one delays no other", async (owner) => {
    const { api, a, b } = await preparePair(owner);
    const late = new AbortController();
    api.before = async ({ method, token, pod }) => {
      const isHeld = method === 'PATCH' && token === 'a' && pod === 'b';
      if (isHeld) await until(() => late.signal.aborted);
    };
    api.put('b', { [ROLE]: 'active' });
    await a.start();
    const held = await until(() => api.requests.find(({ method, pod }) => method === 'PATCH' && pod === 'b'));
    await until(() => api.active === 'a,b');
    await a.stop('SIGKILL');
    api.put('b', {});
    await b.start();
    await untilHealth(b, { role: 'active', label: 'ok' });

    late.abort();

    expect(await until(() => held.status)).toBe(409);
    expect(api.active).toBe('b');
  });

  test.concurrent('a frozen active that wakes up to an answer leaves the new active its label', async (owner) => {
    const { api, a } = await startPair(owner, 3);
    api.before = async ({ method, token, pod }) => {
      if (method !== 'GET' || token !== 'a' || pod !== 'b' || api.active !== 'a') return;
      a.signal('SIGSTOP');
      await until(() => api.active === 'b');
      setImmediate(() => a.signal('SIGCONT'));
    };

    await until(() => api.active === 'b');
    await untilHealth(a, { role: 'standby', label: 'ok' });

    const patches = api.requests.filter(({ method, token }) => method === 'PATCH' && token === 'a');
    expect(patches.map(({ pod }) => pod)).toEqual(['a']);
    expect(api.active).toBe('b');
  });

  test.concurrent('a refused token or CA is reported, stops no client, and is read anew', async (owner) => {
    const { api, a } = await preparePair(owner);
    api.accepts = (token) => token === 'renewed';
    a.writeFiles({ 'account/ca.crt': new Authority('Another').cert });
    await a.start();
    await a.waitForLog(/certificate.*cannot keep the role label/);
    expect(api.requests).toEqual([]);

    a.writeFiles(api.files('expired'));
    await until(() => api.requests.some(({ status }) => status === 401));
    await untilHealth(a, { status: 'ok', role: 'active', label: 'failing' });
    expect(await a.metric('role_label_failing')).toBe(1);
    await a.connect();

    a.writeFiles(api.files('renewed\n'));
    await untilHealth(a, { label: 'ok' });
    expect(api.active).toBe('a');
    expect(await a.metric('role_label_failing')).toBe(0);
  });
});

const STANDBY = { backend: 'postgres', url: 'postgres://127.0.0.1:1/none', standby: true };

test.concurrent.for([
  ['without standby', {}, 'b', 'needs [storage] standby = true'],
  ['with itself as peer', STANDBY, 'a', 'kubernetes.peer: must differ from pod'],
  ['with a path as peer', STANDBY, '../secrets/b', 'kubernetes.peer: is not the name of a pod'],
  ['outside a pod', STANDBY, 'b', 'works only in a pod'],
] as const)('[kubernetes] %s is refused', async ([, storage, peer, message], owner) => {
  const broker = await prepareBroker(
    { storage, kubernetes: { pod: 'a', peer } },
    { args: ['--check'], env: { KUBERNETES_SERVICE_HOST: '' }, owner, waitForReady: false },
  );

  await broker.start();

  expect(await broker.exited).toBe(1);
  expect(broker.stderr).toContain(message);
});
