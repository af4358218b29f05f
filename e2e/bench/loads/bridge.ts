import type { Shape } from '../generator/shape.js';
import { loopback, type Target } from '../generator/target.js';
import { pairs, qos1, trafficLoad } from './core.js';
import { type Load, timesMosquitto } from './load.js';

const stateTopic = 'bridge/state';

async function untilBridgeIsUp({ port }: Target): Promise<void> {
  const { connectAsync } = await import('mqtt');
  const client = await connectAsync(`mqtt://${loopback}:${port}`);
  await new Promise<void>((resolve) => {
    client.on('message', (_topic, state) => String(state) === '1' && resolve()).subscribe(stateTopic);
  });
  await client.endAsync();
}

/** Each broker's bridge speaks its default protocol. */
function bridgeLoad(name: string, shape: Shape): Load {
  const load = trafficLoad(name, shape, timesMosquitto(2));
  const topics = [{ pattern: 'bench/#', qos: shape.qos }];
  return {
    ...load,
    description: `${load.description}; across a bridge, both brokers on one core`,
    run: (target) => untilBridgeIsUp(target).then(() => load.run(target)),
    bridgeTo: (port) => ({
      mercurioConfig: () => ({
        bridges: [{ name: 'far', host: loopback, port, notification_topic: stateTopic, topics }],
      }),
      mosquittoConfig: () => [
        'connection far',
        `address ${loopback}:${port}`,
        `notification_topic ${stateTopic}`,
        'notifications_local_only true',
        `topic bench/# out ${shape.qos}`,
      ],
    }),
  };
}

export const bridgeLoads: Load[] = [bridgeLoad('bridge', pairs), bridgeLoad('bridge-qos1', qos1)];
