import { BROKERS, type CustomKind, GROUPS, TOPOLOGIES, USERS } from '../src/resources/kinds.js';

let made = 0;

/** A resource as the API server would store it: with its defaults, and younger than the one before. */
function stored<T>(kind: CustomKind<T>, name: string, spec: object, metadata: object): T {
  const creationTimestamp = new Date(++made * 1000).toISOString();
  const head = {
    name,
    namespace: 'iot',
    uid: `uid-${made}`,
    resourceVersion: '1',
    generation: 1,
    creationTimestamp,
  };
  return { metadata: { ...head, ...metadata }, spec: kind.spec.parse(spec) } as T;
}

const brokerRef = { name: 'mqtt' };

export const broker = (spec: object = {}, name = 'mqtt', metadata: object = {}) =>
  stored(BROKERS, name, spec, metadata);
export const user = (name: string, spec: object = {}) => stored(USERS, name, { brokerRef, ...spec }, {});
export const group = (name: string, spec: object = {}) =>
  stored(GROUPS, name, { brokerRef, rules: [{ pattern: `${name}/#`, read: true }], ...spec }, {});
export const topology = (name: string, spec: object = {}) =>
  stored(TOPOLOGIES, name, { mode: 'Mesh', selector: {}, topics: [{ pattern: '#' }], ...spec }, {});

export const PAIR = {
  standby: true,
  storage: { backend: 'postgres', postgres: { urlSecretRef: { name: 'db-app' } } },
};

const HEALTH = {
  status: 'ok',
  database: 'ok',
  label: 'ok',
  version: '1',
  files: {},
  failures: [],
  bridges: [],
};

export function pod(
  name: string,
  role: 'active' | 'standby',
  changes: { health?: object | null; isCurrent?: boolean; status?: object; metadata?: object } = {},
) {
  const { health = {}, isCurrent = true, status, metadata } = changes;
  return {
    isCurrent,
    health:
      health === null
        ? undefined
        : { ...HEALTH, role, lease: role === 'active' ? 'confirmed' : 'peer_alive', ...health },
    pod: {
      metadata: { name, labels: role === 'active' ? { 'mercurio.dev/role': role } : {}, ...metadata },
      status: status ?? { conditions: [{ type: 'Ready', status: 'True' }] },
    },
  };
}
