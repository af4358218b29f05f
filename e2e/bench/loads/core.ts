import { runConnect, runIdle } from '../generator/crowd.js';
import type { Shape } from '../generator/shape.js';
import { runTraffic } from '../generator/traffic.js';
import { atMost, type Floor, type Load, timesMosquitto } from './load.js';

export const pairs: Shape = { publishers: 16, subscribers: 16, qos: 0, window: 256, payloadBytes: 64 };
export const fanOut: Shape = { ...pairs, publishers: 1, subscribers: 500, window: 32 };
export const qos1: Shape = { ...pairs, qos: 1, window: 32 };

const crowdSize = 9000;
const wrappedTransportFloors = [timesMosquitto(3, 'perSecond', 'tls'), timesMosquitto(3, 'perSecond', 'ws')];

function describe(shape: Shape): string {
  const parts = [
    `${shape.publishers} to ${shape.subscribers}`,
    `QoS ${shape.qos}`,
    `window ${shape.window}`,
    `${shape.payloadBytes} bytes`,
    shape.topicsPerPublisher && `${shape.topicsPerPublisher * shape.publishers} topics`,
    shape.pacePerSecond && `${shape.pacePerSecond} a second`,
    shape.mixedQos && 'and the lower QoS levels in turn',
    shape.shared && 'shared subscriptions',
    shape.retain && 'retained',
    shape.properties && Object.keys(shape.properties).join(', '),
    shape.persistentSubscribers && 'persistent subscribers',
  ];
  return parts.filter(Boolean).join(', ');
}

export function trafficLoad(name: string, shape: Shape, ...floors: Floor[]): Load {
  return {
    name,
    description: describe(shape),
    headline: shape.pacePerSecond === undefined ? 'perSecond' : 'p99Micros',
    floors,
    run: (target) => runTraffic(shape, target),
  };
}

export const coreLoads: Load[] = [
  trafficLoad('pairs', pairs, timesMosquitto(15), ...wrappedTransportFloors),
  trafficLoad('fan-out', fanOut, timesMosquitto(6.5)),
  trafficLoad('qos1', qos1, timesMosquitto(7), ...wrappedTransportFloors),
  trafficLoad('qos2', { ...pairs, qos: 2, window: 16 }, timesMosquitto(5)),
  trafficLoad('fan-in', { ...pairs, publishers: 200, subscribers: 1, window: 4 }, timesMosquitto(3)),
  trafficLoad(
    'topics',
    { ...pairs, topicsPerPublisher: 20_000 },
    timesMosquitto(6),
    atMost(150, 'peakRssMb'),
  ),
  trafficLoad(
    'large',
    { ...pairs, publishers: 8, subscribers: 8, window: 16, payloadBytes: 16 * 1024 },
    timesMosquitto(1.5),
  ),
  trafficLoad('unbatched', { ...qos1, publishers: 1000, subscribers: 1000, window: 1 }, timesMosquitto(0.8)),
  trafficLoad(
    'paced',
    { ...pairs, publishers: 1000, subscribers: 1, window: 4, pacePerSecond: 10_000 },
    timesMosquitto(2, 'p99Micros'),
  ),
  {
    name: 'idle',
    description: `memory for each of ${crowdSize} subscribed clients`,
    headline: 'kbPerClient',
    floors: [atMost(9, 'kbPerClient')],
    run: (target) => runIdle(crowdSize, target),
  },
  {
    name: 'connect',
    description: `${crowdSize} clients connect and subscribe`,
    headline: 'perSecond',
    floors: [timesMosquitto(0.5)],
    run: (target) => runConnect(crowdSize, target),
  },
];
