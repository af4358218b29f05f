// Each feature at a usual size and, under a name that ends in -x10, at ten times that.

import { storageAt } from '../databases.js';
import { churnClients, churnFilters, holdFilters } from '../generator/errands.js';
import { runDrain } from '../generator/offline.js';
import { runReplay } from '../generator/replay.js';
import type { Shape } from '../generator/shape.js';
import { type Beside, runTraffic } from '../generator/traffic.js';
import { freePort } from '../site.js';
import { authorities, password } from './access.js';
import { pairs, qos1, trafficLoad } from './core.js';
import { type Load, timesMosquitto } from './load.js';

const level = timesMosquitto(1);
const fleet: Shape = { ...pairs, window: 64, topicsPerPublisher: 1000 };

function withProperties(name: string, shape: Shape, userProperties: number, topicAlias?: number): Load {
  const properties = {
    contentType: 'application/json',
    messageExpiryInterval: 3600,
    userProperties: Object.fromEntries(
      Array.from({ length: userProperties }, (_, at) => [`key${at}`, 'value']),
    ),
    ...(topicAlias && { topicAlias }),
  };
  return { ...trafficLoad(name, { ...shape, properties }), requires: { protocols: ['5'] } };
}

function accompanied(name: string, company: string, beside: Beside): Load {
  const load = trafficLoad(name, fleet, level);
  return {
    ...load,
    description: `${load.description}; ${company}`,
    run: (target) => runTraffic(fleet, target, beside),
  };
}

function production(shape: Shape): Load {
  const load = withProperties('production', { ...shape, password, persistentSubscribers: true }, 2);
  return {
    ...load,
    description: `${load.description}; TLS; Mercurio with permission groups and PostgreSQL, the peers open and with no storage`,
    requires: { protocols: ['5'], transport: 'tls' },
    mercurioConfig: async (site) => ({
      auth: { enabled: true, ...authorities.groups?.(site) },
      storage: await storageAt(site, 'postgres'),
    }),
  };
}

function loadsAt(scale: number): Load[] {
  const many = { publishers: 16 * scale, subscribers: 16 * scale };
  return [
    withProperties('properties', qos1, 2 * scale),
    withProperties('aliases', { ...qos1, ...many }, 2, 1),
    {
      ...trafficLoad(
        'mixed-qos',
        { ...qos1, publishers: 48 * scale, subscribers: 16 * scale, window: 16, qos: 2, mixedQos: true },
        level,
      ),
      // It drops QoS 0 messages while a client's window is full.
      mosquittoConfig: () => ['max_inflight_messages 0'],
    },
    trafficLoad('shared', { ...qos1, publishers: 4, subscribers: 16 * scale, shared: true }, level),
    accompanied('wildcards', `${10_000 * scale} other wildcard filters`, (others, target) =>
      holdFilters(others, target, 10_000 * scale),
    ),
    accompanied('filter-churn', `${1000 * scale} filters come and go each second`, (others, target) =>
      churnFilters(others, target, 1000 * scale),
    ),
    accompanied('client-churn', `${200 * scale} clients come and go each second`, async (others, target) =>
      churnClients(others, target, 200 * scale),
    ),
    trafficLoad('retain', { ...qos1, retain: true, topicsPerPublisher: 500 * scale }, level),
    {
      name: 'replay',
      description: `${8000 * scale} retained messages, to 4 clients that subscribe over and over`,
      headline: 'perSecond',
      floors: [level],
      run: (target) => runReplay(8000 * scale, target),
      mosquittoConfig: () => ['max_queued_messages 0'],
    },
    {
      name: 'drain',
      description: `${16 * scale} clients come back to 9,000 QoS 1 messages each`,
      headline: 'perSecond',
      floors: [level],
      run: (target) => runDrain({ ...qos1, ...many, persistentSubscribers: true }, 9000, target),
    },
    production({ ...qos1, ...many }),
    {
      ...trafficLoad('mounted', { ...qos1, ...many }, level),
      mercurioConfig: async ({ port }) => ({
        server: { port: await freePort() },
        listeners: [{ port, mount_point: 'tenant/' }],
      }),
      mosquittoConfig: () => ['mount_point tenant/'],
    },
  ];
}

export const featureLoads: Load[] = [
  ...loadsAt(1),
  ...loadsAt(10).map((load) => ({ ...load, name: `${load.name}-x10` })),
];
