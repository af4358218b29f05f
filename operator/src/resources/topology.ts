import { z } from 'zod';
import { bridgeQos } from './bridge.js';
import { commonStatus, dnsLabel, rules, stringMap, topicFilter } from './schema.js';

const requirement = z
  .object({
    key: z.string().max(317).describe('The label.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('The test.'),
    values: z.array(z.string().max(63)).min(1).max(100).optional().describe('For `In` and `NotIn`.'),
  })
  .meta(rules({ "has(self.values) == (self.operator in ['In', 'NotIn'])": 'values go with In and NotIn' }));

const selector = z.object({
  matchLabels: stringMap.optional().describe('Labels that a broker must have.'),
  matchExpressions: z.array(requirement).max(100).optional().describe('Tests that its labels must pass.'),
});

const topic = z.object({
  pattern: topicFilter.describe('Topic filter to share.'),
  direction: z
    .enum(['both', 'toHub', 'fromHub'])
    .default('both')
    .describe('Which way messages go between a spoke and the hub.'),
  qos: bridgeQos,
});

export const topologySpec = z
  .object({
    mode: z.enum(['HubAndSpoke', 'Mesh']).describe('Each broker is linked to the hub, or to every other.'),
    selector: selector.describe('The brokers of this namespace to link. `{}` selects all.'),
    hub: dnsLabel().optional().describe('The broker in the middle. It need not match the selector.'),
    topics: z.array(topic).min(1).max(100).describe('What the brokers share, in the vhost `/`.'),
  })
  .meta(
    rules({
      "has(self.hub) == (self.mode == 'HubAndSpoke')": 'mode HubAndSpoke and hub go together',
      "self.mode == 'HubAndSpoke' || self.topics.all(t, t.direction == 'both')": 'a mesh has no directions',
    }),
  );

export const topologyStatus = z.object({
  ...commonStatus,
  brokers: z.array(z.string()).optional().describe('The brokers that it links.'),
  links: z.string().optional().describe('Bridges that are connected, out of all.'),
});

export type Selector = z.output<typeof selector>;
export type TopologySpec = z.output<typeof topologySpec>;
export type TopologyStatus = z.output<typeof topologyStatus>;
